"""What a column's name says: its unit, and whether it is a clock."""

import re

import numpy as np

from saddlewalk.arrays import Array

_SPELLINGS = {
    1e-12: "ps picoseconds",
    1e-9: "ns nsec nanos nanosecond nanoseconds",
    1e-6: "us \u03bcs usec \u03bcsec micros microsecond microseconds",
    1e-3: "ms msec msecs millis millisec millisecond milliseconds \u043c\u0441 毫秒",
    1.0: "s sec secs second seconds sek sekunden secondes segundos \u0441 \u0441\u0435\u043a 秒",
    60.0: "min mins minute minutes minuten \u043c\u0438\u043d 分钟",
    3600.0: "h hr hrs hour hours std stunden \u0447 小时",
    86400.0: "d day days",
}
SECONDS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}

_TIME = r"time|times|timestamp|timestamps|datetime|zeit|zeitstempel|temps|tiempo|tempo|tijd|tid"
_QUALIFIER = r"elapsed|rel|relative|abs|absolute|sim|simulation|test|run|log|sample|unix|epoch|utc"
_CLOCK = re.compile(
    rf"(({_QUALIFIER}|date) ?)?({_TIME}|elapsed|epoch|uptime|czas|时间|時間|время)"
    rf"( ?(stamp|{_QUALIFIER}))?|t ?out|x axis|x value|seconds|secs?|millis|micros|minutes|hours"
)


def split_unit(label: str) -> tuple[str, str]:
    """'Speed [rpm]', 'Speed (rpm)' and 'Speed / rpm' as a name and a unit."""
    match = re.fullmatch(r"(.*?\S)(?:\s*\[([^\[\]]*)\]|\s*\(([^()]*)\)|\s+/\s+(\S+))", label)
    if not match:
        return label, ""
    name, unit = match[1], (match[2] or match[3] or match[4] or "").strip()
    # output[0], u(k), y(t-1), V(out) and I(R1) are names as they stand.
    is_index = re.fullmatch(
        r"\d+([,:]\s*\d+)*|[ktn]([-+]\d+)?|in|out|[A-Za-z]+\d+(?<!m[23])|", unit
    )
    if is_index and (not label[len(name)].isspace() or unit.isdecimal()):
        return label, ""
    return name, unit


def name_words(name: str) -> list[str]:
    """'TimeUS' and 'time_us' as ['time', 'us']."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def time_rank(name: str, unit: str) -> int:
    """2 if this is the name of a clock, 1 if it may be one, and 0 if not."""
    words = name_words(name)
    if len(words) > 1 and words[-1] in SECONDS:
        unit = unit or words[-1]
        words = words[: -2 if words[-2] == "in" else -1]
    timed = unit.casefold() in SECONDS
    if words == ["t"]:  # It may be a temperature, and so may T_s and T_min.
        return 2 if timed and not name.startswith("T_") else int(timed or not unit)
    if _CLOCK.fullmatch(" ".join(words)):
        return 2
    return int(timed or any(re.fullmatch(_TIME, word) for word in words))


def stated_seconds(name: str, unit: str) -> float | None:
    """The length of a clock's unit, if its unit or the end of its name gives it."""
    return SECONDS.get(unit.casefold()) or SECONDS.get("".join(name_words(name)[-1:]))


def seconds_per_unit(name: str, unit: str, time: Array) -> float:
    """The length of a clock's unit: as stated, or else as the size of its values implies."""
    if stated := stated_seconds(name, unit):
        return stated
    head = time[:1000][np.isfinite(time[:1000])]
    if len(head) < 2 or (head != np.round(head)).any():
        return 1.0
    step = np.median(np.diff(head))
    for scale in (1e-3, 1e-6, 1e-9):
        if 9e8 < head[0] * scale < 4e9:  # Unix time, from 1998 to 2096
            return scale
    # Autopilots count microseconds since boot under this name.
    is_unix = 9e8 < head[0] < 4e9 and step % 60 == 0
    return 1e-6 if name_words(name) == ["timestamp"] and step > 1000 and not is_unix else 1.0
