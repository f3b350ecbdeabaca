"""The values of uv's `exclude-newer`: a date, a time or an age."""

import re
from datetime import UTC, date, datetime, time, timedelta

from pinsync.model.errors import InputError

_UNITS = {
    "w|wks?|weeks?": timedelta(weeks=1).total_seconds(),
    "d|days?": timedelta(days=1).total_seconds(),
    "h|hrs?|hours?": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
    "ms|msecs?|millis?|milliseconds?": 1e-3,
    "[uµ]s|[uµ]secs?|micros?|microseconds?": 1e-6,
    "ns|nsecs?|nanos?|nanoseconds?": 1e-9,
}
_NUMBER = r"\d+(?:[.,]\d+)?"
_AMOUNT = rf"({_NUMBER}) *({'|'.join(_UNITS)})(?![a-z]),? *"
# Before the T, an M would be months, which uv refuses too.
_ISO_AGE = rf"p((?:\d+[wd])*)(?:t((?:{_NUMBER}[hms])+))?"


def parse_cutoff(text: str) -> datetime | None:
    """The first moment that is too new; None for `false`. A date lasts to its local end."""
    word = text.strip().lower()
    try:
        if word == "false":
            return None
        if (age := _age(word)) is not None:
            return datetime.now(UTC) - age
        if len(word) <= len("2026-08-05"):
            return datetime.combine(date.fromisoformat(word), time.max).astimezone(UTC)
        # A zone's name in brackets only repeats the offset before it.
        moment = re.sub(r"(z|[+-]\d\d:?\d\d)\[.*\]$", r"\1", word)
        return datetime.fromisoformat(moment.upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"exclude-newer cannot be {text!r}; write a date such as 2026-08-05,"
            " a time such as 2026-08-05T12:00:00Z, or an age such as '7 days'"
        ) from None


def _age(word: str) -> timedelta | None:
    word = word.lstrip("+-").removesuffix(" ago")
    if iso := re.fullmatch(_ISO_AGE, word):
        word = iso[1] + (iso[2] or "")
    word = re.sub(rf"(?<![\d:])(\d+):(\d\d):({_NUMBER})$", r"\1h\2m\3s", word)
    if not re.fullmatch(f"(?:{_AMOUNT})+", word):
        return None
    return timedelta(
        seconds=sum(
            float(number.replace(",", ".")) * seconds
            for number, unit in re.findall(_AMOUNT, word)
            for spellings, seconds in _UNITS.items()
            if re.fullmatch(spellings, unit)
        )
    )
