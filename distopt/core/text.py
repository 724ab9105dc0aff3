"""Wording for terminals and logs, and lengths of time as people write them."""

import math
import re
from collections.abc import Iterable

from distopt.errors import InputError, finite_number

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# A number that is not part of a name such as "C3D8". The first group is an exit code.
_NUMBER = re.compile(
    r"(exit code -?\d+)|(?<![\w.])(?:0x[0-9a-f]+|[-+]?(?:\d+(?:\.\d+)*|\.\d+)(?:\.?[ed][-+]?\d+)?)",
    re.IGNORECASE,
)

_SECONDS = {"": 1, "ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_LENGTH = re.compile(r"(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+) *(ms|s|min|m|h|d|$) *")


def printable(text: object) -> str:
    """`text` with control characters written out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def clipped(text: str, width: int) -> str:
    """`text` on one line of at most `width` characters."""
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 1] + "…"


def without_numbers(text: str) -> str:
    """`text` with "#" for each number, to group messages that differ only in their numbers.

    Exit codes stay, since different ones mean different faults.
    """
    return _NUMBER.sub(lambda found: found[1] or "#", text)


def shown(value: object, digits: int = 5) -> str:
    """A value for people to read: a number rounded to `digits`, and nothing for None or NaN."""
    if isinstance(value, float):
        whole = 10**digits <= abs(value) < 1e9
        return "" if value != value else f"{value:.0f}" if whole else f"{value + 0.0:.{digits}g}"
    return "" if value is None else printable(value)


def digits_apart(values: Iterable[object], least: int = 5) -> int:
    """The fewest significant digits that tell these numbers apart.

    Gaps under a millionth of their range, or beyond the twelfth digit, do not count.
    """
    numbers = {value for value in values if isinstance(value, float) and math.isfinite(value)}
    if len(numbers) < 2:
        return least
    size = max(map(abs, numbers))
    most = min(12, 7 + int(math.log10(size / min(size, max(numbers) - min(numbers)))))

    def told(digits: int) -> int:
        return len({f"{number:.{digits}g}" for number in numbers})

    return next((d for d in range(least, most) if told(d) == told(most)), max(least, most))


def exact(value: float) -> str:
    """A number with all its digits, for a user to copy."""
    return repr(float(value)).removesuffix(".0")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """A length of time in the one unit that suits it."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"


def seconds_of(value: object, what: str) -> float:
    """A number of seconds, or text such as "90", "45m" or "1h 30min", as seconds."""
    if not isinstance(value, str):
        return finite_number(value, f"{what}, in seconds,")
    text = value.strip().lower()
    if not text or len(text) > 100 or _LENGTH.sub("", text):
        raise InputError(f"{what} must be seconds, or like '45m', '12h' or '2d', not {value!r}.")
    return sum(float(number) * _SECONDS[unit] for number, unit in _LENGTH.findall(text))
