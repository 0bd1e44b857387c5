"""Finding the workflow classes in modules."""

from collections.abc import Iterable
from types import ModuleType

from workflows.language.classes.workflow import WorkflowBase, file_of
from workflows.language.problems import Invalid, Problem


def discover(modules: Iterable[ModuleType]) -> list[type[WorkflowBase]]:
    """The workflows that these modules define or import, each once. Raises `Invalid` if two share an id."""
    values = (value for module in modules for value in vars(module).values())
    # Not `isinstance`, which would wake a lazy proxy such as Django's settings.
    classes = (value for value in values if issubclass(type(value), type) and issubclass(value, WorkflowBase))
    found = list(dict.fromkeys(cls for cls in classes if _is_concrete(cls)))
    by_id: dict[str, type[WorkflowBase]] = {}
    for cls in found:
        if isinstance(name := getattr(cls, "id", None), str) and (first := by_id.setdefault(name, cls)) is not cls:
            message = f"Two classes have the workflow id `{name}`: {_named(first)} and {_named(cls)}. Change one."
            raise Invalid(Problem("duplicate_workflow", message))
    return found


def _is_concrete(cls: type[WorkflowBase]) -> bool:
    """Whether the class is a workflow, not a base. One with steps and no subclass counts even without an id."""
    return hasattr(cls, "id") or (hasattr(cls, "steps") and not cls.__subclasses__())


def _named(cls: type[WorkflowBase]) -> str:
    return f"`{cls.__qualname__}` in {file_of(cls)}"
