"""Writing a file whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import W_OK, PathLike, access, fsync
from pathlib import Path

from saddlewalk.errors import SaddlewalkError

FilePath = str | PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a new, empty file that takes the place of `path` if the block ends without error."""
    if Path(path).is_dir():
        raise SaddlewalkError(f"cannot write {path}: it is a folder")
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A pipe or a device is written to, never replaced.
        return
    if Path(path).exists() and not access(path, W_OK):
        raise SaddlewalkError(f"cannot write {path}: it is read-only")
    target = Path(path).resolve()  # A link keeps pointing at its file.
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        raise SaddlewalkError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def require_writable(path: FilePath, room: int = 2**20) -> None:
    """Fail now, before long work, if `room` bytes could not be written there later."""
    with suppress(_Trial), replacing(path) as draft:
        if draft.is_file():
            draft.write_bytes(bytes(room))
        raise _Trial


class _Trial(Exception):
    """Ends a trial write, so that nothing is replaced."""


def write_text(path: FilePath, text: str) -> None:
    """Write UTF-8 text; an existing file stays as it was unless the write succeeds."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
