"""What a form shows of its conditional fields, given the answers so far."""

from dataclasses import dataclass

from msgspec import UNSET

from workflows.forms.fields import Field
from workflows.forms.typed import option_text
from workflows.language.data import Json, JsonObject
from workflows.language.schema_cases import Case


@dataclass(frozen=True)
class State:
    """How a field stands now."""

    off: bool = False  # it is not asked
    required: bool = False
    barred: frozenset[str] = frozenset()  # the options that do not go with the other answers
    computed: Json = UNSET


def states(group: Field, known: JsonObject) -> dict[str, State]:
    """The state of each of a group's fields that can change, by its key."""
    live = [child for child in group.children if child.is_live]
    if not live:
        return {}
    awaited = {child.key for child in group.children if child.key not in known and _is_required(child, known)}
    return {child.key: _state(child, known, awaited) for child in live}


def is_forbidden(field: Field, known: JsonObject) -> bool:
    return any(_holds(case, known) for case in field.unless)


def _is_required(field: Field, known: JsonObject) -> bool:
    return field.required or any(_holds(case, known) for case in field.required_if)


def _holds(case: Case, known: JsonObject) -> bool:
    return all(each.holds(known) for each in case)


def _state(field: Field, known: JsonObject, awaited: set[str]) -> State:
    def applies(case: Case) -> bool:
        """A test of a required answer holds while that is missing, yet decides nothing. No field hides itself."""
        return all(field.key in each.asks or (each.holds(known) and awaited.isdisjoint(each.asks)) for each in case)

    offered = [options for case, options in field.offers if applies(case)]
    combine = frozenset.union if field.cases else frozenset.intersection
    every = frozenset(option_text(value) for value, _label in field.options)
    return State(
        off=(bool(field.cases) and not any(map(applies, field.cases))) or is_forbidden(field, known),
        required=field.required or any(map(applies, field.required_if)),
        barred=every - combine(*(frozenset(map(option_text, each)) for each in offered)) if offered else frozenset(),
        computed=known.get(field.key, UNSET) if field.kind == "computed" else UNSET,
    )
