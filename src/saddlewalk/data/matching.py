"""Matching what the user gives to a model's channels: by name, unit and label."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.columns import listing, named
from saddlewalk.data.records import Channel
from saddlewalk.data.timenames import split_unit
from saddlewalk.data.units import SAME, Conversion, conversion
from saddlewalk.errors import DataError, warned

MOST_LABELS = 12
# A file's column that holds only these words is read as numbers, so word and number are one label.
SWITCH = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}


def channels_of(names: Sequence[Any], attrs: dict[str, Any]) -> tuple[Channel, ...]:
    """The channels of a pandas object. Its `units` are a dict by name, or one for all."""
    units = attrs.get("units")
    units = units if isinstance(units, dict) else dict.fromkeys(map(str, names), units)
    return tuple(Channel(str(name), str(units.get(str(name)) or "")) for name in names)


def columns_of(channels: Sequence[Channel]) -> tuple[Channel, ...]:
    """The columns that channels are read from: a column of text may feed several."""
    return tuple(dict.fromkeys(Channel(c.column, c.unit, c.labels) for c in channels))


def labelled(column: Channel, texts: Iterable[str]) -> tuple[Channel, ...]:
    """The channels of a column that holds these texts."""
    by_key = {_key(text): text.strip() for text in sorted(texts, reverse=True)}
    labels = tuple(by_key[key] for key in sorted(by_key) if key)
    if len(labels) > MOST_LABELS:
        raise DataError(
            f"the column {column.name!r} holds {len(labels):,} different texts, "
            f"and an input may have {MOST_LABELS}"
        )
    names = [f"{column.name}={label}" for label in labels[1:]] if len(labels) > 2 else [column.name]
    return tuple(Channel(name, "", labels) for name in names)


def label_number(text: Any, column: Channel) -> float:
    """The place of a text among a column's labels; NaN if it is blank."""
    key, keys = _key(text), [_key(label) for label in column.labels]
    if not key or key in keys:
        return keys.index(key) if key else np.nan
    switches = [SWITCH.get(known) for known in keys]
    if not isinstance(text, str) and text is not None and switches.count(text) == 1:
        return switches.index(text)
    raise DataError(
        f"{column.name!r} holds {str(text)!r}, which the training data did not: "
        f"the model knows {listing(column.labels)}"
    )


def switched(value: Any) -> Any:
    """1 for ON, 0 for OFF and so on. Any other value stays as it is."""
    return SWITCH.get(_key(value), value) if isinstance(value, str) else value


def as_channels(values: Array, channels: Sequence[Channel]) -> Array:
    """From (time, columns), with the number of each label, to (time, channels)."""
    if not any(channel.labels for channel in channels):
        return values
    names = [column.name for column in columns_of(channels)]
    values = np.ascontiguousarray(values[:, [names.index(c.column) for c in channels]])
    for signal, channel in zip(values.T, channels, strict=True):
        if channel.label is not None:
            known = ~np.isnan(signal)
            signal[known] = signal[known] == channel.labels.index(channel.label)
    return values


def _key(text: object) -> str:
    """A label without what typing varies: letter case, spaces, a full stop, the form of accents."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split()).rstrip(".")


def places_of(found: Sequence[Channel], wanted: Sequence[Channel], what: str) -> Sequence[int]:
    """The columns that hold a model's channels."""
    places = [candidates(found, channel) for channel in wanted]
    if all(len(place) == 1 for place in places) and len({p[0] for p in places}) == len(places):
        return [place[0] for place in places]
    # One column cannot be out of order, and a model fitted to arrays has no real names.
    unnamed = all(map(_is_unnamed, wanted)) and not any(places)
    if len(found) == len(wanted) and (len(found) == 1 or unnamed):
        return range(len(found))
    lost = [c.name for c, place in zip(wanted, places, strict=True) if len(place) != 1]
    raise DataError(
        f"{what} needs one column named each of {listing(lost or (c.name for c in wanted))}; "
        f"its columns are {listing(c.name for c in found)}"
    )


def candidates(found: Sequence[Channel], wanted: Channel) -> list[int]:
    """The columns with this channel's name, or else with that name and another unit in it."""
    return named([channel.name for channel in found], wanted.name) or [
        place
        for place in named([_parted(channel)[0] for channel in found], _parted(wanted)[0])
        if _conversion(found[place], wanted) is not None  # "T (inlet)" is not "T (outlet)".
    ]


