"""The bucket's part of a backup. Retention goes on deleting there, so a restore could not rely on what it holds."""

import logging
import zipfile
from itertools import chain

from django.db import connection

from workflows.errors import Refused
from workflows.files import bucket, storage
from workflows.models import File
from workflows.models.files import BUCKET

_FOLDER = "files/"

logger = logging.getLogger(__name__)


def add_to(archive: zipfile.ZipFile) -> None:
    """It follows the dump, so it misses only files that retention has deleted since."""
    if File._meta.db_table not in connection.introspection.table_names():  # a backup before an upgrade
        return
    for tenant, file_id in File.objects.filter(storage=BUCKET).values_list("tenant", "id").iterator():
        chunks = bucket.read(key := bucket.key(tenant, file_id), storage.CHUNK)
        try:
            first = next(chunks, b"")
        except bucket.Missing:
            logger.warning("The file %s is missing from the bucket, and so from the backup.", key)
            continue
        with archive.open(_FOLDER + key, "w", force_zip64=True) as member:
            member.writelines(chain([first], chunks))


def put_back(archive: zipfile.ZipFile) -> None:
    names = [name for name in archive.namelist() if name.startswith(_FOLDER)]
    if names and not bucket.is_set():
        raise Refused("failed", "This backup has files that belong in a bucket. Set STEPWELL_S3_BUCKET.")
    for name in names:
        with archive.open(name) as member:
            bucket.write(name.removeprefix(_FOLDER), member)
