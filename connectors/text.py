"""The text in what a service sends."""

import re

from w3lib.encoding import html_to_unicode

from workflows.language.problems import Invalid, Problem, printable

_NEVER_TEXT = re.compile(r"(image|audio|video|font)/(?!.*\+xml$).*|application/(pdf|zip|gzip|vnd\.openxmlformats-.*)")


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_json(content_type: str) -> bool:
    return media_type(content_type).endswith(("/json", "+json"))


def is_declared_text(content_type: str) -> bool:
    kind = media_type(content_type)
    return kind.startswith("text/") or kind.endswith(("/xml", "+xml")) or is_json(kind)


def decode(content: bytes, content_type: str) -> str:
    """Decodes as the byte order mark, the charset or the XML declaration says, and otherwise as UTF-8."""
    if content and _NEVER_TEXT.fullmatch(kind := media_type(content_type)):
        raise Invalid(Problem("malformed", f"It is `{printable(kind, 100)}`, which is not text."))
    if not content.lstrip().startswith(b"<"):
        content_type += "; charset=utf-8"  # markup inside a JSON string or a CSV cell says nothing about the whole
    try:
        encoding, text = html_to_unicode(content_type, content)
        content.decode(encoding)  # the library replaces the bytes that do not fit
    except (LookupError, UnicodeError):
        raise Invalid(Problem("malformed", "It is not text in its declared encoding, by default UTF-8.")) from None
    return text


def quoted(content: bytes | None, content_type: str) -> str:
    """Content for an error or a receipt. If it is not text, its bytes are spelled out, like `\\xff`."""
    try:
        return decode(content or b"", content_type)
    except Invalid:
        return (content or b"").decode(errors="backslashreplace")
