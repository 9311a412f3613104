"""Values in one unit as values in another. Pint is loaded only when two spellings differ."""

import re
import unicodedata
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from saddlewalk.errors import DataError

# What engineers mean by spellings that Pint lacks or takes otherwise, the likeliest first.
_MEANINGS = {
    "c": ("degC", "C"),
    "f": ("degF", "F"),
    "g": ("g", "standard_gravity"),
    "kg": ("kg", "kgf"),
    "lb": ("lb", "lbf"),
    "lbs": ("lb", "lbf"),
    "ohm": ("ohm",),
    "pct": ("percent",),
    "rev": ("turn",),
    "kmh": ("km/h",),
    "lpm": ("l/min",),
    "lph": ("l/h",),
    "gpm": ("gallon/min",),
    "cfm": ("ft**3/min",),
    "dps": ("degree/s",),
}
_PRESSURE = re.compile(r"(?i)(m?bar|[hkm]?pa|psi|atm)[ _]?\(?(g|a|abs|gauge)\)?")
_TEMPERATURE = re.compile(r"(?i)(?:°|deg(?:rees?)?)[ _.]?([cfk])(?:elsius|ahrenheit)?\b")
_FACTOR = re.compile(r"([^\W\d]+(?:2O)?|[%°])(?:\^?(-?\d)(?!\d))?")
_PREFIXES = ("", *"pnuμmchkMG")


class Conversion(NamedTuple):
    """new = scale * old + offset"""

    scale: float = 1.0
    offset: float = 0.0


SAME = Conversion()


@cache
def conversion(old: str, new: str) -> Conversion | None:
    """How to convert, or None if a unit is not understood. Units known to disagree are refused."""
    if not old or not new or old == new:
        return SAME
    (old, old_gauge), (new, new_gauge) = _spelling(old), _spelling(new)
    olds, news = _readings(old), _readings(new)
    if olds and news:
        found = next(filter(None, (_between(a, b) for a in olds for b in news)), None)
        if found and old_gauge != new_gauge:
            raise DataError("only one is a gauge pressure, and the air's pressure is not known")
        if found:
            return found
        if any(_is_bare_degree(a, b) for a, b in ((olds[0], news[0]), (news[0], olds[0]))):
            return None
        raise DataError("one cannot be converted to the other")
    if _stems(old) & _stems(new) and old != new and (old.isupper() == new.isupper()):
        raise DataError("they differ by a prefix")
    return SAME if old.casefold() == new.casefold() else None


def _spelling(unit: str) -> tuple[str, bool]:
    """A unit in plain characters, and whether it is a pressure above the air's."""
    unit = unicodedata.normalize("NFKC", unit.replace("º", "°")).strip()
    unit = _TEMPERATURE.sub(lambda match: f"deg{match[1].upper()}", unit)
    unit = unit.replace("\u2212", "-").replace("**", "^")
    if pressure := _PRESSURE.fullmatch(unit):
        return pressure[1], pressure[2][0] in "gG"
    return unit, False


def _stems(unit: str) -> set[str]:
    return {unit.removeprefix(prefix) for prefix in _PREFIXES} - {""}


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _readings(unit: str) -> list[Any]:
    """The Pint units that a spelling may stand for."""
    # Pint evaluates what it parses, so it is given only names, small powers and operators.
    if len(unit) > 40 or not re.fullmatch(r"1?[ */.·()-]*", _FACTOR.sub("", unit)):
        return []
    if re.search(r"\b[kM]?[NSns]m\^?3", unit) or not _FACTOR.search(unit):
        return []  # Normal cubic metres are an amount of gas, and not a volume.
    readings = []
    for rank in (0, -1):

        def factor(match: re.Match[str], rank: int = rank) -> str:
            return f"({_meanings(match[1])[rank]})**{match[2] or 1} "

        try:
            text = re.sub(r" *[.·-](?!\d) *| +(?=\()", "*", _FACTOR.sub(factor, unit))
            readings.append(_registry().parse_units(re.sub(r"([*/(])\*(?=\()", r"\1", text)))
        except Exception:  # Pint's parser has no one class of error.
            continue
    return readings


def _meanings(word: str) -> tuple[str, ...]:
    if torque := re.fullmatch(r"([mkM]?N)(m?m)", word):
        return (f"{torque[1]}*{torque[2]}",)
    if word.casefold() in _MEANINGS:
        return _MEANINGS[word.casefold()]
    word = {"%": "percent", "°": "degree", "degK": "K"}.get(word, word)
    # Historians write in capitals. A spelling that is a unit as it stands comes first: MW, mW.
    lower = word.lower()
    forms = [word, lower, lower[:-2] + lower[-2:].title(), lower[:-1] + lower[-1].upper()]
    known = [form for form in forms if _registry().parse_unit_name(form)]
    return tuple(known[:2] if len(word) > 1 and word.isupper() else known[:1]) or (word,)


def _between(old: Any, new: Any) -> Conversion | None:
    registry = _registry()
    if old.dimensionality != new.dimensionality:
        return None
    # To Pint an angle is a plain number, so that 60 rpm would be 6.28 Hz, and 1 rad 100%.
    roots = [registry.Quantity(1.0, unit).to_root_units() for unit in (old, new)]
    angles = [dict(root.unit_items()).get("radian", 0) for root in roots]
    turns = angles[0] - angles[1]
    is_plain = all(abs(root.magnitude - 1) < 1e-9 for root in roots) and registry.Hz not in (
        old,
        new,
    )
    if turns and (is_plain or not old.is_compatible_with(registry.Hz)):
        return None
    with np.errstate(all="ignore"):
        zero, one, far = registry.Quantity(np.array([0.0, 1.0, 1024.0]), old).to(new).magnitude
        scale = (far - zero) / 1024
        if not (np.isfinite(scale) and np.isclose(one - zero, scale, rtol=1e-6, atol=0)):
            return None  # decibels
    return Conversion(float(f"{scale / (2 * np.pi) ** turns:.14g}"), float(f"{zero:.14g}"))


def _is_bare_degree(one: Any, other: Any) -> bool:
    """Degrees beside a temperature are not an angle, and do not say which scale they are on."""
    return bool(one == _registry().degree and other.is_compatible_with("K"))
