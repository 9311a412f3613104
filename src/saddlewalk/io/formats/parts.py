"""Choosing among the parts of a file: its sheets, topics or groups of channels."""

from collections.abc import Mapping, Sequence

from saddlewalk.data.columns import find, listing, named
from saddlewalk.errors import DataError
from saddlewalk.io.raw import Column, RawTable, side_by_side

Sheet = str | int | None


def asked_for(names: Sequence[str], sheet: str | int, what: str) -> list[str]:
    """The parts that `sheet` names: one, or several between commas."""
    keys = [sheet] if isinstance(sheet, int) or named(names, sheet) else sheet.split(",")
    places = [find(names, key.strip() if isinstance(key, str) else key, what) for key in keys]
    return [names[place] for place in dict.fromkeys(places)]


def first_large(rows: Mapping[str, int]) -> str:
    """The first part that is not tiny beside the longest, as notes and settings are."""
    return next(name for name in rows if 10 * rows[name] >= max(rows.values()))


def others_note(chosen: Sequence[str], names: Sequence[str], what: str) -> list[str]:
    others = [name for name in names if name not in chosen]
    note = f"read the {what} {listing(chosen)}, not {listing(others)} (see --sheet)"
    return [note] if others else []


def signal_names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns if not column.is_clock]


def joined(parts: Mapping[str, RawTable]) -> RawTable:
    """Several parts as one table, each with its clock before its signals."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    names = [name for part in parts.values() for name in signal_names(part.columns)]
    columns, notes = [], []
    for title, part in parts.items():
        if not any(column.is_clock for column in part.columns):
            raise DataError(f"{title!r} has no clock, so it cannot be joined to another part")
        for column in sorted(part.columns, key=lambda column: not column.is_clock):
            if len(set(names)) < len(names) and not column.is_clock:
                column.name = f"{title}.{column.name}"
            columns.append(column)
        notes += part.notes
    return RawTable(side_by_side(columns), notes=notes)


def chosen_groups(groups: Mapping[str, RawTable], sheet: Sheet, what: str) -> RawTable:
    """The groups asked for. Else all that are parts of one recording, or the first large one.

    Groups that repeat each other's names, or have no clock, are separate runs or separate things.
    """
    if not groups:
        raise DataError("it holds no signals")
    names = [name for group in groups.values() for name in signal_names(group.columns)]
    timed = all(group.columns[0].is_clock for group in groups.values())
    if sheet is not None:
        chosen = asked_for(list(groups), sheet, what)
    elif timed and len(set(names)) == len(names):
        chosen = list(groups)
    else:
        chosen = [first_large({name: len(g.columns[0].values) for name, g in groups.items()})]
    table = joined({name: groups[name] for name in chosen})
    table.notes += others_note(chosen, list(groups), what) if sheet is None else []
    return table
