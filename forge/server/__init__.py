"""An OpenAI-compatible server that gives any model `tool_calls`. It needs the `server` extra."""

from forge._support.extras import require_extra

require_extra("server", "starlette", "uvicorn")

from forge.server.app import create_app  # noqa: E402
from forge.server.listener import serve  # noqa: E402

__all__ = ["create_app", "serve"]
