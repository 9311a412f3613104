"""What one cell of text holds: a number in any spelling, a time stamp, a unit, or nothing."""

import re
import unicodedata
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache

from saddlewalk.data.timenames import SECONDS


class Kind(Enum):
    EMPTY = auto()
    MISSING = auto()  # NaN, n/a, #DIV/0!...
    NUMBER = auto()
    QUANTITY = auto()  # a number with its unit: 12.5 V
    STAMP = auto()
    TEXT = auto()


# These patterns run in Python and in Arrow, so they keep to the syntax that both know.
MISSING = (
    (
        r"(?i)[-+]?nan|n\.?/?a\.?|<na>|nat|null|none|nil|missing|unavailable|unknown|[-\x2a?.]+|\u2014|\u2013"
        r"|#(n/?a|nv|[a-z]+(/0)?[!?])|-?1[.,]#(ind|qnan)0*"
    )
    .replace(r"\u2014", "\u2014")
    .replace(r"\u2013", "\u2013")
)
QUANTITY = r"(?P<number>[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?) ?(?P<unit>[^\d\s.,:+-][^\s.,:]{0,7})"
TIME_OF_DAY = (
    r"(?P<hour>\d{1,5}):(?P<minute>\d\d?)(?::(?P<second>\d\d?))?(?:[.,:](?P<fraction>\d+))?"
    r" ?(?P<half>[AaPp]\.?[Mm]\.?)? ?(?:Z|[A-Z]{3,4})?(?P<zone>[-+][01]\d(?::?[0-5]\d)?)?"
)
DAYS = r"(?P<days>\d{1,4})(?: ?d(?:ays?)?,? *|\.)"  # before a duration: 1d 02:00:00, 1.02:00:00
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(\d{4}|\d\d)"
    r"|([A-Za-z]{3,9},? )?(\d\d?[-. /]*[A-Za-z]{3,9}[-., /]*|[A-Za-z]{3,9}[-. ]\d\d?,?[- ])\d{2,4}"
)
_STAMP = re.compile(rf"(({_DATE}|\d{{8}})[ T_,:-]+|{DAYS}|-)?{TIME_OF_DAY}|{_DATE}")
_MISSING, _QUANTITY = re.compile(MISSING), re.compile(QUANTITY)
_NUMBER = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d?\d?([{other} '\u2019]\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
        r"([ed][-+]?\d+)?|[-+]?inf(inity)?",
        re.IGNORECASE,
    )
    for mark, other in (".,", ",.")
}
_WIDE_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")
_ATOM = (
    r"[pnu\u03bcmcdhkMG]?(V|A|W|Wh|N|Nm|Pa|J|Hz|g|m|l|L|bar|mol|rad|[Oo]hms?|\u03a9|VA|var)[23]?"
    r"|[CFK%-]|\u00b0 ?[CFK]?|(?i:deg(rees?)?[ _]?[cfk]?|volts?|amp(ere)?s?|watts?|rpm|psi[ag]?"
    r"|pp[mb]|db|pct|percent|counts?|celsius|kelvin|met(er|re)s?|newtons?|gpm|lpm|lbf?|ft|in"
    r"|[va] ?(dc|ac|rms)|mol|%rh|ts|rn|sequence|strain|pu|v)"
)


def tidy(cell: str) -> str:
    """A name without the padding, and the differences of encoding, that no one can see."""
    text = unicodedata.normalize("NFC", cell).strip("\0\ufeff\u200b")
    return " ".join(text.translate(_WIDE_BRACKETS).split())


def to_number(cell: str, mark: str) -> float | None:
    """The value of a cell whose decimal mark is `mark`, or None."""
    text = unicodedata.normalize("NFKC", cell).strip(" \t\0").replace("\u2212", "-")
    text = re.sub(r"^([-+]) +", r"\1", text)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if not _NUMBER[mark].fullmatch(text):
        return None
    digits = re.sub(r"[ '\u2019]", "", text).replace("," if mark == "." else ".", "")
    return float(digits.replace(",", ".").lower().replace("d", "e"))


def decimal_votes(cells: Iterable[str]) -> tuple[int, int]:
    """How many cells are numbers only with a decimal point, and only with a decimal comma."""
    readable = [[to_number(cell, mark) is not None for mark in ".,"] for cell in cells]
    return readable.count([True, False]), readable.count([False, True])


def kind(cell: str) -> Kind:
    return _shape_kind(re.sub(r"[2-9]", "1", cell.strip(" \t\0\u00a0")))


@lru_cache(maxsize=4096)
def _shape_kind(cell: str) -> Kind:
    if not cell:
        return Kind.EMPTY
    if _MISSING.fullmatch(cell):
        return Kind.MISSING
    if any(to_number(cell, mark) is not None for mark in ".,"):
        return Kind.NUMBER
    if _STAMP.fullmatch(cell):
        return Kind.STAMP
    return Kind.QUANTITY if _QUANTITY.fullmatch(cell) else Kind.TEXT


def is_unit(cell: str) -> bool:
    """Whether a header cell looks like a unit rather than a name."""
    text = unicodedata.normalize("NFKC", cell).strip()
    if re.fullmatch(r"\[.*\]|\(.*\)|\w{1,5}/\w{1,3}(\^?\d)?|[hHmMsSdDyY:./ -]{5,}", text):
        return True
    parts = re.split(r"[/*.\u00b7]", re.sub(r"\^-?\d", "", text))
    return all(part.casefold() in SECONDS or re.fullmatch(_ATOM, part) for part in parts)
