from datetime import timedelta

import pytest

from config.demo import history, loading, stories
from tests.support.bus import work
from workflows.language.durations import parse_timestamp


@pytest.fixture
def admin(api, monkeypatch):
    for module in (loading, history, stories):
        monkeypatch.setattr(module, "TENANT", api.tenant)
    with loading.running():
        work()
        yield api


def test_a_story_is_played_by_the_engine_in_the_past_once_and_leaves_the_present_alone(admin, clock):
    present = admin.start("claim", claim_id="NOW", amount=10)
    for _ in range(2):
        history.play(stories.onboarding, "E-0001", timedelta(days=20))
    (run,) = admin.list("/runs?business_key=E-0001&workflow=onboarding")
    began, ended = (parse_timestamp(run[name]) for name in ("created_at", "ended_at"))
    assert abs(clock.now() - timedelta(days=20) - began) < timedelta(minutes=5)
    assert began + timedelta(minutes=30) < ended < clock.now()
    assert "task.completed" in admin.history(run["id"])
    assert admin.get(f"/runs/{present}")["status"] == "running"

    history.play(stories.dispute, "DP-0001", timedelta(days=28))
    (run,) = admin.list("/runs?business_key=DP-0001")
    assert run["status"] == "completed"
    assert [each["status"] for each in admin.list(f"/deliveries?run={run['id']}")] == ["processed"] * 2
    assert [each["workflow"] for each in admin.list("/scheduled-actions")] == ["weekly_review"]