def convert(values: Array, found: Sequence[Channel], wanted: Sequence[Channel]) -> list[str]:
    """Put the columns of `values` into the units wanted, in place. Warns, and returns the notes."""
    notes = []
    for column, (old, new) in enumerate(zip(found, wanted, strict=True)):
        if old.name == new.name and old.unit == new.unit:
            continue
        if not _is_unnamed(new) and not candidates([old], new):
            notes.append(f"the column {old.name!r} is used as {new.name!r}")
        old_unit, new_unit, change = _parted(old)[1], _parted(new)[1], _conversion(old, new)
        if change is None:
            notes.append(f"{old.name!r} is in {old_unit!r}, which is taken to be {new_unit!r}")
        elif change != SAME:
            values[:, column] = change.scale * values[:, column] + change.offset
            notes.append(f"{old.name!r} is converted from {old_unit!r} to the model's {new_unit!r}")
    return [warned(note) for note in notes]


def one_sample(values: Any, channels: Sequence[Channel], what: str, missing: bool = False) -> Array:
    """One value for each channel: by name from a dict, a Series or a row, and else by position.

    With `missing`, NaN is allowed, and so is leaving out some of the names.
    """
    if hasattr(values, "_fields") and all(channel.column in values._fields for channel in channels):
        values = values._asdict()  # a row of `itertuples`
    if not hasattr(values, "items") and not any(channel.labels for channel in channels):
        return finite_vector(values, len(channels), what, missing)
    if getattr(values, "ndim", 1) == 2 and hasattr(values, "iloc"):
        if len(values) != 1:
            raise DataError(f"{what} must be one row, not {len(values):,}")
        values = values.iloc[0]
    pairs = list(values.items()) if hasattr(values, "items") else []
    if not hasattr(values, "items") or (
        pairs and not any(isinstance(name, str) for name, _ in pairs)
    ):
        values = [value for _, value in pairs] or values
        values, columns = np.array(values, dtype=object).ravel(), columns_of(channels)
        if len(values) != len(columns) or not any(isinstance(value, str) for value in values):
            return finite_vector(values, len(channels), what, missing)
        pairs = [(column.name, value) for column, value in zip(columns, values, strict=True)]
    found, columns = (
        channels_of([n for n, _ in pairs], getattr(values, "attrs", {})),
        columns_of(channels),
    )
    given = list(range(len(columns)))
    if missing:
        present = [i for i in given if candidates(found, columns[i])]
        # A name that is no channel's, beside a channel that has no value, may be misspelt.
        given = present if len(present) == len(found) else given
    wanted = [columns[i] for i in given]
    places = places_of(found, wanted, what)
    numbers = [
        label_number(pairs[place][1], column) if column.labels else switched(pairs[place][1])
        for place, column in zip(places, wanted, strict=True)
    ]
    row = finite_vector(numbers, len(wanted), what, missing)
    convert(row[None], [found[place] for place in places], wanted)
    sample = np.full((1, len(columns)), np.nan)
    sample[0, given] = row
    return as_channels(sample, channels)[0]


def finite_vector(values: Any, count: int, what: str, missing: bool = False) -> Array:
    """`count` finite numbers; with `missing`, some may be NaN."""
    try:
        sample = np.asarray(values, dtype=float).ravel()
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} does not hold numbers: {error}") from error
    if len(sample) != count:
        raise DataError(f"{what} must hold one value per channel ({count}), not {len(sample)}")
    if not all(map(math.isfinite, sample.tolist())) and (not missing or np.isinf(sample).any()):
        raise DataError(f"{what} is not finite: {sample}")
    return sample


def _is_unnamed(channel: Channel) -> bool:
    return bool(re.fullmatch(r"[uy]\d*", channel.name))


def _parted(channel: Channel) -> tuple[str, str]:
    """The name and the unit. A table that pandas has read still has the unit within the name."""
    return (channel.name, channel.unit) if channel.unit else split_unit(channel.name)


def _conversion(found: Channel, wanted: Channel) -> Conversion | None:
    old, new = _parted(found)[1], _parted(wanted)[1]
    try:
        return conversion(old, new)
    except DataError as error:
        raise DataError(f"{found.name!r} is in {old!r}, but must be in {new!r}: {error}") from None
