"""Whether a date or a time of day was given, in any of the ways in which people write them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from datetime import date, timedelta

from forge.model.coaching.values.numbers import NUMBER, numbers_in

ISO_DATE = re.compile(r"(?<!\d)(\d{4})-(\d\d)-(\d\d)(?!\d)")

# How each begins, in English, Spanish, French, German, Italian, Portuguese, Dutch and Russian.
_MONTHS = (
    "jan ene gen jän янв",
    "feb fév fev фев",
    "mar mär maart мар",
    "apr abr avr апр",
    "may mai mag mei мая май",
    "jun juin giu июн",
    "jul juil lug июл",
    "aug ago août aout авг",
    "sep set сен",
    "oct okt ott out окт",
    "nov ноя",
    "dec dic déc dez дек",
)
_WEEKDAYS = (
    "monday mon lunes lundi montag lunedì segunda maandag понедельник 月曜 周一 星期一",
    "tuesday tue tues martes mardi dienstag martedì terça dinsdag вторник 火曜 周二 星期二",
    "wednesday wed miércoles mercredi mittwoch mercoledì quarta woensdag среду 水曜 周三 星期三",
    "thursday thu thurs jueves jeudi donnerstag giovedì quinta donderdag четверг 木曜 周四 星期四",
    "friday fri viernes vendredi freitag venerdì sexta vrijdag пятницу 金曜 周五 星期五",
    "saturday weekend sábado samedi samstag sabato zaterdag субботу 土曜 周六 星期六",
    "sunday weekend domingo dimanche sonntag domenica zondag воскресенье 日曜 周日 星期日",
)
_DAYS_AHEAD = {
    -1: "yesterday ayer hier gestern ieri ontem gisteren вчера 昨日 昨天",
    0: "today tonight now morning afternoon evening hoy aujourd'hui heute oggi hoje vandaag"
    " сегодня 今日 今天",
    1: "tomorrow tmrw mañana demain morgen domani amanhã завтра 明日 明天",
    2: "übermorgen après-demain dopodomani послезавтра 明後日 后天",
}
_SPANS = {"day": 1, "night": 1, "week": 7, "fortnight": 14, "month": 30, "year": 365}
_SPAN = re.compile(rf"(?i)({NUMBER}|\ban?|\bnext|\blast|\bthis|\bthe) ({'|'.join(_SPANS)})s?\b")
_NUMERIC = re.compile(r"(?<![\d.])(\d{1,4})[./-](\d\d?)(?:[./-](\d{1,4}))?(?!\d)")
_ASIAN = re.compile(r"(\d\d?)\s?[月월]\s?(\d\d?)")
_YEAR = re.compile(r"(?<![\w-])(?:19|20)\d\d(?!\d)")
_NEAR = 24  # Characters between a month's name and its day, as in "from 8 to the 19th of July".
_ANY_MONTH = rf"(?:{'|'.join(' '.join(_MONTHS).split())})[^\W\d]{{0,7}}"
_DAY_OF_A_MONTH = re.compile(
    rf"(?i)\b\d\d?\S{{0,2}} (?:of |de )?{_ANY_MONTH}|\b{_ANY_MONTH} \d\d?\b"
)
_CLOCK = re.compile(r"(?<!\d)(\d\d?)[:.h](\d\d)(?!\d)")


def gives_date(text: str, said: str, day: date, today: date) -> bool:
    """`text` is all that was given, and `said` the user's part of it, which may be relative."""
    if day.isoformat() in text:
        return True
    years = {int(year) for year in _YEAR.findall(text)}
    has_year = day.year in years or (not _YEAR.search(said) and abs(day.year - today.year) <= 1)
    if has_year and _names_day_and_month(text, day):
        return True
    return any(_is_relative(said, day, start) for start in (today, *_dates_in(text)))


