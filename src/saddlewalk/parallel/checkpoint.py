"""A journal of the rounds that a run has finished.

Tasks are pure and rounds follow from each other, so a run resumes by starting again and taking
each round's results from the journal for as long as it has them. The file is a line that names
the run, then one frame a round. A frame that a crash cut short fails its checksum and is redone.
"""

import dataclasses
import importlib
import io
import os
import pickle
import struct
import zlib
from enum import Enum
from pathlib import Path
from typing import Any

from saddlewalk.errors import SaddlewalkError
from saddlewalk.files import FilePath, write_text

MAGIC = "saddlewalk checkpoint "
FRAME = struct.Struct("<QI")  # the length and the CRC-32 of what follows
PLAIN = {
    ("collections", "Counter"),
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}


class Checkpoint:
    """`run` is a digest of everything that the results depend on."""

    def __init__(self, path: FilePath, run: str) -> None:
        self._path, header = Path(path), f"{MAGIC}{run}\n"
        if not self._path.exists() or not self._path.stat().st_size:
            write_text(path, header)
        with self._path.open("rb") as file:
            found = file.readline(1000)
        if not found.startswith(MAGIC.encode()):
            raise SaddlewalkError(f"{path} is not a checkpoint, and was left as it is")
        if found.strip() != header.strip().encode():
            raise SaddlewalkError(
                f"{path} is the checkpoint of other data, other settings or another release; "
                "remove it, or name another file"
            )
        self._end, self._replaying = len(found), True

    def replay(self) -> list[Any] | None:
        """The next round's results, or None once the journal has run out."""
        if self._replaying:
            with self._path.open("rb") as file:
                left = file.seek(0, os.SEEK_END) - file.seek(self._end) - FRAME.size
                length, checksum = FRAME.unpack(file.read(FRAME.size).ljust(FRAME.size))
                if 0 < length <= left and zlib.crc32(content := file.read(length)) == checksum:
                    self._end = file.tell()
                    return _DataOnly(io.BytesIO(content)).load()
        self._replaying = False
        return None

    def record(self, results: list[Any]) -> None:
        content = pickle.dumps(results, protocol=5)
        with self._path.open("rb+") as file:
            file.seek(self._end)
            file.write(FRAME.pack(len(content), zlib.crc32(content)) + content)
            self._end = file.truncate()
            file.flush()
            os.fsync(file.fileno())


class _DataOnly(pickle.Unpickler):
    """Rebuilds arrays and the package's own result records, and nothing that could act."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in PLAIN:
            return super().find_class(module, name)
        if module.startswith("saddlewalk.") and not module.endswith("__main__"):
            kind = getattr(importlib.import_module(module), name, None)
            is_ours = isinstance(kind, type) and kind.__module__ == module
            if is_ours and (dataclasses.is_dataclass(kind) or issubclass(kind, Enum | tuple)):  # type: ignore[arg-type]
                return kind
        raise SaddlewalkError(f"the checkpoint holds {module}.{name}, which is not plain data")
