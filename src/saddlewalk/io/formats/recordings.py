"""The formats of data loggers, each through its own library: TDMS, MDF, ULog and WAV."""

import contextlib
import importlib
import io
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from saddlewalk.data.columns import listing
from saddlewalk.data.timenames import SECONDS
from saddlewalk.errors import DataError
from saddlewalk.io.formats.parts import Sheet, chosen_groups
from saddlewalk.io.limits import check_bytes, check_values
from saddlewalk.io.raw import Column, RawTable, side_by_side, typed_column


def _library(module: str, path: Path, what: str) -> Any:
    check_bytes(path.stat().st_size, "recording")
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DataError(
            f"it is {what} file, which needs {module}: pip install 'saddlewalk[files]'"
        ) from error


def _clock(seconds: np.ndarray) -> Column:
    return Column("time", np.asarray(seconds, dtype=np.float64), "s", is_clock=True)


def _signals(channels: Iterable[tuple[str, Any, str]], notes: list[str]) -> list[Column]:
    """Columns from (name, values, unit), with a note on those that are no plain vectors."""
    columns = [(name, typed_column(name, values, unit)) for name, values, unit in channels]
    if skipped := [name for name, column in columns if column is None]:
        notes.append(f"neither real numbers, times nor text, so not read: {listing(skipped)}")
    return [column for _, column in columns if column is not None]


def read_tdms(path: Path, sheet: Sheet) -> RawTable:
    nptdms = _library("nptdms", path, "a TDMS")
    with nptdms.TdmsFile.open(path) as file:
        channels = {g.name: [c for c in g.channels() if len(c)] for g in file.groups()}
        every = [channel for group in channels.values() for channel in group]
        check_values(sum(map(len, every)))
        starts = [c.properties["wf_start_time"] for c in every if "wf_start_time" in c.properties]
        origin = min(starts, default=None)
        groups = {name: _tdms_group(group, origin) for name, group in channels.items() if group}
    return chosen_groups({name: g for name, g in groups.items() if g.columns}, sheet, "group")


def _tdms_group(channels: list[Any], origin: Any) -> RawTable:
    """A waveform states its own start and step. Other channels share the rows of a table."""
    timings: dict[tuple[int, float, float], list[tuple[str, Any, str]]] = {}
    for channel in channels:
        stated = channel.properties
        scale = SECONDS.get(str(stated.get("wf_xunit_string") or "s").casefold(), 0.0)
        start = stated.get("wf_start_offset", 0.0) * scale
        if "wf_start_time" in stated:
            start += (stated["wf_start_time"] - origin) / np.timedelta64(1, "s")
        step = stated.get("wf_increment", 0.0) * scale
        unit = str(stated.get("unit_string") or stated.get("NI_UnitDescription") or "")
        timing = (len(channel), start if step else 0.0, step)
        timings.setdefault(timing, []).append((channel.name, channel[:], unit))
    table = RawTable([])
    timed = [timing for timing in timings if timing[2] > 0]
    for timing in [timing for timing in timings if timing not in timed]:
        if peers := [other for other in timed if other[0] == timing[0]]:
            timings[peers[0]] += timings.pop(timing)
    chosen = timed or [max(timings, key=lambda timing: timing[0] * len(timings[timing]))]
    for rows, start, step in chosen:
        if signals := _signals(timings.pop((rows, start, step)), table.notes):
            table.columns += [_clock(start + step * np.arange(rows))] if timed else []
            table.columns += signals
    if others := [name for group in timings.values() for name, _, _ in group]:
        table.notes.append(f"of another length and with no clock, so not read: {listing(others)}")
    table.columns = side_by_side(table.columns) if table.columns else []
    return table


def read_mdf(path: Path, sheet: Sheet) -> RawTable:
    asammdf = _library("asammdf", path, "an MDF")
    groups: dict[str, RawTable] = {}
    with asammdf.MDF(path) as file:
        check_values(sum(g.channel_group.cycles_nr * len(g.channels) for g in file.groups))
        for number, group in enumerate(file.groups):
            places = [i for i in range(len(group.channels)) if i != file.masters_db.get(number)]
            if not places or not group.channel_group.cycles_nr:
                continue
            signals = file.select([(None, number, place) for place in places])
            table = RawTable([_clock(signals[0].timestamps)])
            for signal in signals:
                for column in _signals([(signal.name, signal.samples, signal.unit)], table.notes):
                    if signal.invalidation_bits is not None and column.is_numeric:
                        column.values[np.asarray(signal.invalidation_bits)] = np.nan
                    table.columns.append(column)
            name = getattr(group.channel_group, "acq_name", "") or ""
            groups[name if name and name not in groups else f"group{number + 1}"] = table
    return chosen_groups(groups, sheet, "channel group")


def read_ulog(path: Path, sheet: Sheet) -> RawTable:
    pyulog = _library("pyulog", path, "a ULog")
    with contextlib.redirect_stdout(io.StringIO()):  # It prints what it finds odd.
        log = pyulog.ULog(str(path))
    topics = {}
    for topic in log.data_list:
        fields = dict(topic.data)
        clock = Column("timestamp", fields.pop("timestamp").astype(float), "us", is_clock=True)
        table = RawTable([clock])
        table.columns += _signals(((n, values, "") for n, values in fields.items()), table.notes)
        topics[f"{topic.name}_{topic.multi_id}" if topic.multi_id else topic.name] = table
    table = chosen_groups(topics, sheet, "topic")
    table.notes += ["parts of the log are damaged: skipped"] if log.file_corruption else []
    return table


def read_wav(path: Path) -> RawTable:
    import scipy.io.wavfile

    check_bytes(path.stat().st_size, "recording")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rate, samples = scipy.io.wavfile.read(path)
    check_values(samples.size)
    notes = ["the file is cut short" for warning in caught if "EOF" in str(warning.message)]
    values = samples.reshape(len(samples), -1).astype(np.float64)  # (time, channels)
    if samples.dtype.kind in "iu":
        full_scale = 2.0 ** (8 * samples.itemsize - 1)
        values = values / full_scale - (samples.dtype.kind == "u")  # Silence is 128 in 8 bits.
        notes.append("the samples are integers, and are scaled so that full scale is 1")
    channels = [Column(f"channel{i}", column.copy()) for i, column in enumerate(values.T, 1)]
    return RawTable([_clock(np.arange(len(values)) / rate), *channels], notes=notes)
