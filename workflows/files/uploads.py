"""Storing a new file."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from tempfile import SpooledTemporaryFile
from typing import IO
from uuid import UUID

from workflows.db import database
from workflows.errors import TooLarge, invalid
from workflows.files import storage
from workflows.language import data, files, limits
from workflows.language.data import Json
from workflows.language.limits import Limit
from workflows.models import File
from workflows.tools.files import Readable, chunks

UNUSED_LASTS = timedelta(days=7)
# In `request.META` when the server asks, before it receives a large body, whether the sender may upload. 202 is yes.
ASKING = "stepwell.asking"


@dataclass(frozen=True)
class Content:
    """Bytes that have all arrived, in a temporary file."""

    file: IO[bytes]
    size: int
    sha256: str


def upload(tenant: str, uploader: str, name: str, stream: Readable, limit: Limit = limits.FILE_BYTES) -> File:
    """Stores what a person sent. Only `uploader` can read it until it is linked. Raises `Invalid` or `TooLarge`."""
    with received(chunks(stream), limit) as content:
        require_some(content)
        return store(tenant, uploader, name, content, None)


@contextmanager
def received(source: Iterable[bytes], limit: Limit = limits.FILE_BYTES) -> Iterator[Content]:
    """Reads a source to its end before anything is stored, so that a slow one keeps no transaction open."""
    with SpooledTemporaryFile(storage.CHUNK) as file:
        size, digest = 0, hashlib.sha256()
        for chunk in source:
            if (size := size + len(chunk)) > limit.value:
                raise TooLarge("The file", limit)
            digest.update(chunk)
            file.write(chunk)
        file.seek(0)
        yield Content(file, size, digest.hexdigest())


def require_some(content: Content) -> None:
    if not content.size:
        raise invalid("file", "The file is empty.")


def store(tenant: str, uploader: str, name: str, content: Content, content_type: str | None) -> File:
    name = files.clean_name(name)
    with database.borrowed():  # and not held while a bucket takes the bytes
        now = database.now()
    file = File(
        tenant_id=tenant,
        name=name,
        size=content.size,
        content_type=files.media_type(content_type, name),
        sha256=content.sha256,
        uploader=uploader,
        check_at=now + UNUSED_LASTS,
    )
    storage.write(file, content.file)
    return file


def keep_for(tenant: str, run: UUID, uploader: str, draft: Json) -> None:
    """Keeps the uploads that a draft names while its run is open. A draft holds their values as text."""
    if named := set(files.ID.findall(data.encode(draft).decode())):
        File.objects.of(tenant).filter(id__in=named, uploader=uploader, kept_for=None).update(kept_for=run)
