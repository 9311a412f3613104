"""Programs that write names and units in a way of their own above the data."""

import re
from collections.abc import Sequence

Channels = tuple[list[str], list[str], list[int]]
_UNIT_ROW = re.compile(r"(?i)(y_unit_label|(vertical |y ?)?units?):?")  # LabVIEW, Tektronix
_SERIALS = re.compile(r"\s*\((?:LGR|SEN) S/N:.*?(?:LBL: *(.*))?\)$")


def labelled_units(rows: Sequence[list[str]]) -> list[str]:
    """The units in a row of settings that has its label in the clock's column."""
    return next((["", *row[1:]] for row in rows if row and _UNIT_ROW.fullmatch(row[0])), [])


def plain_titles(titles: list[str]) -> list[str]:
    """A row of titles, each rewritten as a name with its unit in the usual way."""
    if titles[0].startswith("DEF="):  # CASSY Lab: DEF="title" symbol / unit
        return [re.sub(r'^(?:DEF=)?"?(.*?)"? \S+( / \S+)?$', r"\1\2", title) for title in titles]
    if any(_SERIALS.search(title) or re.search(r"(?i), GMT ?[-+]", title) for title in titles):
        return _hobo(titles)
    # EnergyPlus: Zone:Temperature [C](Hourly)
    return [re.sub(r"(?<=\])\((TimeStep|Hourly|Daily|Each Call)\)$", "", t) for t in titles]


def _hobo(titles: list[str]) -> list[str]:
    """HOBOware: `Temp, °C (LGR S/N: 1, SEN S/N: 2, LBL: inlet)`. Labels tell like sensors apart."""
    parts = [_SERIALS.sub("", title).partition(", ") for title in titles]
    names = [name for name, _, _ in parts]
    plain = []
    for title, (name, _, unit) in zip(titles, parts, strict=True):
        serials = _SERIALS.search(title)
        if serials and serials[1] and names.count(name) > 1:
            name = f"{name} {serials[1]}"
        is_zone = unit.upper().startswith("GMT")
        plain.append(title if is_zone else f"{name} [{unit}]" if unit else name)
    return plain


def labelled_channels(rows: Sequence[list[str]]) -> Channels | None:
    """TwinCAT Scope: the names, the units, and which columns are clocks.

    Each row of settings repeats its label above every clock, and its values above the channels.
    """
    if channels := _labelled_channels(rows):
        return channels
    if channels := _labelled_channels([row[::-1] for row in rows]):  # labels to the right
        names, units, clocks = channels
        return names[::-1], units[::-1], [len(names) - 1 - column for column in clocks]
    return None


def _labelled_channels(rows: Sequence[list[str]]) -> Channels | None:
    labels = [re.sub(r"\W", "", row[0]).casefold() if row else "" for row in rows]
    settings = dict(zip(labels, rows, strict=True))  # The file's own name comes before theirs.
    names = settings.get("name")
    if not names:
        return None
    clocks = [column for column, cell in enumerate(names) if cell == names[0]]
    if not {"datatype", "sampletimems"} & set(settings) or not (
        len(clocks) > 1 or "sampletimems" in settings
    ):
        return None
    stated = (settings.get("unit", []) + [""] * len(names))[: len(names)]
    units = [re.sub(r" ?\(.*\)$", "", unit) for unit in stated]  # (None), V (Voltage)
    return (
        ["time" if column in clocks else name for column, name in enumerate(names)],
        ["ms" if column in clocks else unit for column, unit in enumerate(units)],
        clocks,
    )
