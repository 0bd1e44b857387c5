"""The workflow control-flow patterns that `docs/authors/patterns.md` calls supported, or partly so."""

import re
from pathlib import Path

from tests.engine.harness import item_statuses, open_tasks, sandbox, start, statuses, workflow

THREE = """
- {id: split, kind: fork, next: [a, {to: b, when: input.b}, c]}
- {id: a, kind: task, next: meet}
- {id: b, kind: task, next: meet}
- {id: c, kind: task, next: meet}
- {id: meet, kind: join, mode: MODE, next: after}
- {id: after, kind: task}
"""
CHOICE = """
- {id: pick, kind: decision, next: [{to: a, when: input.a}, b]}
- {id: a, kind: task, next: after}
- {id: b, kind: task, next: after}
- {id: after, kind: task}
"""


def three(mode="all", b=True):
    return start(THREE.replace("MODE", mode), b=b)


def after_each(run, *steps):
    """Completes these tasks in turn, and gives those that were open after each."""
    seen = []
    for step in steps:
        next(task for task in run.tasks if task.step == step).complete()
        seen.append(open_tasks(run))
    return seen


def test_sequence():
    run = start("- {id: a, kind: task, next: b}\n- {id: b, kind: task}")
    assert [open_tasks(run), *after_each(run, "a", "b")] == [["a"], ["b"], []]


def test_parallel_split():
    assert open_tasks(three()) == ["a", "b", "c"]


def test_synchronization():
    assert after_each(three(), "c", "a", "b") == [["a", "b"], ["b"], ["after"]]


def test_exclusive_choice():
    assert [open_tasks(start(CHOICE, a=a)) for a in (True, False)] == [["a"], ["b"]]


def test_simple_merge():
    assert after_each(start(CHOICE, a=True), "a") == after_each(start(CHOICE, a=False), "b") == [["after"]]


def test_multi_choice():
    assert open_tasks(three(b=False)) == ["a", "c"]


def test_structured_synchronizing_merge():
    assert after_each(three(b=False), "a", "c") == [["c"], ["after"]]


def test_arbitrary_cycles():
    steps = """
    - {id: enter, kind: decision, next: [{to: draft, when: input.new}, review]}
    - {id: draft, kind: task, outcomes: [send, drop], next: [{to: review, outcome: send}, dropped]}
    - {id: review, kind: task, outcomes: [back, accept], next: [{to: draft, outcome: back}, accepted]}
    - {id: dropped, kind: end}
    - {id: accepted, kind: end}
    """
    new, old = start(steps, new=True), start(steps, new=False)
    for run, outcomes in ((new, ["send", "back", "drop"]), (old, ["back", "send", "accept"])):
        for outcome in outcomes:
            run.task().complete(outcome)
    assert new.path[1:] == ["draft", "review", "draft", "dropped"]
    assert old.path[1:] == ["review", "draft", "review", "accepted"]


def test_implicit_termination():
    run = start("- {id: split, kind: fork, next: [a, b]}\n- {id: a, kind: task}\n- {id: b, kind: task}")
    assert (after_each(run, "a", "b"), run.status) == ([["b"], []], "completed")


def test_multiple_instances_without_synchronization():
    steps = "- {id: all, kind: subworkflow, workflow: c, wait: false, each: {items: [1, 2]}}"
    run = sandbox(steps, "", workflow("- {id: ask, kind: task}", id="c")).start("w")
    assert (run.status, [child.status for child in run.children]) == ("completed", ["waiting", "waiting"])


def test_multiple_instances_known_at_design_time():
    run = start("- {id: a, kind: task, each: {items: [1, 2]}, next: after}\n- {id: after, kind: task}")
    assert [open_tasks(run), *after_each(run, "a", "a")] == [["a", "a"], ["a"], ["after"]]


