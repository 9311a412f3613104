"""Where the C files go, and writing all of them or none."""

import re
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path

from saddlewalk.errors import SaddlewalkError
from saddlewalk.files import FilePath, replacing


def c_paths(path: FilePath) -> tuple[Path, Path, Path]:
    """The header, the source and the example."""
    path = Path(path)
    if path.suffix not in (".c", ".h") or path.is_dir():
        if path.exists() and not path.is_dir():
            raise SaddlewalkError(f"cannot write {path}: name a .c file, a .h file or a folder")
        path = path / "model.c"
    if re.search(r"""["'\\]|\?\?""", path.stem) or not path.stem.isprintable():
        raise SaddlewalkError(
            f"C cannot #include {path.stem + '.h'!r}: choose a name with no quote, backslash, "
            "'??' or control character"
        )
    return path.with_suffix(".h"), path.with_suffix(".c"), path.with_name(f"{path.stem}_example.c")


def write_set(texts: dict[Path, str], named: Path) -> None:
    """Write the files. Apart from the `named` one, only our own unedited files are replaced."""
    for path in texts:
        if path != named and (path.exists() or path.is_symlink()) and not _is_ours(path):
            raise SaddlewalkError(
                f"{path} is in the way: it was edited, or saddlewalk did not write it; "
                "move it, or export under another name"
            )
    with ExitStack() as undo:
        if named not in texts and not named.exists():
            try:
                named.mkdir()
            except OSError as error:
                raise SaddlewalkError(f"cannot write {named}: {error.strerror}") from error
            undo.callback(named.rmdir)
        for path in texts:
            if path.is_file():
                undo.callback(_restore, path, path.read_bytes())
            elif not path.exists():
                undo.callback(_restore, path, None)
        # No file takes its place until all are written. Should one then fail to, `undo` acts.
        with ExitStack() as drafts:
            for path, text in texts.items():
                drafts.enter_context(replacing(path)).write_text(_stamped(text), encoding="utf-8")
        undo.pop_all()


def _stamped(text: str) -> str:
    return f"/* Written by saddlewalk. Checksum {zlib.crc32(text.encode()):08x}. */\n{text}"


def _is_ours(path: Path) -> bool:
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    return text == _stamped(text.partition("\n")[2])


def _restore(path: Path, content: bytes | None) -> None:
    with suppress(OSError):
        if content is None:
            path.resolve().unlink()
        elif path.read_bytes() != content:
            with replacing(path) as draft:
                draft.write_bytes(content)
