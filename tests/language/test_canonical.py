import json

import pytest

from tests.language.helpers import hash_of, report, report_on
from workflows.language.release import graph_hash
from workflows.steps import parser

E = "{id: e, kind: end}"


def hash_with(fields):
    return graph_hash(report_on(f"{{id: a, {fields}}}").accepted())


def test_short_forms_are_written_out_and_defaults_left_out():
    steps = f"{{id: a, kind: task, when: '${{ true }}', priority: 50, outcomes: [done], next: e}}, {E}"
    assert report_on(steps, "max_loop_iterations: 1000").accepted() == {
        "format": 1,
        "id": "w",
        "steps": [{"id": "a", "kind": "task", "when": "true", "next": [{"to": "e"}]}, {"id": "e", "kind": "end"}],
    }


def test_the_hash_of_a_known_document_never_changes():
    digest = "07f8ab28177e9d6fe2cd6e3ca5806a1b346486091580e5030aaa10e178caa6bb"
    assert hash_of("id: w\nsteps: [{id: a, kind: task, title: é, next: a}]") == digest


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("kind: task, next: a", "next: [a], kind: task"),
        ("kind: task, next: {to: a}", "kind: task, next: [{to: a, interrupt: false, set: {}}]"),
        ("kind: task, when: true", "kind: task, when: ' ${ true } '"),
        ("kind: task, set: {x: 1, y: 2}", "kind: task, set: {y: 2, x: 1}"),
        ("kind: call, tool: t", "kind: call, tool: t, input: {}, retry: {}, failure_policy: incident, next: null"),
        ("kind: call, tool: t, retry: {backoff: 3}", "kind: call, tool: t, retry: {backoff: 3.0}"),
    ],
)
def test_two_spellings_have_one_hash(one, other):
    assert hash_with(one) == hash_with(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("kind: task, set: {x: 1}", "kind: task, set: {x: 1.0}"),
        ("kind: task, set: {x: 1}", "kind: task, set: {x: true}"),
        ("kind: task, set: {x: null}", "kind: task"),
        ("kind: task, name: A", "kind: task, name: B"),
        ("kind: end", "kind: end, output: null"),
        ("kind: task, form: {properties: {a: {}, b: {}}}", "kind: task, form: {properties: {b: {}, a: {}}}"),
        # A connector's profile would override the default, but not the step's own value.
        ("kind: call, tool: t", "kind: call, tool: t, retry: {max_attempts: 3}"),
        # For a rejection, the default is `fail`.
        (
            "kind: call, tool: t, approval: {roles: [leads]}",
            "kind: call, tool: t, approval: {roles: [leads]}, failure_policy: incident",
        ),
        ("kind: call, tool: t", "kind: call, tool: t, approval: {roles: [leads]}"),
    ],
)
def test_two_meanings_have_two_hashes(one, other):
    assert hash_with(one) != hash_with(other)


def test_yaml_its_comments_and_json_have_one_hash():
    text = "# A comment\nid: w\nsteps:\n  - id: a\n    kind: end\n    output: [1e22, 5.0, 1234567890123456789, no]\n"
    steps = [{"kind": "end", "id": "a", "output": [1e22, 5.0, 1234567890123456789, "no"]}]
    assert hash_of(text) == hash_of(json.dumps({"steps": steps, "id": "w"}))


def test_a_graph_knows_its_loops_and_forks():
    graph = parser.graph(
        report("""
            id: w
            steps:
              - {id: f, kind: fork, next: [a, b]}
              - {id: a, kind: task, next: j}
              - {id: b, kind: task, next: j, on_failure: b}
              - {id: j, kind: join, next: [{to: f, when: input.again}, e]}
              - {id: e, kind: end}
        """).accepted()
    )
    assert graph.back_edges == {("b", "on_failure", 0), ("j", "next", 0)}
    assert graph.forks.joins == {"f": "j"}
    assert graph.forks.nesting == {"f": (), "a": (("f", 0),), "b": (("f", 1),), "j": (), "e": ()}