def test_multiple_instances_known_at_run_time():
    run = start("""
    - {id: plan, kind: task, set: {who: "${ result.data.who }"}, next: ask}
    - {id: ask, kind: task, each: {items: "${ state.who }"}, assignee: "${ item }"}
    """)
    run.task().complete(data={"who": ["ann", "bob", "eve"]})
    assert [task.assignee for task in run.tasks] == ["ann", "bob", "eve"]


def test_deferred_choice():
    steps = """
    - {id: race, kind: fork, next: [paid, expired]}
    - {id: paid, kind: signal, signal: paid, next: {to: ship, interrupt: true}}
    - {id: expired, kind: timer, duration: 3d, next: {to: chase, interrupt: true}}
    - {id: ship, kind: task}
    - {id: chase, kind: task}
    """
    box = sandbox(steps)
    prompt, slow = box.start("w"), box.start("w")
    prompt.signal("paid")
    box.advance("3d")
    slow.signal("paid")
    assert (open_tasks(prompt), open_tasks(slow)) == (["ship"], ["chase"])


def test_milestone_as_a_watcher():
    run = start("""
    - {id: open, kind: fork, next: [pack, {to: change, background: true}]}
    - {id: pack, kind: task, next: packed}
    - {id: change, kind: task, next: change}
    - {id: packed, kind: join, next: ship}
    - {id: ship, kind: task}
    """)
    assert after_each(run, "change", "pack") == [["pack", "change"], ["ship"]]


def cancellable(work):
    run = start(f"""
    - {{id: outer, kind: fork, next: [region, aside]}}
    - {{id: aside, kind: task}}
    - {{id: region, kind: fork, next: [work, stop]}}
    - {{id: stop, kind: signal, signal: stop, next: left}}
    - {{id: left, kind: join, mode: any, next: after}}
    - {{id: after, kind: task}}
    {work}
    """)
    run.signal("stop")
    return run


def test_cancel_task():
    run = cancellable("- {id: work, kind: task, next: left}")
    assert (statuses(run, "work"), open_tasks(run)) == (["withdrawn"], ["aside", "after"])


def test_cancel_case():
    run = three()
    run.cancel()
    assert (run.status, run.tasks) == ("cancelled", [])


def test_structured_loop():
    steps = """
    - {id: check, kind: decision, next: [{to: body, when: state.n < input.times}, done]}
    - {id: body, kind: assign, set: {n: "${ state.n + 1 }"}, next: check}
    - {id: done, kind: end}
    """
    assert [start(steps, "state: {n: 0}", times=times).path.count("body") for times in (0, 3)] == [0, 3]


def test_recursion():
    steps = """
    - {id: less, kind: subworkflow, workflow: w, when: input.n > 1, input: {n: "${ input.n - 1 }"},
       set: {product: "${ input.n * result.product }"}}
    """
    assert start(steps, "state: {product: 1}", n=5).output == {"product": 120}


def test_transient_trigger_as_a_short_ttl():
    box = sandbox("- {id: nap, kind: timer, duration: 1m, next: hear}\n- {id: hear, kind: signal, signal: go, key: k}")
    run = box.start("w")
    box.signal("go", key="k", ttl="1s")
    box.advance("1m")
    assert run.status == "waiting"
    box.signal("go", key="k", ttl="1s")
    assert run.status == "completed"


def test_persistent_trigger():
    box = sandbox("- {id: nap, kind: timer, duration: 90d, next: hear}\n- {id: hear, kind: signal, signal: go}")
    run = box.start("w")
    run.signal("go")
    box.advance("90d")
    assert run.status == "completed"


def test_cancel_region_as_a_fork():
    run = cancellable("""
    - {id: work, kind: fork, next: [a, b]}
    - {id: a, kind: task, next: both}
    - {id: b, kind: timer, duration: 1d, next: both}
    - {id: both, kind: join, next: left}
    """)
    assert (statuses(run, "a") + statuses(run, "b"), open_tasks(run)) == (["withdrawn"] * 2, ["aside", "after"])


def test_cancel_multiple_instance_task():
    run = cancellable("- {id: work, kind: task, each: {items: [1, 2]}, next: left}")
    assert (item_statuses(run, "work"), open_tasks(run)) == (["withdrawn"] * 2, ["aside", "after"])


