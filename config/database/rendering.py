"""Makes the first `migrate` several times as quick.

After each operation, Django builds the classes of all related models again, and the tenant relates them all.
An addition changes no other model's SQL. So only its own is built, and the rest are marked as out of date, for which
Django has a flag: an operation that needs them, such as `RunPython`, then builds them all.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.db.migrations.state import ProjectState

_ADDITIONS = ("add_model", "add_field", "add_index", "add_constraint")


@contextmanager
def sparing() -> Iterator[None]:
    """Django's command makes its own `ProjectState`, so a subclass would not be used."""
    originals = {name: getattr(ProjectState, name) for name in _ADDITIONS}
    for name, original in originals.items():
        setattr(ProjectState, name, _alone(original))
    try:
        yield
    finally:
        for name, original in originals.items():
            setattr(ProjectState, name, original)


def _alone(addition: Callable[..., None]) -> Callable[..., None]:
    def add(state: ProjectState, *args: Any, **kwargs: Any) -> None:
        vars(state)["reload_model"] = partial(_reload, state)
        try:
            addition(state, *args, **kwargs)
        finally:
            del vars(state)["reload_model"]

    return add


def _reload(state: Any, app_label: str, model_name: str, delay: bool = False) -> None:
    if any(field.many_to_many for field in state.models[app_label, model_name].fields.values()):
        ProjectState.reload_model(state, app_label, model_name, delay)  # it has a table of links, built along with it
    elif "apps" in vars(state):
        state.is_delayed = True
        state._reload({(app_label, model_name)})
