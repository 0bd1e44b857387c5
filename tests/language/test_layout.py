from xml.etree import ElementTree

from workflows.language import diagram, layout
from workflows.language.release import Graph


def test_a_graph_that_takes_too_long_to_lay_out_is_drawn_in_rows(monkeypatch):
    monkeypatch.setattr(layout, "_SECONDS", 0)
    steps = [{"id": f"s{n}", "kind": "assign", "next": [{"to": "s0", "when": "true"}, f"s{n + 1}"]} for n in range(99)]
    graph = Graph({"id": "tangle", "steps": [*steps, {"id": "s99", "kind": "end"}]})
    picture = ElementTree.fromstring(diagram.svg(graph, diagram.Trace({"s1": "completed"}, {}, [("s1", "next.0")])))
    groups = {group.get("id"): group for group in picture.findall(".//{*}g")}
    heights = [float(groups[f"step-s{n}"].find("{*}text").get("y")) for n in range(100)]
    assert heights == sorted(set(heights))
    assert groups["edge-s1-next.0"].get("class") == "edge taken"
