"""Paints marks on a finished diagram. Colours are attributes, so that the picture needs no style sheet."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal
from xml.etree.ElementTree import Element, SubElement

from workflows.language.problems import printable

SVG = "http://www.w3.org/2000/svg"
FONT = "Helvetica"
INK, FAINT, LINE = "#1f2937", "#6b7280", "#9ca3af"

_GOOD, _BUSY, _WAIT = ("#ccfbf1", "#0f766e"), ("#dbeafe", "#2563eb"), ("#fef3c7", "#d97706")
_BAD, _PLAIN = ("#fee2e2", "#dc2626"), ("#f3f4f6", FAINT)
_LOOKS = {  # fill and outline
    **dict.fromkeys(("completed", "taken", "added"), _GOOD),
    "running": _BUSY,
    **dict.fromkeys(("waiting", "changed"), _WAIT),
    **dict.fromkeys(("incident", "failed", "removed"), _BAD),
    "timed_out": ("#ffedd5", "#ea580c"),
    **dict.fromkeys(("skipped", "withdrawn"), _PLAIN),
    "heat-1": ("#fffbeb", "#d97706"),
    "heat-2": ("#fef3c7", "#d97706"),
    "heat-3": ("#fde68a", "#c2410c"),
    "heat-4": ("#fdba74", "#9a3412"),
}
_EMPHASES = {  # for those who cannot tell the colours apart
    "added": {"text-decoration": "underline"},
    "changed": {"font-style": "italic"},
    "removed": {"text-decoration": "line-through"},
}
_TONES = {"good": "#0f766e", "busy": "#1d4ed8", "wait": "#b45309", "bad": "#b91c1c", "plain": "#4b5563"}
_HEIGHT = 13  # of a badge, in points
_POINT = re.compile(r"(-?[\d.]+),(-?[\d.]+)")

Tone = Literal["good", "busy", "wait", "bad", "plain"]


@dataclass(frozen=True)
class Badge:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Mark:
    look: str | None = None  # becomes a class. Those in `_LOOKS` bring their colours.
    badges: Sequence[Badge] = ()  # on a step's top right corner, or beside an edge
    note: str = ""  # the tooltip
    caption: str = ""  # a last line of at most 20 characters, for the steps that are drawn as boxes
    width: float = 1.7  # of the outline or the arrow


@dataclass(frozen=True)
class Marks:
    """Marks for steps and edges. Those that the picture lacks are ignored, as after a migration."""

    steps: Mapping[str, Mark] = field(default_factory=dict)
    edges: Mapping[tuple[str, str], Mark] = field(default_factory=dict)  # by step and edge, like ("review", "next.0")


def texts(group: Element) -> list[Element]:
    return group.findall(f"{{{SVG}}}text")


def paint_step(group: Element, mark: Mark) -> None:
    _label(group, "node", mark)
    if mark.look in _LOOKS:
        fill, outline = _LOOKS[mark.look]
        for shape in _shapes(group):
            shape.attrib |= {"fill": fill, "stroke": outline, "stroke-width": f"{mark.width:g}"}
        texts(group)[0].attrib |= _EMPHASES.get(mark.look, {})
    if mark.badges:
        points = _points(_shapes(group)[0])
        _pin(group, mark.badges, max(x for x, _ in points) + 8, min(y for _, y in points))


def paint_edge(group: Element, mark: Mark) -> None:
    _label(group, "edge", mark)
    if mark.look in _LOOKS:
        colour = _LOOKS[mark.look][1]
        for shape in _shapes(group):
            line = shape.get("fill") == "none"
            width = mark.width if line else min(mark.width, 2.5)
            shape.attrib |= {"stroke": colour, "stroke-width": f"{width:g}", "fill": "none" if line else colour}
    if mark.badges and (shapes := _shapes(group)):
        x, y = _early_point(_points(shapes[0]))
        _pin(group, mark.badges, x - 3, y)  # to the left, because a label stands to the right


def _label(group: Element, kind: str, mark: Mark) -> None:
    if mark.look:
        group.set("class", f"{kind} {mark.look}")
    if mark.note and (title := group.find(f"{{{SVG}}}title")) is not None:
        title.text = _clean(mark.note)


def _shapes(group: Element) -> list[Element]:
    return [child for child in group if child.get("stroke")]


def _points(shape: Element) -> list[tuple[float, float]]:
    if shape.get("cx"):
        x, y, across, up = (float(shape.attrib[name]) for name in ("cx", "cy", "rx", "ry"))
        return [(x + across, y - up)]
    return [(float(x), float(y)) for x, y in _POINT.findall(shape.get("d") or shape.attrib["points"])]


def _early_point(points: list[tuple[float, float]]) -> tuple[float, float]:
    """The point a third of the way along an edge. In the middle, two opposite edges' badges would overlap."""
    curve, t = divmod((len(points) - 1) // 3 / 3, 1)
    weights = ((1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3)
    weighted = list(zip(weights, points[int(curve) * 3 :], strict=False))
    return sum(weight * x for weight, (x, _) in weighted), sum(weight * y for weight, (_, y) in weighted)


def _pin(group: Element, badges: Sequence[Badge], right: float, middle: float) -> None:
    for badge in reversed(badges):
        width = max(_HEIGHT, 5 * len(badge.text) + 7)
        pill = SubElement(group, f"{{{SVG}}}g", {"class": f"badge badge-{badge.tone}"})
        box = {"x": right - width, "y": middle - _HEIGHT / 2, "width": width, "height": _HEIGHT, "rx": _HEIGHT / 2}
        SubElement(pill, f"{{{SVG}}}rect", {name: f"{size:.1f}" for name, size in box.items()}, fill=_TONES[badge.tone])
        place = {"x": f"{right - width / 2:.1f}", "y": f"{middle + 3:.1f}", "text-anchor": "middle", "fill": "#ffffff"}
        font = {"font-family": f"{FONT},sans-serif", "font-size": "8.5", "font-weight": "bold"}
        SubElement(pill, f"{{{SVG}}}text", place | font).text = _clean(badge.text)
        right -= width + 2


def _clean(text: str) -> str:
    return re.sub("[\0-\x1f\ufffe\uffff]", " ", printable(text, 500))
