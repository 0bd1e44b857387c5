import base64
from urllib.parse import urlencode

from tests.queries.helpers import QUICK, link, listed, three_cases
from workflows.queries import search


def found(api, term, kind="run"):
    return [hit["id"] for hit in api.list(f"/search?{urlencode({'q': term})}") if hit["kind"] == kind]


def test_a_run_is_found_by_whatever_someone_on_call_may_have_at_hand(api, service):
    stopped, waiting, completed = three_cases(api, service)
    wanted = {
        waiting: [waiting],
        f" {waiting.upper()} ": [waiting],
        f"https://stepwell.example/admin/workflows/run/{waiting}/change/": [waiting],
        waiting[:23]: [waiting],
        f"…{waiting[-8:]}": [waiting],
        api.steps(stopped, "pay")[0]["id"]: [stopped],
        api.steps(stopped, "pay")[0]["idempotency_key"]: [stopped],
        api.incident(stopped)["id"]: [stopped],
        "C-2": [waiting],
        "c-": [stopped, waiting, completed],
        "Alderbrook": [waiting, stopped],
        "birch": [completed],
        "customer": [],
        "customer=Birchwood": [completed],
        "said done": [completed],
        "verdict=Birchwood": [],
        "%": [],
    }
    assert {term: found(api, term) for term in wanted} == wanted
    stranger = api.new_tenant()
    assert [term for term in wanted if stranger.list(f"/search?{urlencode({'q': term})}")] == []


def test_tasks_deliveries_and_workflows_are_found_too(api, service):
    secrets = {"signing_secret": f"whsec_{base64.b64encode(b'k' * 32).decode()}"}
    api.post(
        "/connections", {"name": "out", "connector": "webhook", "config": {"url": service.url}, "secrets": secrets}
    )
    api.post("/subscriptions", {"connection": "out", "events": ["run.completed"], "direction": "outbound"})
    _, waiting, completed = three_cases(api, service)
    task, (closed,), (delivery,) = (
        api.task(waiting, "ask"),
        api.list(f"/tasks?run={completed}"),
        api.list("/deliveries"),
    )
    assert found(api, task, "task") == found(api, "C-2", "task") == found(api, "on c-2", "task") == [task]
    assert found(api, "decide", "task") == [task, closed["id"]]
    for term in (delivery["id"], delivery["id"][-8:], delivery["external_id"]):
        assert found(api, term, "delivery") == [delivery["id"]]
    assert api.list(f"/deliveries?external_id={delivery['external_id']}") == [delivery]
    assert found(api, "a CASE", "workflow") == ["case"]


def test_the_box_leads_straight_to_an_ids_page_and_else_to_the_hits(api, service):
    stopped, waiting, _ = three_cases(api, service)
    pages = api.pages()
    assert pages.get("/admin/search/", {"q": waiting}).url == f"/admin/workflows/run/{waiting}/change/"
    assert listed(pages.get(link(pages.get("/admin/search/", {"q": "Alderbrook"}), "List all"))) == [waiting, stopped]
    assert "Nothing was found for “&lt;b&gt;”" in pages.get("/admin/search/", {"q": "<b>"}).text


def test_a_whole_key_comes_before_the_many_that_only_begin_with_it(api, monkeypatch):
    monkeypatch.setattr(search, "MOST_HITS", 2)
    api.publish(QUICK)
    runs = [api.start("quick", key=key) for key in ("K-1", "K-10", "K-11", "K-12")]
    assert found(api, "K-1") == runs[:2]


def test_a_search_needs_a_term_of_a_sensible_length_and_a_viewer(api):
    for query in ("", "?q=%20", f"?q={'x' * 1025}"):
        assert api.refusal("GET", f"/search{query}") == (400, "invalid_input")
    assert "1,024 characters" in api.pages().get("/admin/search/", {"q": "x" * 1025}).text
    assert api.member("clerk").refusal("GET", "/search?q=a") == (403, "forbidden")
