import pytest

from workflows.models.access import SignInAttempt
from workflows.web import rate_limits


@pytest.fixture(autouse=True)
def _fresh_limits(clock, monkeypatch):
    """All tests come from one address."""
    monkeypatch.setattr(rate_limits, "allowances", {kind: rate_limits.Allowances() for kind in rate_limits.allowances})
    yield
    SignInAttempt.objects.all().delete()
