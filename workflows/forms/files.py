"""Files in a form. The page's script uploads each at once, so the form and its draft hold only the file's value."""

from contextlib import suppress
from dataclasses import dataclass

from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from workflows.language import data, files
from workflows.language.data import Json, JsonObject
from workflows.language.file_format import Limits, size_text
from workflows.language.problems import Invalid


@dataclass(frozen=True)
class Shown:
    """A file as `forms/file.html` draws it. Its address still checks whether the reader may have it."""

    value: JsonObject
    text: str = ""  # for its hidden input, in a form

    @property
    def size(self) -> str:
        return size_text(size) if type(size := self.value["size"]) is int and size >= 0 else ""

    @property
    def is_picture(self) -> bool:
        return self.value["content_type"] in files.PICTURES

    @property
    def is_pdf(self) -> bool:
        return bool(self.value["content_type"] == files.PDF)


def html(value: JsonObject, files_url: str | None = None) -> SafeString:
    """A link to the file, with its preview. `files_url` is where someone without an account finds their files."""
    return render_to_string("forms/file.html", {"file": Shown(value), "files_url": files_url})


def read(text: str) -> JsonObject:
    with suppress(Invalid):
        if files.is_file(value := data.parse(text)):
            return dict(value)
    raise ValueError(_("Choose the file again."))


def shown(typed: Json) -> list[Shown]:
    """The files that a control holds."""
    found = []
    for text in typed if isinstance(typed, list) else [typed]:
        with suppress(ValueError):
            found.append(Shown(read(text), text))
    return found


def in_words(limits: Limits) -> str:
    kinds = ", ".join(dict.fromkeys(map(_type_in_words, limits.accept)))
    size = _("Up to %(size)s.") % {"size": size_text(limits.max_size)} if limits.max_size else ""
    return " ".join(filter(None, (kinds and _("Allowed: %(kinds)s.") % {"kinds": kinds}, size)))


def _type_in_words(pattern: str) -> str:
    groups = {"image/*": _("pictures"), "video/*": _("videos"), "audio/*": _("recordings"), "text/*": _("text files")}
    return groups.get(pattern) or files.extension(pattern).removeprefix(".").upper() or pattern
