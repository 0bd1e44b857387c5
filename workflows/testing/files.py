"""Files in memory."""

import hashlib
import io
from collections.abc import Iterable
from typing import IO
from uuid import UUID

from workflows.language import files
from workflows.language.data import JsonObject
from workflows.tools import ToolError


class Files:
    def __init__(self) -> None:
        self._stored: dict[str, tuple[JsonObject, bytes]] = {}

    def open(self, tenant: str, run: str, file: JsonObject) -> IO[bytes]:
        described, content = self._stored.get(file["file"], (None, b""))
        if described is None:
            raise ToolError("unknown_file", f"There is no file `{file['name']}`. Make it with `Sandbox.upload`.")
        if described != file:
            raise ToolError("altered_file", "The stored file is described otherwise. Pass a file on unchanged.")
        return io.BytesIO(content)

    def make(self, tenant: str, run: str, name: str, chunks: Iterable[bytes], content_type: str | None) -> JsonObject:
        name, content, new_id = files.clean_name(name), b"".join(chunks), str(UUID(int=len(self._stored) + 1))
        described = {"file": new_id, "name": name, "size": len(content)}
        described |= {
            "content_type": files.media_type(content_type, name),
            "sha256": hashlib.sha256(content).hexdigest(),
        }
        self._stored[new_id] = described, content
        return dict(described)
