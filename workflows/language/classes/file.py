"""A file in users' pydantic models."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from workflows.language.data import JsonObject


class File(BaseModel):
    """A file, as run data describes it. In a schema it becomes `format: file`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    file: str
    name: str
    size: int
    content_type: str
    sha256: str

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> JsonObject:
        return {"type": "object", "format": "file"}
