"""The tool `document.render`. Its libraries are large, so they are imported when it is first used."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from workflows import tools
from workflows.language import files, values
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Invalid, Problem


class Letter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    template: str
    data: dict[str, Any] = {}
    name: str = "letter.pdf"
    paper: Literal["A4", "letter"] = "A4"


def render(letter: Letter, context: tools.Context) -> JsonObject:
    from workflows.documents import pdf, template

    try:
        name = files.clean_name(letter.name if letter.name.lower().endswith(".pdf") else f"{letter.name}.pdf")
        content = pdf.typeset(template.fill(letter.template, letter.data), name[:-4], letter.paper)
    except Invalid as error:
        raise tools.PermanentError("tool_error", f"The letter cannot be made. {error}") from None
    return context.make_file(name, content, "application/pdf")


def _misfits(input: Json, connection: str | None) -> Iterator[Problem]:
    yield from tools.annotation_misfits(render, input, connection)
    if isinstance(input, dict) and isinstance(text := input.get("template"), str) and not values.is_template(text):
        from workflows.documents import template

        try:
            template.parse(text)
        except Invalid as error:
            yield from error.problems


def register() -> None:
    """It runs in a process of its own, as users' tools do, so a costly template is stopped at its timeout."""
    tool = tools.Tool(tools.with_checked_input(render), "read", from_user=True, misfits=_misfits)
    tools.register("document.render", tool)
