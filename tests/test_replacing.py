import errno
import os

import pytest

from skspk._runtime.files import replacing


def write(path, error=None):
    with replacing(path) as file:
        file.write(b"new")
        if error:
            raise error


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, error):
    (tmp_path / "scores").write_bytes(b"old")
    with pytest.raises(type(error), match=r"scores'$" if isinstance(error, OSError) else None):
        write(tmp_path / "scores", error)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"scores": b"old"}


def test_links_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / ("n" * 255), tmp_path / "link"
    target.touch()
    target.chmod(0o640)
    link.symlink_to(target)
    write(link)
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o640)


def test_pipes_and_open_descriptors_are_written_directly(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        write(tmp_path / "pipe")
        assert pipe.read() == b"new"
    with open(tmp_path / "redirected", "w+b") as file:
        write(f"/dev/fd/{file.fileno()}")
        assert file.read() == b"new"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        write(tmp_path / "absent" / "scores")
