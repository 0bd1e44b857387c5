"""A workflow as a picture. It is laid out once, and a run is then painted onto the finished SVG."""

import re
import textwrap
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from xml.etree import ElementTree

import graphviz

from workflows.language import layout
from workflows.language.model import Call, Edge, Repeatable, StartsRun, Step
from workflows.language.release import Graph

_SVG = "http://www.w3.org/2000/svg"
_FONT = "Helvetica"
_INK, _FAINT, _LINE, _TAKEN = "#1f2937", "#6b7280", "#9ca3af", "#0f766e"
_COLOURS = {  # by a step's status, or its change: fill and outline
    "completed": ("#ccfbf1", _TAKEN),
    "running": ("#dbeafe", "#2563eb"),
    "waiting": ("#fef3c7", "#d97706"),
    "incident": ("#fee2e2", "#dc2626"),
    "failed": ("#fee2e2", "#dc2626"),
    "timed_out": ("#ffedd5", "#ea580c"),
    "skipped": ("#f3f4f6", _FAINT),
    "withdrawn": ("#f3f4f6", _FAINT),
    "added": ("#ccfbf1", _TAKEN),
    "changed": ("#fef3c7", "#d97706"),
    "removed": ("#fee2e2", "#dc2626"),
}
_EMPHASES = {  # for those who cannot tell the colours apart
    "added": {"text-decoration": "underline"},
    "changed": {"font-style": "italic"},
    "removed": {"text-decoration": "line-through"},
}
_SHAPES = {"decision": "hexagon", "fork": "trapezium", "join": "invtrapezium", "end": "ellipse", "fail": "ellipse"}
_LARGE = 150  # edges, past which a careful layout takes seconds
_Arrow = tuple[str, str, Edge]  # its step, its field, and the edge

ElementTree.register_namespace("", _SVG)


@dataclass(frozen=True)
class Trace:
    """What a run did."""

    statuses: Mapping[str, str] = field(default_factory=dict)  # by step, of its latest step run
    entries: Mapping[str, int] = field(default_factory=dict)
    edges: Collection[tuple[str, str]] = ()  # like ("review", "next.0")


def dot(graph: Graph) -> str:
    return _source(graph.steps.values(), _edges(graph))


def _edges(graph: Graph, prefix: str = "edge") -> dict[str, _Arrow]:
    """By their id in the picture."""
    return {
        f"{prefix}-{step.id}-{name}.{order}": (step.id, name, edge)
        for step in graph.steps.values()
        for name, order, edge in step.edges()
    }


def _source(steps: Iterable[Step], edges: Mapping[str, _Arrow]) -> str:
    picture = graphviz.Digraph(
        "workflow",
        graph_attr={"bgcolor": "transparent", "pad": "0.2", "nodesep": "0.45", "ranksep": "0.35"},
        node_attr={"fontname": _FONT, "fontsize": "12", "fontcolor": _INK, "color": _LINE, "fillcolor": "#ffffff"},
        edge_attr={"fontname": _FONT, "fontsize": "10", "fontcolor": _FAINT, "color": _LINE, "arrowsize": "0.7"},
    )
    if len(edges) > _LARGE:
        picture.attr(nslimit="0.5", nslimit1="0.5", mclimit="0.1", splines="line")
    for step in steps:
        shape = _SHAPES.get(step.kind, "box")
        style, margin = ("filled,rounded", "0.14,0.08") if shape == "box" else ("filled", "0.04,0.03")
        picture.node(step.id, _step_label(step), id=f"step-{step.id}", shape=shape, style=style, margin=margin)
        if step.compensation:
            picture.edge(step.id, step.compensation, " undo", style="dotted", arrowhead="none")
    for key, (source, name, edge) in edges.items():
        style = "dashed" if name != "next" or edge.interrupt or edge.background else "solid"
        label = {"xlabel" if len(edges) > _LARGE else "label": _edge_label(name, edge)}
        picture.edge(source, edge.to, id=key, style=style, **label)
    return str(picture.source)


def _step_label(step: Step) -> str:
    lines = _lines(step.name or step.id, 30)
    if step.kind not in _SHAPES:
        what = step.tool if isinstance(step, Call) else step.workflow if isinstance(step, StartsRun) else step.kind
        lines += _lines(what + (", for each" if isinstance(step, Repeatable) and step.each else ""), 200)
    return _label(lines)


