"""Converting an image of any format into one that every server accepts."""

from __future__ import annotations

import base64
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from forge._support.extras import require_extra
from forge.errors import ConfigError
from forge.messages import Image

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | Image
ImageSources: TypeAlias = ImageSource | Iterable[ImageSource]

LARGEST_IMAGE = 32 << 20
MOST_IMAGES = 20
"""In one message."""

_LONGEST_SIDE = 1280
_LARGEST_SENT = 1 << 20
_MOST_PIXELS = 80_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
_SIGNATURE = re.compile(
    rb"\x89PNG\r\n\x1a\n\0\0\0\rIHDR|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0"
    rb"|II\*\0|MM\0\*|\0\0..ftyp(?:avif|hei[cx]|mif1)",
    re.DOTALL,
)


def is_image(head: bytes) -> bool:
    """Whether a file that begins with these bytes is an image, whatever its name."""
    return _SIGNATURE.match(head) is not None


def load_images(sources: ImageSources) -> tuple[Image, ...]:
    """From one or several paths, files' bytes or `Image`s."""
    is_one = isinstance(sources, str | bytes) or not isinstance(sources, Iterable)
    listed: list[object] = [sources] if is_one else [*sources]  # type: ignore[misc]
    require_few(len(listed))
    return tuple(map(_load, listed))


def require_few(count: int) -> None:
    if count > MOST_IMAGES:
        raise ConfigError(f"A message may have {MOST_IMAGES} images, not {count}. Give fewer.")


def image_from_base64(encoded: str, source: str) -> Image:
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        raise ConfigError(f"Cannot read {source}: it is not valid base64.") from None
    return image_from(data, source)


def image_from(data: bytes, source: str) -> Image:
    """Upright, opaque and within the limits, as PNG or JPEG. One that is so already is kept."""
    if len(data) > LARGEST_IMAGE:
        raise ConfigError(f"Cannot read {source}: it is over {LARGEST_IMAGE >> 20} MiB. Shrink it.")
    try:
        require_extra("images", "PIL")
    except ConfigError as error:
        raise ConfigError(f"Cannot read {source}: it is an image. {error}") from None
    from PIL import Image as pillow

    try:
        with pillow.open(io.BytesIO(data), formats=_FORMATS) as picture:
            if picture.width * picture.height > _MOST_PIXELS:
                raise pillow.DecompressionBombError
            if picture.format != "TIFF" or not getattr(picture, "is_animated", False):
                return _fit_to_send(picture, data)
        fault = "it is a TIFF of several pages. Save each page as an image of its own."
    except pillow.DecompressionBombError:
        fault = f"it has over {_MOST_PIXELS // 10**6} million pixels. Shrink it."
    except Exception:  # A damaged file can make Pillow raise nearly anything.
        fault = "it is damaged, or no image of a known format. Save it as PNG or JPEG."
    raise ConfigError(f"Cannot read {source}: {fault}")


def _load(source: object) -> Image:
    if isinstance(source, Image):
        is_ready = source.media_type in ("image/png", "image/jpeg") and all(
            0 < side <= _LONGEST_SIDE for side in (source.width, source.height)
        )
        return source if is_ready else image_from_base64(source.base64, "the image")
    if isinstance(source, bytes):
        return image_from(source, "the image")
    if not isinstance(source, str | os.PathLike):
        raise ConfigError(f"An image is a path or a file's bytes, not {source!r:.60}.")
    if re.match(r"(?i)https?://|data:", str(source)):
        raise ConfigError(
            f"An image is a path or bytes, not a URL: {source!r:.60}. Fetch it first."
        )
    from forge._support.user_files import (
        read_bytes,
    )  # It brings YAML, which the loop does not need.

    return image_from(read_bytes(Path(source).expanduser(), 2 * LARGEST_IMAGE), str(source))


def _fit_to_send(picture: Picture, data: bytes) -> Image:
    from PIL import ImageOps

    picture.load()
    is_plain = picture.mode in ("RGB", "L") and not picture.has_transparency_data
    is_small = max(picture.size) <= _LONGEST_SIDE and len(data) <= _LARGEST_SENT
    # Exif may turn the picture, which few servers honour, and may say where it was taken.
    if picture.format in ("PNG", "JPEG") and is_plain and is_small and not picture.getexif():
        return _as_image(data, picture.format, picture)
    fitted = _opaque(ImageOps.exif_transpose(picture))
    fitted.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    if picture.format not in ("JPEG", "MPO"):  # PNG keeps small print sharp.
        fitted.save(lossless := io.BytesIO(), "PNG")
        if lossless.tell() <= _LARGEST_SENT:
            return _as_image(lossless.getvalue(), "PNG", fitted)
    fitted.save(lossy := io.BytesIO(), "JPEG", quality=85)
    return _as_image(lossy.getvalue(), "JPEG", fitted)


def _opaque(picture: Picture) -> Picture:
    """On white, as a viewer shows it. A server would put black behind black lines."""
    from PIL import Image as pillow

    if picture.mode.startswith("I;16"):  # Converting would clip it to white.
        picture = picture.convert("I").point(lambda level: level / 256).convert("L")
    elif picture.mode in ("I", "F"):
        picture = _stretched(picture)
    with_alpha = picture.convert("RGBA")
    opaque = pillow.new("RGB", picture.size, "white")
    opaque.paste(with_alpha, mask=with_alpha)
    return opaque


def _stretched(picture: Picture) -> Picture:
    """Levels of 32 bits have no fixed white, so the darkest is black and the lightest white."""
    levels = picture.convert("F")
    darkest, lightest = cast(tuple[float, float], levels.getextrema())
    scale = 255 / (lightest - darkest or 1)
    return levels.point(lambda level: (level - darkest) * scale).convert("L")


def _as_image(data: bytes, kind: str, picture: Picture) -> Image:
    encoded = base64.b64encode(data).decode("ascii")
    return Image(encoded, f"image/{kind.lower()}", width=picture.width, height=picture.height)
