import pytest

from tests.agents.server import Model


@pytest.fixture
def model(api, service):
    """The connections `llm` and `bank`, both to the test's own service."""
    bank = {"config": {"base_url": service.url}, "secrets": {"bearer_token": "the-banks-own-token"}}
    api.post("/connections", {"name": "bank", "connector": "http", **bank})
    api.patch(f"/members/{api.name}", {"roles": ["leads"]})
    scripted = Model(api, service)
    yield scripted
    scripted.check_requests()
