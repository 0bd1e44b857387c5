from xml.etree import ElementTree

from workflows.language import diagram, layout
from workflows.language.diagram_overlay import Badge, Mark, Marks
from workflows.steps import parser


def test_a_graph_that_takes_too_long_to_lay_out_is_drawn_in_rows(monkeypatch):
    monkeypatch.setattr(layout, "_SECONDS", 0)
    steps = [{"id": f"s{n}", "kind": "assign", "next": [{"to": "s0", "when": "true"}, f"s{n + 1}"]} for n in range(99)]
    graph = parser.graph({"id": "tangle", "steps": [*steps, {"id": "s99", "kind": "end"}]})
    picture = ElementTree.fromstring(diagram.svg(graph, Marks(edges={("s1", "next.0"): Mark("taken")})))
    groups = {group.get("id"): group for group in picture.findall(".//{*}g")}
    heights = [float(groups[f"step-s{n}"].find("{*}text").get("y")) for n in range(100)]
    assert heights == sorted(set(heights))
    assert groups["edge-s1-next.0"].get("class") == "edge taken"


def test_marks_give_steps_and_edges_a_class_badges_a_caption_and_a_tooltip_all_as_text():
    steps = [{"id": "a", "kind": "decision", "next": "b"}, {"id": "b", "kind": "assign", "next": "c"}]
    graph = parser.graph({"id": "marked", "steps": [*steps, {"id": "c", "kind": "end"}]})
    mark = Mark("mine", [Badge("<b>\0"), Badge("2", "bad")], note="<i>", caption="<u>")
    marks = Marks(dict.fromkeys(("a", "b", "c", "gone"), mark), {("a", "next.0"): mark, ("gone", "next.0"): mark})
    groups = {group.get("id"): group for group in ElementTree.fromstring(diagram.svg(graph, marks)).findall(".//{*}g")}
    for name in ("step-a", "step-b", "step-c", "edge-a-next.0"):
        assert groups[name].get("class").endswith(" mine")
        assert groups[name].find("{*}title").text == "<i>"
        assert [text.text[:3] for text in groups[name].findall("{*}g/{*}text")] == ["2", "<b>"]
    assert [text.text for text in groups["step-b"].findall("{*}text")] == ["b", "assign", "<u>"]
