"""Which edges the tests took."""

from collections.abc import Iterable

from workflows.language.release import Graph, graph_hash


class Coverage:
    """Gathers the edges that runs take. Several sandboxes can share one."""

    def __init__(self) -> None:
        self._hashes: dict[Graph, str] = {}
        self._untaken: dict[tuple[str, str, str], str] = {}  # by graph hash, step and edge

    def untaken(self) -> list[str]:
        """The edges that no run took, in the order written, like `claim: review -> pay (next[0])`."""
        return list(self._untaken.values())

    def _watch(self, graph: Graph) -> None:
        digest = graph_hash(graph.document)
        if digest not in self._hashes.values():
            for step in graph.steps.values():
                for field, order, edge in step.edges():
                    label = f"{graph.definition.id}: {step.id} -> {edge.to} ({field}[{order}])"
                    self._untaken[digest, step.id, f"{field}.{order}"] = label
        self._hashes[graph] = digest

    def _take(self, graph: Graph, step: str, edges: Iterable[str]) -> None:
        for edge in edges:
            self._untaken.pop((self._hashes.get(graph, ""), step, edge), None)
