"""The S3 bucket. Its libraries are large and optional, so they are imported when it is first used."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO
from uuid import UUID

from django.conf import settings
from django.core.files import File
from django.core.files.storage import Storage

from workflows.errors import Unavailable

_IN_MEMORY = 1 << 18  # of a download. The rest goes to a temporary file.

logger = logging.getLogger(__name__)


class Missing(Unavailable):
    pass


def is_set() -> bool:
    return bool(settings.STEPWELL_S3_BUCKET)


def key(tenant: str, file: UUID) -> str:
    return f"{tenant}/{file}"


def write(name: str, content: IO[bytes]) -> None:
    with _reached() as storage:
        storage.save(name, File(content))


def read(name: str, size: int) -> Iterator[bytes]:
    with _reached() as storage, storage.open(name) as stored:
        yield from stored.chunks(size)


def delete(name: str) -> None:
    with _reached() as storage:
        storage.delete(name)


@contextmanager
def _reached() -> Iterator[Storage]:
    if not is_set():
        raise Unavailable("file_unavailable", "The file is in a bucket, and STEPWELL_S3_BUCKET is not set.")
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield _storage(settings.STEPWELL_S3_BUCKET)
    except FileNotFoundError:
        raise Missing("file_unavailable", "The file is missing from the bucket.") from None
    except (Boto3Error, BotoCoreError, ClientError) as error:
        logger.error("The bucket %s cannot be used: %s", settings.STEPWELL_S3_BUCKET, error)
        raise Unavailable("file_unavailable", "The bucket for files cannot be used. The log says why.") from None


@cache
def _storage(address: str) -> Storage:
    """The endpoint, the region and the credentials come from AWS's own variables and files."""
    from boto3.s3.transfer import TransferConfig
    from botocore.config import Config
    from storages.backends.s3 import S3Storage

    name, _, folder = address.partition("/")
    storage: Storage = S3Storage(
        bucket_name=name,
        location=folder,
        max_memory_size=_IN_MEMORY,
        transfer_config=TransferConfig(use_threads=False),  # each thread would hold a part of 8 MB
        client_config=Config(connect_timeout=5, read_timeout=20, retries={"mode": "standard"}),
    )
    return storage
