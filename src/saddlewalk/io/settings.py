"""The sample time that a file states among its settings."""

import re
from collections.abc import Sequence

import numpy as np

from saddlewalk.data.timenames import SECONDS, name_words, split_unit
from saddlewalk.io.cells import to_number

_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
_PERIOD = re.compile(
    r"dt|ts|tsample|delta[xt]|x?inc(rement)?|tinterval|timestep|sampl(e|ing)(time|period|interval)"
)
_RATE = re.compile(r"fs|(sampl(e|ing)|scan)(rate|freq(uency)?)|abtastrate")


def stated_dt(label: str, value: float, unit: str = "") -> float | None:
    """The sample time in seconds, if `label` names a setting that gives it."""
    name, own = split_unit(label.strip())
    words, unit = name_words(name), own or unit
    if len(words) > 1 and (words[-1] in SECONDS or words[-1] in _HERTZ):
        unit = words.pop()
    name = "".join(words)
    if not 0 < value < np.inf:
        return None
    if _PERIOD.fullmatch(name):
        return value * SECONDS.get(unit.casefold(), 1.0)
    if _RATE.fullmatch(name):
        if unit.casefold() in SECONDS:  # "Sample rate: 10 ms"
            return value * SECONDS[unit.casefold()]
        hertz = _HERTZ.get(re.sub(r"sa?/s|sps", "hz", unit.casefold()), 1.0)
        return 1 / (value * (1e-3 if unit == "mHz" else hertz))
    return None


def settings_dt(rows: Sequence[Sequence[str]]) -> float | None:
    """A sample time or rate among settings: beside its label, or under it."""
    for row, below in zip(rows, [*rows[1:], []], strict=False):
        line = " ".join(cell for cell in row if cell)
        beside = re.findall(
            r"([^\W\d][\w .\[\]()/]{0,60}?)[\s:=]+(\d[\d.,]*(?:[eE][-+]?\d+)?) ?([^\s\d,;]*)", line
        )
        under = [(label, cell, "") for label, cell in zip(row, below, strict=False)]
        for label, text, unit in beside + under:
            value = (
                to_number(text.rstrip(","), ".") if "," not in text[:-1] else to_number(text, ",")
            )
            if value and (dt := stated_dt(label, value, unit)):
                return dt
    return None
