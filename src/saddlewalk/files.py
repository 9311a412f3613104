"""Writing a file whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike, fsync
from pathlib import Path

from saddlewalk.errors import SaddlewalkError

FilePath = str | PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a new, empty file that takes the place of `path` if the block ends without an error.

    An unwritable place fails on entry, so long work inside the block is not wasted.
    """
    if Path(path).is_dir():
        raise SaddlewalkError(f"cannot write {path}: it is a folder")
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A pipe or a device is written to, never replaced.
        return
    target = Path(path).resolve()  # A link keeps pointing at its file.
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise SaddlewalkError(f"cannot write {path}: {error.strerror}") from error
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: FilePath, text: str) -> None:
    """Write UTF-8 text; an existing file stays as it was unless the write succeeds."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
