"""The workers' `Store`. A tool can open only the files that its run has."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO
from uuid import UUID

from workflows.db import database
from workflows.errors import Invalid, Refused, TooLarge
from workflows.files import admission, links, storage, uploads
from workflows.language.data import JsonObject
from workflows.language.problems import printable
from workflows.models import File
from workflows.tools import ToolError


class Stored:
    def open(self, tenant: str, run: str, file: JsonObject) -> IO[bytes]:
        """Gives a whole and checked copy, so that storage cannot fail in the middle of a request that sends it."""
        with database.borrowed():
            stored = _find(tenant, run, file)
        with ExitStack() as on_failure, _explained():
            copy, digest = on_failure.enter_context(TemporaryFile()), hashlib.sha256()
            for chunk in storage.read(stored):
                digest.update(chunk)
                copy.write(chunk)
            if digest.hexdigest() != stored.sha256:
                raise ToolError("file_unavailable", f"The stored bytes of `{stored}` are damaged. Restore the file.")
            copy.seek(0)
            on_failure.pop_all()
        return copy

    def make(self, tenant: str, run: str, name: str, chunks: Iterable[bytes], content_type: str | None) -> JsonObject:
        """The file joins the case only with a result that holds it, so a failed attempt adds nothing."""
        with _explained(), uploads.received(chunks) as content, database.borrowed():
            return uploads.store(tenant, admission.of_run(run), name, content, content_type).value


def _find(tenant: str, run: str, value: JsonObject) -> File:
    file = File.objects.of(tenant).filter(id=value["file"]).first()
    if not (file and (file.uploader == admission.of_run(run) or links.shared_with(tenant, UUID(run), [file.id]))):
        name = printable(str(value["name"]), 255)
        raise ToolError(
            "unknown_file", f"The run has no file `{name}`: nobody who may read it has given it to the run."
        )
    if changed := admission.differences(file, value):
        raise ToolError("altered_file", changed)
    return file


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (Invalid, TooLarge) as error:
        raise ToolError("tool_error", f"The file cannot be kept. {error}") from None
    except Refused as error:
        raise ToolError(error.code, error.message, transient=True) from None