def _edge_label(name: str, edge: Edge) -> str:
    marks = [name.replace("_", " ") if name != "next" else None, edge.outcome, edge.when]
    marks += ["interrupt" if edge.interrupt else None, "watcher" if edge.background else None]
    text = ", ".join(mark for mark in marks if mark)
    return _label([f" {line} " for line in _lines(text, 30)]) if text else ""


def _lines(text: str, width: int) -> list[str]:
    text = re.sub("[\0-\x1f\x7f-\x9f\ufffe\uffff]", " ", text[:1000])
    if len(text) <= width * 2:
        return [text.strip() or "…"]
    words = re.sub(rf"(\S{{{width * 2}}})", r"\1 ", text)
    return textwrap.wrap(words, width, max_lines=4, placeholder="…", break_long_words=False) or ["…"]


def _label(lines: list[str]) -> str:
    """Users' text stays text: Graphviz would read entities, `<tags>` and escapes such as `\\N` in it."""
    label: str = graphviz.nohtml("\\n".join(graphviz.escape(line.replace("&", "&amp;")) for line in lines))
    return label


def svg(graph: Graph, trace: Trace | None = None) -> str:
    root, groups = _draw(graph.steps.values(), _edges(graph), f"Diagram of {graph.definition.id}")
    if trace:
        for step, status in trace.statuses.items():
            _paint_step(groups[f"step-{step}"], status, trace.entries.get(step, 1))
        for step, edge in trace.edges:
            _paint_edge(groups[f"edge-{step}-{edge}"], "taken", _TAKEN)
    return ElementTree.tostring(root, encoding="unicode")


def diff_svg(old: Graph, new: Graph, changes: Mapping[str, str]) -> str:
    """Both versions in one picture. `changes` says of a step that it was `added`, `removed` or `changed`."""
    before, after = _edges(old, "removed"), _edges(new)
    removed, added = _only_in(before, after), _only_in(after, before)
    steps = [*new.steps.values(), *(step for step in old.steps.values() if step.id not in new.steps)]
    root, groups = _draw(steps, after | removed, f"Changes to {new.definition.id}")
    for step, change in changes.items():
        _paint_step(groups[f"step-{step}"], change, 1)
        _texts(groups[f"step-{step}"])[0].attrib |= _EMPHASES[change]
    for change, edges in (("removed", removed), ("added", added)):
        for key in edges:
            _paint_edge(groups[key], change, _COLOURS[change][1])
    return ElementTree.tostring(root, encoding="unicode")


def _only_in(these: Mapping[str, _Arrow], others: Mapping[str, _Arrow]) -> dict[str, _Arrow]:
    def looks(source: str, name: str, edge: Edge) -> tuple[str, ...]:
        return source, edge.to, _edge_label(name, edge)

    known = {looks(*arrow) for arrow in others.values()}
    return {key: arrow for key, arrow in these.items() if looks(*arrow) not in known}


def _draw(
    steps: Collection[Step], edges: Mapping[str, _Arrow], label: str
) -> tuple[ElementTree.Element, dict[str | None, ElementTree.Element]]:
    """The picture, and its steps and edges by their id."""
    root = ElementTree.fromstring(layout.to_svg(_source(steps, edges)))
    groups = {group.get("id"): group for group in root.iter(f"{{{_SVG}}}g")}
    root.attrib |= {"role": "img", "aria-label": label}
    for described in (step for step in steps if step.kind not in _SHAPES):
        _texts(groups[f"step-{described.id}"])[-1].attrib |= {"font-size": "9.5", "fill": _FAINT}
    return root, groups


def _texts(group: ElementTree.Element) -> list[ElementTree.Element]:
    return group.findall(f"{{{_SVG}}}text")


def _shapes(group: ElementTree.Element) -> list[ElementTree.Element]:
    return [child for child in group if child.get("stroke")]


def _paint_step(group: ElementTree.Element, status: str, entries: int) -> None:
    fill, outline = _COLOURS[status]
    group.set("class", f"node {status}")
    for shape in _shapes(group):
        shape.attrib |= {"fill": fill, "stroke": outline, "stroke-width": "1.6"}
    if entries > 1:
        count = ElementTree.SubElement(_texts(group)[0], f"{{{_SVG}}}tspan")
        count.text, count.attrib = (
            f" \N{MULTIPLICATION SIGN}{entries}",
            {"font-size": "9", "font-weight": "bold"},
        )


def _paint_edge(group: ElementTree.Element, mark: str, colour: str) -> None:
    group.set("class", f"edge {mark}")
    for shape in _shapes(group):
        shape.attrib |= {
            "stroke": colour,
            "stroke-width": "1.8",
            "fill": "none" if shape.get("fill") == "none" else colour,
        }
