import csv
import html
import io
import re

from tests.support.bus import work
from tests.support.service import Answer

RUNS = "/admin/workflows/run/"
CASE = """
id: case
name: A case
business_reference: {key: "${ input.key }", parts: {customer: "${ input.?customer.orValue('Alderbrook') }"}}
triggers: [{id: nightly, kind: cron, cron: "0 3 1 1 *", input: {key: nightly}}]
steps:
  - {id: pay, kind: call, tool: http.request, input: {url: SERVICE/pay}, compensation: refund, next: ask}
  - id: ask
    kind: task
    title: Decide on ${ input.key }
    due: 1h
    timeout: 9d
    business_reference: {parts: {verdict: "${ 'said ' + result.outcome }"}}
    next: done
    on_timeout: done
  - {id: done, kind: end}
  - {id: refund, kind: call, tool: http.request, input: {url: SERVICE/refund}}
"""
QUICK = "id: quick\nbusiness_reference: {key: '${ input.key }'}\nsteps: [{id: done, kind: end}]"


def three_cases(api, service):
    """One that is stopped, one that waits, and one that has completed, in that order."""
    service.answer("/pay", Answer(400))
    stopped = api.run(CASE, key="C-1")
    work()
    waiting, completed = api.start("case", key="C-2"), api.start("case", key="C-3", customer="Birchwood")
    work()
    api.finish(completed, "ask")
    return stopped, waiting, completed


def listed(reply):
    """The ids that the rows of a list in the portal link to."""
    assert reply.status_code == 200, reply.text[:2000]
    return re.findall(r'<tr><th[^>]*><a href="[^"]*/([^/]+)/change/', reply.text)


def link(reply, text):
    found = re.search(rf'<a [^>]*?href="([^"]*)"[^>]*>(?:<\w+>)?{re.escape(text)}', reply.text)
    return found and html.unescape(found[1])


def sheet(reply):
    assert (reply.status_code, reply["Content-Type"]) == (200, "text/csv; charset=utf-8")
    return list(csv.DictReader(io.StringIO(b"".join(reply.streaming_content).decode("utf-8-sig"), newline="")))
