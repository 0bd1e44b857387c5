"""The same users, ledger and checker without a cluster: the API and the workers' part run in the test's own process."""

import contextlib
import uuid

from django.db import connection
from django.test import Client

from tests.chaos import checker
from tests.chaos.cases import Case
from tests.chaos.ledger import Ledger
from tests.chaos.users import DEFINITIONS, Journal, Users
from tests.support.bus import work


def send(method, path, body, headers):
    reply = Client().generic(method, path, body, "application/json", headers=headers)
    return reply.status_code, reply.json()


def query(statement, parameters):
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall()


class World(contextlib.ExitStack):
    """A new tenant, with these workflows published."""

    def __init__(self, clock, workflows=tuple(DEFINITIONS), *, subscribed=True):
        super().__init__()
        self.clock, self.tenant = clock, f"t{uuid.uuid4().hex[:12]}"
        self.ledger, self.users = self.enter_context(Ledger()), Users(send, Journal())
        self.users.set_up(self.tenant, self.ledger, workflows, subscribed=subscribed)
        for workflow in workflows:
            if "triggers" in DEFINITIONS[workflow]:
                self.callback(self.unpublish, workflow)  # or a node that a later test starts would fire it
        work()
        self.users.find_hook(self.tenant)

    def case(self, kind, dice=0.0):
        return Case(f"{kind}-{len(self.users.journal.cases)}", kind, self.tenant, dice=dice)

    def unpublish(self, workflow):
        self.users.post(self.tenant, f"/workflows/{workflow}/unpublish")
        work()

    def evidence(self):
        return checker.Evidence(query, self.users.journal, self.ledger.entries, [self.tenant])

    def settle(self):
        """Does all the work and the chores. Whenever something is left, it lets more than a lease pass."""
        for _ in range(10):
            work()
            if chores := self.users.chores(query):
                for chore, *arguments in chores:
                    chore(*arguments)
            elif any(map(self.evidence().rows, checker.UNFINISHED.values())):
                self.clock.advance("31s")
            else:
                return
