"""Inserted data stays data."""

import csv
import io
import json
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest

from tests.language.helpers import scope
from workflows.language import escaping
from workflows.language.validation import Catalog
from workflows.steps.parser import validate

NASTY = """<a href="x">'&amp;', \\"; é\n<!channel>"""
LINK = "<b>&</b>"


def render(tool, input, format=2, **given):
    return escaping.renderer(tool, format)(input, scope(**given))


@pytest.mark.parametrize(
    ("field", "template", "expected"),
    [
        ("path", "/users/${ input.x }", "/users/a%2Fb%3F%20%C3%A9"),
        ("path", "${ input.x }/orders", "a%2Fb%3F%20%C3%A9/orders"),
        ("path", "${ input.x }", "a/b? é"),
        ("url", "${ input.base }/users/${ input.x }", "https://bank.example/v1/users/a%2Fb%3F%20%C3%A9"),
        ("json", "see ${ input.x }", "see a/b? é"),
        ("body", "see ${ input.x }", "see a/b? é"),
    ],
)
def test_data_cannot_change_the_shape_of_an_address(field, template, expected):
    assert render("http.request", {field: template}, x="a/b? é", base="https://bank.example/v1") == {field: expected}


def from_xml(text):
    root = ElementTree.fromstring(text)
    return [root.text, root.get("a").replace(" <!", "\n<!")]  # a parser makes a space of an attribute's line break


@pytest.mark.parametrize(
    ("kind", "template", "read"),
    [
        ("application/soap+xml; charset=utf-8", "<c a='${ input.x }'>${ input.x }</c>", from_xml),
        (None, '<c a="${ input.x }">${ input.x }</c>', from_xml),
        ("application/json", '["${ input.x }", ${ input.x }]', json.loads),
        (None, '["${ input.x }", ${ input.x }]', json.loads),
        ("text/csv", '${ input.x },"${ input.x }"\r\n', lambda text: next(csv.reader(io.StringIO(text)))),
        ("application/x-www-form-urlencoded", "a=${ input.x }&a=${ input.x }", lambda text: parse_qs(text)["a"]),
    ],
)
def test_a_service_reads_from_a_body_the_value_that_was_inserted(kind, template, read):
    call = {"body": template, "headers": {"content-type": kind} if kind else {}}
    assert read(render("http.request", call, x=NASTY)["body"]) == [NASTY] * 2
    assert render("http.request", call | {"body": "${ input.x }"}, x=NASTY)["body"] == NASTY


@pytest.mark.parametrize(
    ("input", "expected", "in_format_1"),
    [
        ({"html": "<p>${ input.x }</p>"}, "<p>&lt;b&gt;&amp;&lt;/b&gt;</p>", None),
        ({"html": "${ input.x }"}, "&lt;b&gt;&amp;&lt;/b&gt;", LINK),
        ("${ {'html': input.x} }", "&lt;b&gt;&amp;&lt;/b&gt;", LINK),
        ({"html": "${ unescaped(input.x) }"}, LINK, None),
        ({"html": "<p>${ unescaped('<i>' + escape_html(input.x)) }"}, "<p><i>&lt;b&gt;&amp;&lt;/b&gt;", None),
        ({"html": "${ null }"}, None, None),
    ],
)
def test_data_in_a_mails_html_is_escaped(input, expected, in_format_1):
    assert render("email.send", input, x=LINK) == {"html": expected}
    assert render("email.send", input, 1, x=LINK) == {"html": in_format_1 or expected}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ({"type": "mrkdwn", "text": "<!here> ${ input.x }"}, {"text": "<!here> &lt;@U1&gt; [a]", "verbatim": True}),
        ({"type": "mrkdwn", "text": "${ input.x }"}, {"text": "&lt;@U1&gt; [a]", "verbatim": True}),
        ({"type": "mrkdwn", "text": "@here ${ input.y }"}, {"text": "@here a&amp;b"}),
        ({"type": "mrkdwn", "text": "${ unescaped(input.x) }"}, {"text": "<@U1> [a]"}),
        ({"type": "markdown", "text": "[b] ${ input.x }"}, {"text": "[b] &lt;@U1&gt; \\[a\\]"}),
        ({"type": "text", "text": "${ input.y }"}, {"text": "a&b"}),
        ({"type": "button", "value": "${ input.y }"}, {"value": "a&b"}),
        ({"type": "button", "url": "https://a.example/?q=${ input.y }"}, {"url": "https://a.example/?q=a%26b"}),
        ({"type": "section", "text": "${ {'text': input.y} }"}, {"text": {"text": "a&amp;b"}}),
        ({"type": "section", "fields": "${ [{'text': input.y}] }"}, {"fields": [{"text": "a&amp;b"}]}),
    ],
)
def test_data_in_slacks_blocks_is_escaped_where_slack_would_parse_it(template, expected):
    sent = render("slack.send", {"text": "${ input.y }", "blocks": [template]}, x="<@U1> [a]", y="a&b")
    assert sent == {"text": "a&b", "blocks": [{"type": template["type"]} | expected]}


