"""Files as values. Run data holds an object that describes a file, and the bytes are stored elsewhere."""

import mimetypes
import re
import unicodedata
from collections.abc import Iterator

from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Path, Problem

KEYS = ("file", "name", "size", "content_type", "sha256")
UNKNOWN_TYPE = "application/octet-stream"
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/avif")  # not SVG, which can hold script
PDF = "application/pdf"
LONGEST_NAME = 255
ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_KEY_SET = frozenset(KEYS)
_MEDIA_TYPE = re.compile(r"[a-z0-9][\w!#$&^.+-]{0,126}/[a-z0-9][\w!#$&^.+-]{0,126}", re.ASCII)
_SAYS_NOTHING = (UNKNOWN_TYPE, "binary/octet-stream", "application/x-www-form-urlencoded")  # the last is curl's default
_INVISIBLE = ("Cc", "Cf", "Cs", "Zl", "Zp")  # Unicode's categories
# What offices send, and Python knows only where the system has a table of types.
_BY_EXTENSION = {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
    ".msg": "application/vnd.ms-outlook",
    ".jfif": "image/jpeg",
    ".webp": "image/webp",
}


def is_file(value: Json) -> bool:
    """Whether a value claims to be a file. Only the store can tell whether it is one."""
    return (
        isinstance(value, dict)
        and value.keys() == _KEY_SET
        and isinstance(value["file"], str)
        and bool(ID.fullmatch(value["file"]))
    )


def within(value: Json, path: Path = ()) -> Iterator[tuple[Path, JsonObject]]:
    """Yields the files at any depth of a value, with their paths."""
    if is_file(value):
        yield path, value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from within(item, (*path, key))


def may_hold_any(encoded: bytes) -> bool:
    """A quick test of encoded JSON, which spares most data the walk of `within`."""
    return b'"sha256"' in encoded


def clean_name(name: str) -> str:
    """A file's name without folders, and without the invisible characters that could disguise it."""
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    name = "".join(each for each in last if unicodedata.category(each) not in _INVISIBLE).strip()
    if not 0 < len(name) <= LONGEST_NAME:
        raise Invalid(Problem("invalid", f"A file's name has 1 to {LONGEST_NAME} characters.", ("name",)))
    return name


def media_type(declared: str | None, name: str) -> str:
    """The declared type without its parameters, or else the one that the name's extension stands for."""
    kind = (declared or "").partition(";")[0].strip().lower()
    if _MEDIA_TYPE.fullmatch(kind) and kind not in _SAYS_NOTHING:
        return kind
    guessed, compression = mimetypes.guess_type(f"/{name}")  # with the slash, no name is read as a `data:` URL
    return _BY_EXTENSION.get(name[name.rfind(".") :].lower()) or (not compression and guessed) or UNKNOWN_TYPE


def extension(content_type: str) -> str:
    """With its dot. It is empty for an unknown type."""
    own = (each for each, kind in _BY_EXTENSION.items() if kind == content_type)
    return mimetypes.guess_extension(content_type) or next(own, "")