def gives_time(text: str, said: str, hour: int, minute: int) -> bool:
    clocks = {(int(h) % 12, int(m)) for h, m in _CLOCK.findall(text)}
    numbers = numbers_in(_DAY_OF_A_MONTH.sub(" ", _NUMERIC.sub(" ", said)))
    hours = {int(number) % 12 for number in numbers if number <= 24}
    hours |= {0} if re.search(r"(?i)\b(?:noon|midday|midnight|midi|mittag)", said) else set()
    clocks |= {(each, 0) for each in hours}
    if re.search(r"(?i)\b(?:half|halb|quarter|viertel|media|demie|cuarto|quart)\b|半", said):
        clocks |= {((h - back) % 12, m) for h in hours for back in (0, 1) for m in (15, 30, 45)}
    clocks |= {(each, int(number)) for each in hours for number in numbers if 24 < number < 60}
    wanted = hour % 12 * 60 + minute
    lengths = {0, *_minutes_in(said)}
    starts = (h * 60 + m for h, m in clocks)
    return any(wanted in ((s + n) % 720, (s - n) % 720) for s in starts for n in lengths)


def _minutes_in(said: str) -> Iterator[int]:
    """The lengths of time that are named, from which an end follows."""
    for amount, unit in re.findall(rf"(?i)({NUMBER}|\ban|\bhalf an)[ -]?(hour|h\b|min)", said):
        count = 0.5 if "half" in amount else next(iter(numbers_in(amount)), 1)
        yield int(count if unit.lower() == "min" else count * 60)


def _names_day_and_month(text: str, day: date) -> bool:
    wanted = (day.month, day.day)
    for found in _NUMERIC.finditer(ISO_DATE.sub(" ", text)):
        a, b, c = (int(part or 0) for part in found.groups())
        if wanted in (((b, c),) if a > 31 else ((a, b), (b, a))):
            return True
    if any((int(month), int(number)) == wanted for month, number in _ASIAN.findall(text)):
        return True
    beginnings = "|".join(_MONTHS[day.month - 1].split())
    is_last = (day + timedelta(1)).day == 1
    for month in re.finditer(rf"(?i)\b(?:{beginnings})[^\W\d]{{0,7}}\b", text):
        start = max(0, month.start() - _NEAR)
        around = re.sub(r"(?<=\d)[-–](?=\d\d?\b)", " ", text[start : month.end() + _NEAR])
        if day.day in numbers_in(around):
            return True
        if (is_last or day.day == 1) and re.search(
            r"(?i)\b(?:end|start|beginning|all|whole)\b", around
        ):
            return True
    return False


def _is_relative(said: str, day: date, start: date) -> bool:
    """Whether words such as "tomorrow", "on Friday" or "in two weeks" lead from `start` to it."""
    ahead = (day - start).days
    if _has_any(said, _DAYS_AHEAD.get(ahead, "")):
        return True
    if ahead == 2 and re.search(r"(?i)day after tomorrow|pasado mañana", said):
        return True
    if abs(ahead) <= 14 and _has_any(said, _WEEKDAYS[day.weekday()]):
        return True
    if 0 <= ahead <= 62 and re.search(rf"(?i)\b{day.day}(?:st|nd|rd|th)\b(?! of)", said):
        return True
    if abs(ahead) == 1 and re.search(r"(?i)\b(?:day (?:after|before)|following day)\b", said):
        return True
    for amount, unit in _SPAN.findall(said):
        length = _SPANS[unit.lower()]
        if amount.lower() in ("next", "last", "this", "the"):
            if length > 1 and abs(ahead) <= 2 * length:
                return True
        else:
            count = next(iter(numbers_in(amount)), 1)
            # Months differ in length, and a stay of three days may end on its third.
            if abs(abs(ahead) - count * length) <= (count + 1 if length >= 30 else 1):
                return True
    return False


def _has_any(said: str, words: str) -> bool:
    patterns = (word if word > "⺀" else rf"\b{word}\b" for word in words.split())
    return any(re.search(pattern, said, re.IGNORECASE) for pattern in patterns)


def _dates_in(text: str) -> Iterator[date]:
    for parts in set(ISO_DATE.findall(text)):
        with contextlib.suppress(ValueError):
            yield date(*map(int, parts))
    for number, beginnings in enumerate(_MONTHS, 1):
        month = rf"(?:{'|'.join(beginnings.split())})[^\W\d]*\.?"
        ordinal = r"(\d\d?)(?:st|nd|rd|th|\.)?"
        written = rf"(?i)\b(?:{ordinal} (?:of |de )?{month}|{month} {ordinal}),? (?:de )?(\d{{4}})"
        for before, after, year in re.findall(written, text):
            with contextlib.suppress(ValueError):
                yield date(int(year), number, int(before or after))
