"""The folder for the embedded database and the generated secret key."""

import contextlib
import fcntl
import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs
from django.core.exceptions import ImproperlyConfigured

_LONGEST_SOCKET_FOLDER = 85  # a socket's path has 103 bytes on macOS, and 107 on Linux
_LEAST_FREE = 32 << 20  # PostgreSQL writes its log in files of 16 MiB, and stops if it cannot make the next


def path() -> Path:
    if named := os.environ.get("STEPWELL_DATA_DIR"):
        return Path(named).expanduser().resolve()
    return Path("/var/lib/stepwell") if os.geteuid() == 0 else platformdirs.user_data_path("stepwell")


def socket_folder(folder: Path) -> Path:
    inside = folder / "socket"
    if len(bytes(inside)) <= _LONGEST_SOCKET_FOLDER:
        return inside
    return Path("/tmp", f"stepwell-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}")


def is_full() -> bool:
    return path().exists() and shutil.disk_usage(path()).free < _LEAST_FREE


def read(name: str) -> str:
    """The text of a file in the folder. It is empty if the file is missing or unreadable."""
    try:
        return (path() / name).read_text().strip()
    except OSError:
        return ""


def secret_key() -> str:
    return os.environ.get("STEPWELL_SECRET_KEY") or read("secret-key")


def ensure_secret_key() -> None:
    if secret_key():
        return
    with _writing() as folder, tempfile.NamedTemporaryFile("w", dir=folder) as draft:
        draft.write(secrets.token_urlsafe(48))
        draft.flush()
        os.fsync(draft.fileno())
        with contextlib.suppress(FileExistsError):  # of two nodes that start at once, the first one's key stands
            os.link(draft.name, folder / "secret-key")
    if not secret_key():
        raise ImproperlyConfigured(f"The key in {path() / 'secret-key'} is empty, or belongs to another user.")


@contextlib.contextmanager
def locked() -> Iterator[Path]:
    with _writing() as folder:
        lock = (folder / "up.lock").open("a+")
    with lock:
        lock.seek(0)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ImproperlyConfigured(
                f"The data folder {folder} is in use by another `stepwell up` (process {lock.read()}). "
                "Stop that one, or set STEPWELL_DATA_DIR to another folder."
            ) from None
        lock.truncate(0)
        lock.write(str(os.getpid()))
        lock.flush()
        yield folder


@contextlib.contextmanager
def _writing() -> Iterator[Path]:
    folder = path()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield folder
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot write to the data folder {folder}: {error.strerror}. Set STEPWELL_DATA_DIR to another folder."
        ) from None