def test_complete_multiple_instance_task_by_an_items_result():
    run = start("""
    - id: a
      kind: task
      outcomes: [done, enough]
      each: {items: [1, 2, 3], until: "results.exists(r, r.outcome == 'enough')"}
    """)
    run.task("a", 1).complete("enough")
    assert (run.status, item_statuses(run, "a")) == ("completed", ["withdrawn", "completed", "withdrawn"])


def test_cancelling_discriminator():
    run = three("any")
    assert (after_each(run, "b"), statuses(run, "a"), statuses(run, "c")) == ([["after"]], ["withdrawn"], ["withdrawn"])


def test_cancelling_partial_join():
    count = 'set: {n: "${ state.n + 1 }"}, next: [{to: after, when: state.n == 2, interrupt: true}, meet]'
    steps = THREE.replace("next: meet", count).replace("MODE", "all")
    run = start(steps, "state: {n: 0}", b=True)
    assert (after_each(run, "c", "a"), statuses(run, "b")) == ([["a", "b"], ["after"]], ["withdrawn"])


def test_cancelling_partial_join_for_multiple_instances():
    run = start(
        "- {id: a, kind: task, each: {items: [1, 2, 3], until: size(results) == 2}, next: z}\n- {id: z, kind: task}"
    )
    assert (after_each(run, "a", "a"), item_statuses(run, "a")[2]) == ([["a", "a"], ["z"]], "withdrawn")


def test_local_synchronizing_merge_within_one_fork():
    steps = """
    - {id: split, kind: fork, next: [a, b]}
    - {id: a, kind: task, next: meet}
    - {id: b, kind: task, outcomes: [join, leave], next: [{to: meet, outcome: join}, away]}
    - {id: away, kind: assign}
    - {id: meet, kind: join, next: after}
    - {id: after, kind: task}
    """
    run = start(steps)
    assert after_each(run, "a") == [["b"]]
    run.task().complete("leave")
    assert open_tasks(run) == ["after"]


def test_interleaved_routing_in_a_given_order():
    run = start(
        '- {id: a, kind: task, each: {items: "${ input.order }", concurrency: 1}, title: "${ item }"}', order=["y", "x"]
    )
    assert run.task().title == "y"
    run.task().complete()
    assert run.task().title == "x"


def test_threads_as_children():
    steps = "- {id: all, kind: subworkflow, workflow: c, each: {items: [1, 2]}, next: after}\n- {id: after, kind: task}"
    run = sandbox(steps, "", workflow("- {id: a, kind: task, next: b}\n- {id: b, kind: task}", id="c")).start("w")
    first, second = run.children
    after_each(first, "a", "b")
    assert (open_tasks(second), open_tasks(run)) == (["a"], [])
    after_each(second, "a", "b")
    assert open_tasks(run) == ["after"]


def test_explicit_termination():
    run = start("""
    - {id: split, kind: fork, next: [a, b]}
    - {id: a, kind: task, next: done}
    - {id: b, kind: task}
    - {id: done, kind: end}
    """)
    assert (after_each(run, "a"), run.status) == ([[]], "completed")


def test_the_table_has_all_43_and_links_each_claim_to_a_test_here():
    page = (Path(__file__).parents[2] / "docs/authors/patterns.md").read_text()
    _, *sections = page.split("\n## ")
    yes, partly, no = numbers = [re.findall(r"\((\d+)\)", section) for section in sections]
    assert sorted(int(number) for each in numbers for number in each) == list(range(1, 44))
    named = dict(re.findall(r"\((\d+)\) \|.*\| `(test_\w+)` \|$", page, re.MULTILINE))
    assert list(named) == yes + partly
    assert set(named.values()) == {name for name in globals() if name.startswith("test_") and "the_table" not in name}
    assert f"{len(yes)} are supported, {len(partly)} partly, and {len(no)} not" in " ".join(page.split())
