import pytest

import saddlewalk as sw


@pytest.fixture
def read(tmp_path):
    """Save text as a file, and read it."""

    def write_and_read(content, saved_as="utf-8", **options):
        (tmp_path / "log.txt").write_bytes(content.encode(saved_as))
        return sw.read(tmp_path / "log.txt", **options)

    return write_and_read
