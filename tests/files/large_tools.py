"""A tool for real workers."""

from pydantic import BaseModel

from workflows.sdk import File, tool


class Copy(BaseModel):
    scan: File


@tool("files.copy")
def copy(input: Copy, context):
    with context.open_file(input.scan) as scan:
        return context.make_file("copy.bin", scan)
