"""The examples in the pages about publishing, triggers, retention and repair are true."""

import re
from pathlib import Path

from tests.support.bus import work
from workflows.language.cron import Cron


def page(name):
    return (Path(__file__).parents[2] / "docs" / f"{name}.md").read_text(encoding="utf-8")


def block(name, language):
    return re.search(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)[1]


def replies(api, name):
    for request in block(name, "http").split("\n\n"):
        line, _, body = request.partition("\n")
        reply = api.send(*line.split(), body.encode())
        assert reply.status_code < 300, (line, reply.content)
        work()
        yield reply.json()


def test_the_page_about_publishing(api, stepwell):
    *_, changes, _, rolled_back = replies(api, "authors/publishing")
    assert (changes["steps"]["changed"], rolled_back["version"], rolled_back["published_version"]) == (["done"], 2, 1)
    outputs = [stepwell(*line.split()[1:]) for line in block("authors/publishing", "sh").splitlines()]
    assert [output[-1] for output in outputs] == [
        "flows/report.yaml: version 2",
        "1 valid. Nothing was saved.",
        "report: published version 2",
    ]


def test_the_page_about_schedules(api):
    *_, triggers, _ = replies(api, "authors/triggers")
    assert len(triggers["results"][0]["next_times"]) == 5
    lines = re.findall(r"^\| `([^`]* [^`]* [^`]*)` \| ([^|]*) \|$", page("authors/triggers"), re.MULTILINE)
    assert [(line, Cron(line).in_words()) for line, _ in lines] == lines != []


def test_the_page_about_jobs(api):
    *_, runs = replies(api, "operators/retention")
    assert [(run["status"], run["dry_run"]) for run in runs["results"]] == [("completed", True)]
    for job in api.list("/jobs"):
        assert f"| `{job['id']}` | {job['schedule']} |" in page("operators/retention")


def test_the_page_about_repair(api):
    _, _, retry, _ = replies(api, "operators/repair")
    assert (retry["target"], retry["action"], retry["per_second"]) == ("incidents", "retry", 5)
