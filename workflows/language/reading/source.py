"""A definition's data with the place of each part, and the builder that both readers feed."""

from dataclasses import dataclass, field, replace

from workflows.language import data, limits
from workflows.language.data import Json
from workflows.language.problems import Invalid, Path, Problem, printable

Place = tuple[int, int]  # line and column, from 1


@dataclass
class Source:
    data: Json = None
    problems: list[Problem] = field(default_factory=list)
    places: dict[Path, Place] = field(default_factory=dict)
    key_places: dict[Path, Place] = field(default_factory=dict)

    def locate(self, problem: Problem, *, at_key: bool = False) -> Problem:
        """The problem with the place of its path, or of the nearest part above it that was written."""
        if problem.line is not None:
            return problem
        path: Path = ()
        for part in problem.path:
            if (*path, part) in self.places:
                path = (*path, part)
            elif part != 0:  # a single edge may be written without its list
                break
        line, column = (at_key and self.key_places.get(path)) or self.places.get(path, (1, 1))
        return replace(problem, line=line, column=column)


@dataclass
class _Open:
    container: Json
    path: Path
    key: str | None = None


class Builder:
    def __init__(self) -> None:
        self.source = Source()
        self._open: list[_Open] = []

    @property
    def expects_key(self) -> bool:
        return bool(self._open) and isinstance(self._open[-1].container, dict) and self._open[-1].key is None

    @property
    def path(self) -> Path:
        """The path of the next value."""
        if not self._open:
            return ()
        top = self._open[-1]
        if isinstance(top.container, list):
            return (*top.path, len(top.container))
        return top.path if top.key is None else (*top.path, top.key)

    def complain(self, message: str, place: Place) -> None:
        self.source.problems.append(Problem("syntax", message, self.path, *place))

    def refuse(self, message: str, place: Place) -> Invalid:
        self.complain(message, place)
        return Invalid(*self.source.problems)

    def key(self, name: str, place: Place) -> None:
        self._open[-1].key = name = self._storable(name, place)
        if earlier := self.source.key_places.get(self.path) if name in self._open[-1].container else None:
            self.complain(f"The key `{printable(name, 80)}` is already on line {earlier[0]}. Keep only one.", place)
        self.source.key_places[self.path] = place

    def scalar(self, value: Json, place: Place) -> None:
        self._add(self._storable(value, place), place)

    def open(self, container: Json, place: Place) -> None:
        if len(self._open) >= limits.JSON_DEPTH.value:
            raise self.refuse(f"The definition is nested deeper than {limits.JSON_DEPTH}.", place)
        self._open.append(_Open(container, self._add(container, place)))

    def close(self) -> None:
        self._open.pop()

    def _storable(self, value: Json, place: Place) -> Json:
        if fault := data.scalar_fault(value):
            self.complain(fault, place)
            return printable(value) if isinstance(value, str) else 0
        return value

    def _add(self, value: Json, place: Place) -> Path:
        path = self.path
        self.source.places[path] = place
        if not self._open:
            self.source.data = value
        elif isinstance((top := self._open[-1]).container, list):
            top.container.append(value)
        else:
            top.container[top.key], top.key = value, None
        return path
