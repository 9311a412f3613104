import subprocess
import sys

import pytest

from saddlewalk.errors import SaddlewalkError
from saddlewalk.files import replacing, require_writable, write_text


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    write_text(tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a.txt") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    require_writable(tmp_path / "a.txt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_link_and_the_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o640)
    link.symlink_to(target)
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (
        True,
        "new",
        0o640,
    )


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(SaddlewalkError, match="it is a folder"):
        require_writable(tmp_path)


def test_lack_of_room_is_found_before_the_training(tmp_path):
    (tmp_path / "model.json").write_text("old")
    result = subprocess.run(
        [
            "sh",
            "-c",
            'ulimit -f 8; "$0" -B -m saddlewalk fit unread.csv -u u -y y --overwrite',
            sys.executable,
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (
        1,
        "error: cannot write model.json: File too large\n",
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
