"""A crash just before and just after each commit. Others then finish the work, and the chaos checker judges it."""

import itertools

import pytest

from tests.chaos import checker, local
from tests.chaos.cases import KINDS
from tests.chaos.local import World
from tests.crashes.victim import CRASHES, Victims
from tests.support.bus import work
from workflows.bus import CALLS, ENGINE
from workflows.models import Publication, ScheduledAction, Wakeup

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def victims(postgres):
    with Victims() as started:
        yield started


class Stage:
    """One case, whose users' requests can be given to the victim. They repeat one that it does not answer."""

    def __init__(self, world, victims, kind):
        self.world, self.users, self.victim, self.case = world, world.users, victims, world.case(kind)

    def play(self):
        self.users.play(self.case)

    def at_risk(self, action, *arguments):
        self.users.send = lambda *request: self.victim.send(*request) or local.send(*request)
        try:
            action(*arguments)
        finally:
            self.users.send = local.send


def a_start(stage):
    stage.at_risk(stage.play)


def a_call(stage):
    stage.play()
    stage.victim.work(CALLS)


def a_timer(stage):
    stage.play()
    stage.world.clock.advance("1s")
    stage.victim.work(ENGINE)


def a_signal_to_a_run(stage):
    stage.users.journal.cases.append(stage.case)
    stage.at_risk(stage.users.nudge, stage.case, stage.users.start(stage.case))


def a_signal_by_key(stage):
    users, case = stage.users, stage.case
    users.journal.cases.append(case)
    run = users.start(case)
    users.signal(case, 1, run)
    users.signal(case, 2, run)
    work()
    stage.at_risk(users.signal, case, 3)
    stage.victim.work(ENGINE)


def a_task_completion(stage):
    stage.play()
    for chore in stage.users.chores(local.query)[:1]:
        stage.at_risk(*chore)


def a_childs_end(stage):
    stage.play()
    work(ENGINE)
    stage.victim.work()


def a_compensation(stage):
    stage.users.journal.cases.append(stage.case)
    run = stage.users.start(stage.case)
    work()
    stage.at_risk(stage.users.post, stage.case.tenant, f"/runs/{run}/cancel")
    stage.victim.work(CALLS)


def an_inbound_delivery(stage):
    stage.at_risk(stage.play)
    stage.victim.work(ENGINE)


def a_delivery_by_a_step(stage):
    stage.play()
    work(ENGINE)
    stage.victim.work(CALLS)


def a_delivery_to_a_subscriber(stage):
    stage.play()
    for chore, *arguments in stage.users.chores(local.query)[:1]:
        chore(*arguments)
    stage.victim.work(CALLS)


def crash_at_each_commit(victims, attempt):
    """Gives the number of commits."""
    for commit in itertools.count(1):
        for crash in CRASHES:
            victims.arm(crash, commit)
            assert not attempt(), f"{crash} commit {commit}"
            if not victims.crashed:
                return commit - 1
    raise AssertionError


@pytest.mark.parametrize(
    ("scene", "kind", "least_commits"),
    [
        (a_start, "saga", 1),
        (a_call, "saga", 3),
        (a_timer, "nap", 2),
        (a_signal_to_a_run, "nudge", 1),
        (a_signal_by_key, "signals", 3),
        (a_task_completion, "approval", 1),
        (a_childs_end, "family", 4),
        (a_compensation, "cancel", 3),
        (an_inbound_delivery, "hook", 3),
        (a_delivery_by_a_step, "hook", 3),
        (a_delivery_to_a_subscriber, "approval", 4),
    ],
)
def test_a_crash_at_any_commit_loses_nothing_and_doubles_nothing(clock, victims, scene, kind, least_commits):
    workflows = [KINDS[kind].workflow, *["child"] * (kind == "family")]
    with World(clock, workflows, subscribed=scene is a_delivery_to_a_subscriber) as world:

        def attempt():
            scene(Stage(world, victims, kind))
            world.settle()
            return checker.problems(world.evidence())

        assert crash_at_each_commit(victims, attempt) >= least_commits


def test_a_crash_at_any_commit_of_a_publication_leaves_its_trigger_live_once(clock, victims):
    with World(clock, ["hook"], subscribed=False) as world:
        publications = Publication.objects.of(world.tenant)

        def attempt():
            world.unpublish("hook")
            stage = Stage(world, victims, "hook")
            stage.at_risk(world.users.post, world.tenant, "/workflows/hook/publish")
            victims.work(ENGINE)
            world.settle()
            assert set(publications.values_list("status", flat=True)) == {"completed"}
            stage.play()
            world.settle()
            return checker.problems(world.evidence())

        assert crash_at_each_commit(victims, attempt) >= 3


def test_a_crash_at_any_commit_of_a_firing_starts_one_run_for_each_instant(clock, victims):
    with World(clock, ["tick"], subscribed=False) as world:

        def attempt():
            clock.set(ScheduledAction.objects.of(world.tenant).get().next_at)
            victims.work(ENGINE)
            if Wakeup.objects.exclude(token=None, failures=0).exists():
                clock.advance("10s")
            work()
            evidence = world.evidence()
            return [*checker.schedule(evidence), *checker.keys(evidence), *checker.histories(evidence)]

        assert crash_at_each_commit(victims, attempt) >= 2
