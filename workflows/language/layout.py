"""DOT to SVG. Graphviz holds the interpreter's lock, and a tangled graph can take it hours, so it gets a process of its
own and a few seconds. After that, the steps are set out in plain rows instead."""

import subprocess
import sys
from collections import Counter, deque
from functools import lru_cache
from typing import Any

_SECONDS = 5
_COLUMN, _ROW = 220, 90  # points


@lru_cache(maxsize=128)
def to_svg(source: str) -> bytes:
    command = [sys.executable, "-P", __file__]
    try:
        return subprocess.run(command, input=source.encode(), capture_output=True, check=True, timeout=_SECONDS).stdout
    except (subprocess.TimeoutExpired, subprocess.CalledProcessError):
        return subprocess.run([*command, "rows"], input=source.encode(), capture_output=True, check=True).stdout


def _place_in_rows(graph: Any) -> None:
    """Places each step in the row of its distance from the first step."""
    rows: dict[str, int] = {}
    filled: Counter[int] = Counter()
    for start in graph.nodes():
        ahead = deque([(start, 0)])
        while ahead:
            node, row = ahead.popleft()
            if node not in rows:
                rows[node], node.attr["pos"] = row, f"{filled[row] * _COLUMN},{-row * _ROW}"
                filled[row] += 1
                ahead += [(following, row + 1) for following in graph.successors(node)]
    graph.graph_attr.update(splines="line")
    for edge in graph.edges():
        edge.attr["xlabel"] = ""  # placing labels is slow too


if __name__ == "__main__":
    import pygraphviz

    picture = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
    if in_rows := sys.argv[1:] == ["rows"]:
        _place_in_rows(picture)
    sys.stdout.buffer.write(picture.draw(format="svg", prog="nop" if in_rows else "dot"))
