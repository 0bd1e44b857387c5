"""Where a file's bytes are: in the database, which every node reaches and every backup holds, or in an S3 bucket."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import IO
from uuid import UUID

from django.conf import settings
from django.core import files
from django.core.files.storage import storages
from django.db import transaction

from workflows import bus
from workflows.db import database
from workflows.errors import Refused
from workflows.models import File, FileChunk
from workflows.models.files import BUCKET, DATABASE

CHUNK = 256 << 10  # stored files depend on it
WAKEUP = "drop_file"

_WRITE = """
    INSERT INTO workflows_filechunk (tenant_id, file_id, number, content)
    VALUES (%(tenant)s, %(file)s, %(number)s, %(content)s)
"""


def write(file: File, content: IO[bytes]) -> None:
    """Saves a new file's row and its bytes."""
    if BUCKET in settings.STORAGES:
        file.storage = BUCKET
        file.save(force_insert=True)  # first, so that clean-up finds what a crash leaves in the bucket
        storages[BUCKET].save(key(file.tenant_id, file.id), files.File(content))
        return
    with transaction.atomic():
        file.storage = DATABASE
        file.save(force_insert=True)
        for number, chunk in enumerate(iter(partial(content.read, CHUNK), b"")):
            database.execute(_WRITE, {"tenant": file.tenant_id, "file": file.id, "number": number, "content": chunk})


def read(file: File) -> Iterator[bytes]:
    """Yields a file's bytes in chunks. It holds no database connection between them."""
    if file.storage == BUCKET:
        with storages[BUCKET].open(key(file.tenant_id, file.id)) as stored:
            yield from stored.chunks(CHUNK)
        return
    chunks = FileChunk.objects.of(file.tenant_id).filter(file=file.id).values_list("content", flat=True)
    for number, _ in enumerate(range(0, file.size, CHUNK)):
        with database.borrowed():
            chunk = chunks.filter(number=number).first()
        if chunk is None:
            raise Refused("file_unavailable", f"The file `{file.name}` was deleted while it was being read.")
        yield bytes(chunk)


def delete(tenant: str, gone: Collection[File]) -> None:
    """Deletes files in the caller's transaction. The bucket follows once that has committed."""
    for file in gone:
        if file.storage == BUCKET:
            bus.schedule(bus.Wakeup(kind=WAKEUP, tenant_id=tenant, queue=bus.CALLS, subject=file.id))
    File.objects.of(tenant).filter(id__in=[file.id for file in gone]).delete()


def drop_from_bucket(claim: bus.Claim) -> None:
    """Deletes an object from the bucket, unless its file exists."""
    if not File.objects.of(claim.tenant_id).filter(id=claim.about).exists():
        storages[BUCKET].delete(key(claim.tenant_id, claim.about))
    bus.finish(claim)


def key(tenant: str, file: UUID) -> str:
    return f"{tenant}/{file}"
