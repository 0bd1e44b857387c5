"""All kinds of bulk action, by their target and name."""

from workflows.bulk import migration, repairs
from workflows.bulk.kinds import Kind
from workflows.errors import invalid

_KINDS = (*repairs.KINDS, migration.KIND)
_BY_TARGET = {each.target: {kind.name: kind for kind in _KINDS if kind.target == each.target} for each in _KINDS}


def of(target: str) -> dict[str, Kind]:
    return _BY_TARGET.get(target, {})


def find(target: str, name: str) -> Kind:
    if name not in of(target):
        raise invalid("action", f"The actions on {target} are: {', '.join(of(target))}.")
    return of(target)[name]
