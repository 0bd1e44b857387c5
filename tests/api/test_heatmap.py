import pytest

from tests.support.bus import work
from workflows.models import Workflow
from workflows.queries import heatmap

CASE = """
id: case
steps:
  - {id: route, kind: decision, next: [{to: hear, when: input.slow}, check]}
  - {id: hear, kind: signal, signal: go, next: check}
  - {id: check, kind: assign, set: {share: "${ 1 / input.parts }"}}
"""


def figures(api, query=""):
    found = api.get(f"/workflows/case/heatmap{query}")
    edges = {(edge["step"], edge["to"]): edge["taken"] for edge in found["edges"]}
    return found, {step["step"]: step for step in found["steps"]}, edges


def test_a_heatmap_counts_waiting_runs_and_taken_edges_and_times_the_steps(api, clock):
    api.publish(CASE)
    slow = [api.start("case", slow=True, parts=1) for _ in range(5)]
    api.start("case", slow=False, parts=1)
    api.start("case", slow=False, parts=0)
    for run, pause in zip(slow, ("1h", "1h", "8h"), strict=False):
        clock.advance(pause)
        api.signal(run, "go")
    found, steps, edges = figures(api)
    assert [found[name] for name in ("sampled_runs", "sampled_all", "open_runs", "open_all")] == [7, True, 3, True]
    assert edges == {("route", "hear"): 5, ("route", "check"): 2, ("hear", "check"): 3}
    counts = {
        name: [step[key] for key in ("waiting", "incidents", "entered", "failed")] for name, step in steps.items()
    }
    assert counts == {"route": [0, 0, 7, 0], "hear": [2, 0, 5, 0], "check": [1, 1, 5, 1]}
    hours = [steps["hear"][name] / 3600 for name in ("median_seconds", "p95_seconds")]
    assert hours == pytest.approx([2, 9.2], abs=0.02)
    assert api.new_tenant().refusal("GET", "/workflows/case/heatmap") == (404, "not_found")


def test_each_version_has_its_own_heatmap_and_the_page_points_to_the_others(api):
    api.run(CASE, slow=True)
    api.run(CASE.replace("go,", "went,"), slow=False, parts=1)
    assert [figures(api, query)[1]["hear"]["waiting"] for query in ("", "?version=1")] == [0, 1]
    assert 'also open on <a href="?version=1">' in workflow_page(api)
    assert "1 waiting" in workflow_page(api, "?version=1&step=hear&heat=time")
    assert api.refusal("GET", "/workflows/case/heatmap?version=3")[0] == 404


@pytest.mark.parametrize(("bound", "value"), [("MOST_RUNS", 2), ("_MOST_SEARCHED", 2), ("_MOST_EVENTS", 7)])
def test_the_sample_is_bounded_and_says_so(api, monkeypatch, bound, value):
    monkeypatch.setattr(heatmap, bound, value)
    monkeypatch.setattr(heatmap, "MOST_OPEN", 3)
    api.run(CASE, slow=False, parts=0)
    for _ in range(4):
        api.start("case", slow=True)
    work()
    found, steps, edges = figures(api)
    assert [found[name] for name in ("sampled_runs", "sampled_all", "open_runs", "open_all")] == [2, False, 4, False]
    assert (edges["route", "hear"], steps["hear"]["waiting"], steps["check"]["incidents"]) == (2, 3, 1)
    assert "a sample: the latest 2 runs" in workflow_page(api)
    assert "read its figures as “at least”" in workflow_page(api)


def workflow_page(api, query=""):
    return api.pages().get(f"/admin/workflows/workflow/{Workflow.objects.of(api.tenant).get().pk}/change/{query}").text
