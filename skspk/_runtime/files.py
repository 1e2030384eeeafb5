"""Writing a file so that no reader, crash or full disk ever finds half of it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# /dev/stdout leads to a regular file when output is redirected, but the shell holds that open.
_DEVICE_FOLDERS = ("/dev", "/dev/fd", "/proc/self/fd")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft, which takes the place of `path` if the block ends without an error.

    The file keeps its permissions, and a link to it stays a link. Pipes and devices cannot be
    replaced, and are written directly.
    """
    target = Path(os.path.realpath(path))
    is_device = os.path.dirname(os.path.abspath(path)) in _DEVICE_FOLDERS
    if is_device or (target.exists() and not target.is_file()):
        with _naming(path), open(path, "wb") as file:
            yield file
        return
    _check_writable(target, path)
    # Cut, because the target's own name may be as long as a name can be.
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
    with _naming(path, draft):
        try:
            with draft.open("xb") as file:
                if target.exists():
                    _copy_permissions(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def locking(path: Path) -> Iterator[None]:
    """Take turns with everyone else who edits a file, whichever user they are."""
    _check_writable(path, path)
    lock = path.with_name(f".{path.name[:200]}.lock")
    if os.name != "posix":
        from filelock import FileLock

        with FileLock(lock):
            yield
        return
    import fcntl

    # filelock opens its file for writing, which only the first user may. Reading is enough.
    with suppress(FileExistsError):
        lock.touch(exist_ok=False)
        lock.chmod(0o666)
    # NFS does want a writable descriptor.
    with lock.open("rb+" if os.access(lock, os.W_OK) else "rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _check_writable(target: Path, name: str | os.PathLike[str]) -> None:
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {name}: its folder does not exist.")
    # A rename would ignore the mode. Users of a shared folder may still edit each other's files.
    if target.exists() and not target.stat().st_mode & 0o222:
        raise PermissionError(f"Cannot save {name}: it is read-only. Allow writing, or use a copy.")


def _copy_permissions(source: Path, target: Path) -> None:
    if os.name == "posix":
        status = source.stat()
        # Members of the group may keep the group; only root may keep another's ownership.
        with suppress(OSError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    shutil.copymode(source, target)


@contextmanager
def _naming(path: str | os.PathLike[str], draft: Path | None = None) -> Iterator[None]:
    """A full disk's error names no file, and others name the draft, which the user never chose."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
