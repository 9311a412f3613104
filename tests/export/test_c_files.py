import errno
from pathlib import Path

import pytest
from models import random_model

import saddlewalk as sw
from saddlewalk.export.c_syntax import identifier

OLD, NEW = random_model(seed=0), random_model(seed=1)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("named", "stem"),
    [("tank.c", "tank"), ("tank.h", "tank"), ("new", "new/model"), (".", "model")],
)
def test_where_the_files_go(named, stem, tmp_path):
    paths = sw.export.to_c(OLD, tmp_path / named)
    assert paths == tuple(tmp_path / (stem + end) for end in (".h", ".c", "_example.c"))
    assert {path for path, content in contents(tmp_path).items() if content} == set(paths)


def test_replaces_its_own_files_and_the_named_one(tmp_path):
    header, source, example = sw.export.to_c(OLD, tmp_path / "tank.c")
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))  # as Git does on Windows
    source.write_text("mine")
    before = contents(tmp_path)
    sw.export.to_c(NEW, source)
    assert all(path.read_bytes() != before[path] for path in (header, source, example))


@pytest.mark.parametrize("obstacle", ["edited", "foreign", "binary", "folder", "link"])
def test_keeps_what_is_not_its_own(obstacle, tmp_path):
    example = sw.export.to_c(OLD, tmp_path / "tank.c")[2]
    ours = example.read_bytes()
    example.unlink()
    if obstacle == "folder":
        example.mkdir()
    elif obstacle == "link":
        example.symlink_to(tmp_path / "elsewhere.c")
    else:
        example.write_bytes(
            {"edited": ours + b"int mine;", "foreign": b"", "binary": b"\xff"}[obstacle]
        )
    before = contents(tmp_path)
    with pytest.raises(sw.SaddlewalkError, match=r"tank_example\.c is in the way"):
        sw.export.to_c(NEW, tmp_path / "tank.c")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("operation", ["write_text", "replace"])
@pytest.mark.parametrize("failing", range(3))
def test_a_failure_leaves_all_as_it_was(earlier, operation, failing, tmp_path, monkeypatch):
    if earlier:
        sw.export.to_c(OLD, tmp_path / "out")
    before, works, calls = contents(tmp_path), getattr(Path, operation), iter(range(100))

    def fails_once(*arguments, **options):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return works(*arguments, **options)

    monkeypatch.setattr(Path, operation, fails_once)
    with pytest.raises(sw.SaddlewalkError, match="No space left"):
        sw.export.to_c(NEW, tmp_path / "out")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        *[(name, "cannot #include") for name in ('a"b.c', "a\\b.c", "a\nb.c", "a??-.c")],
        ("missing/tank.c", "No such file"),
        ("missing/out", "No such file"),
        ("notes.txt", "name a .c file"),
    ],
)
def test_a_path_that_will_not_do_is_refused(named, cause, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(sw.SaddlewalkError, match=cause):
        sw.export.to_c(OLD, tmp_path / named)
    assert contents(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_names_that_c_cannot_spell_stay_distinct():
    names = [
        "\u0431\u0430\u043a",
        "\u043d\u0430\u0441\u043e\u0441",
        "tank_\u03b1",
        "tank_\u03b2",
        "tank",
    ]
    spelt = {identifier(name) for name in names}
    assert len(spelt) == len(names) and all(s.isascii() and s.isidentifier() for s in spelt)
    assert identifier("k\u00fchler-2") == "kuhler_2"