def test_blocks_that_one_expression_builds_are_escaped():
    call = {"blocks": "${ input.names.map(n, {'text': {'type': 'mrkdwn', 'text': n}}) }"}
    texts = [block["text"] for block in render("slack.send", call, names=["<x|y>", "@here"])["blocks"]]
    assert texts == [{"type": "mrkdwn", "text": "&lt;x|y&gt;"}, {"type": "mrkdwn", "text": "@here", "verbatim": True}]


def report(call, *, by_agent):
    step = {"kind": "agent", "agent": "a", "approval": {"roles": ["lead"]}} if by_agent else {"kind": "call", **call}
    tool = call | {"parameters": {"type": "object", "properties": {"x": {"type": "string"}}}}
    agents = {"a": {"connection": "model", "model": "m", "tools": {"t": tool}}} if by_agent else {}
    return validate(json.dumps({"id": "flow", "agents": agents, "steps": [{"id": "go", **step}]}), Catalog())


def codes(call, *, by_agent):
    found = report(call, by_agent=by_agent)
    assert found.runnable, found.errors
    return [problem.code for problem in found.errors]


@pytest.mark.parametrize(("html", "format"), [("${ input.x }", 2), ("<p>${ input.x }", 1)])
def test_only_the_markup_whose_meaning_has_changed_is_stored_as_format_2(html, format):
    mail = {"to": "ada@example.com", "subject": "", "text": "", "html": html}
    call = {"tool": "email.send", "connection": "it", "input": mail}
    assert report(call, by_agent=False).accepted()["format"] == format


@pytest.mark.parametrize("by_agent", [False, True])
@pytest.mark.parametrize(
    ("input", "refused"),
    [
        ({"query": "{ order(id: ${ input.x }) { id } }"}, True),
        ({"query": "${ input.x }"}, True),
        ("${ input }", True),
        ({"query": "query($id: ID!) { order(id: $id) { id } }", "variables": {"id": "${ input.x }"}}, False),
        ({"query": "${ unescaped(state.?q.orValue('{ id }')) }"}, False),
    ],
)
def test_data_in_a_graphql_query_is_refused(input, refused, by_agent):
    call = {"tool": "graphql.query", "connection": "it", "input": input}
    assert codes(call, by_agent=by_agent) == ["data_in_query"] * refused


@pytest.mark.parametrize(
    ("tool", "refused"),
    [
        ({"input": {"url": "${ args.x }"}}, True),
        ({"input": "${ args }"}, True),
        ({"input": {"url": "https://${ args.x }/a"}}, True),
        ({"input": {"url": "https:/${ unescaped(args.x) }"}}, True),
        ({"input": {"url": "https://a.example${ args.x }"}}, True),
        ({"input": {"url": "${ input.base }${ args.x }"}}, True),
        ({"input": {"url": "${ args.x }", "method": "${ args.x }"}}, True),
        ({"input": {"url": "${ args.x }", "method": "POST"}, "action_class": "read"}, True),
        ({"input": {"url": "https://a.example/${ args.x }"}}, False),
        ({"input": {"url": "${ input.base }?q=${ args.x }"}}, False),
        ({"input": {"url": "${ input.base }", "query": {"q": "${ args.x }"}}}, False),
        ({"input": {"url": "${ args.x }"}, "connection": "it"}, False),
        ({"input": {"url": "${ args.x }"}, "action_class": "write"}, False),
        ({"input": {"url": "${ args.x }", "method": "POST"}}, False),
    ],
)
def test_a_model_chooses_a_host_only_for_a_call_that_needs_approval(tool, refused):
    assert codes({"tool": "http.request", **tool}, by_agent=True) == ["model_chooses_host"] * refused
