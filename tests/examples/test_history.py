from datetime import timedelta

import pytest

from config import demo, demo_history, demo_stories
from tests.support.api import Api
from tests.support.bus import work
from workflows.language.durations import parse_timestamp


@pytest.fixture
def admin(clock):
    with demo.running():
        work()
        yield Api.superuser()


def test_a_story_is_played_by_the_engine_in_the_past_once_and_leaves_the_present_alone(admin, clock):
    present = admin.start("claim", claim_id="NOW", amount=10)
    for _ in range(2):
        demo_history.play(demo_stories.onboarding, "E-0001", timedelta(days=20))
    (run,) = admin.list("/runs?business_key=E-0001&workflow=onboarding")
    began, ended = (parse_timestamp(run[name]) for name in ("created_at", "ended_at"))
    assert abs(clock.now() - timedelta(days=20) - began) < timedelta(minutes=5)
    assert began + timedelta(minutes=30) < ended < clock.now()
    assert "task.completed" in admin.history(run["id"])
    assert admin.get(f"/runs/{present}")["status"] == "running"
