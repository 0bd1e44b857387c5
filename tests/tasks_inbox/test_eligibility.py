"""The rule is asked from a person's side, from a task's, and for a whole tenant. All three must agree."""

from itertools import product

from tasks_inbox.models import Task
from tasks_inbox.tasks import eligibility
from tests.tasks_inbox.helpers import one_task


def test_every_way_of_asking_gives_the_same_answer(api, ann, eve):
    api.member("both", "claims", "fraud")
    api.patch(f"/members/{api.member('gone', 'legal').name}", {"active": False})
    api.new_tenant().member("stranger", "legal")
    members, rows = list(eligibility.active_members(api.tenant)), Task.objects.of(api.tenant)
    one_task(api)
    everyone = [member.username for member in members]
    cases = product(
        [[], ["claims"], ["legal", "fraud"], ["legal"]], [[], [ann.name], everyone], [None, ann.name, eve.name]
    )
    for roles, excluded, assignee in cases:
        rows.update(
            effective_roles=roles, excluded=excluded, assignee=assignee, status="assigned" if assignee else "open"
        )
        task, people = rows.get(), [eligibility.Person(member) for member in members]
        expected = {
            m.username for m in members if (not roles or set(roles) & set(m.roles)) and m.username not in excluded
        }
        assert {person.name for person in people if person.meets(person.eligible, task)} == expected
        assert {member.username for member in eligibility.candidates(task)} == expected
        workable = any(person.meets(person.may_complete, task) for person in people)
        assert workable == (assignee in expected if assignee else bool(expected))
        assert rows.filter(eligibility.unworkable(api.tenant)).exists() == (not workable)
