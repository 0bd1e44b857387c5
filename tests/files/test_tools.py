"""Files in calls: HTTP, mail and Python."""

import email
import email.policy
import gzip
import json

import pytest

from tests.connectors.support import SECRET, connect, definition
from tests.connectors.test_smtp import mailbox  # noqa: F401
from tests.files.helpers import PDF, content, upload
from tests.support.service import Answer
from workflows import sdk, tools
from workflows.language import limits
from workflows.models import FileLink

BINARY = {"Content-Type": "application/pdf"}


def call(api, tool, given, **data):
    """The result, or the error."""
    connection = "it" if tools.TOOLS[tool].connector else None
    run = api.settled(api.run(definition(tool, given, connection=connection), **data))
    return run["output"]["result"] if run["status"] == "completed" else api.incident(run["id"])["error"]


@pytest.fixture
def http(api, service):
    connect(api, "http", {"base_url": service.url, "headers": {"Content-Type": "text/xml"}}, {"api_key": SECRET})
    return lambda given, **data: call(api, "http.request", {"path": "a", **given}, **data)


def test_a_file_is_sent_as_the_body_or_in_a_form(api, service, http):
    file = upload(api, 'Přehled "1".pdf')
    service.answer("/a", Answer(body={}), Answer(body={}))
    http({"method": "PUT", "body": "${ input.file }"}, file=file)
    fields = {"scan": ["${ input.file }"] * 2, "note": "é\r\n--", "none": None, "meta": {"n": 1}}
    http({"method": "POST", "multipart": fields, "headers": {"Content-Type": "multipart/form-data"}}, file=file)
    plain, form = service.received
    assert (plain.body, plain.headers["Content-Type"]) == (PDF, "application/pdf")
    head = f"Content-Type: {form.headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + form.body, policy=email.policy.HTTP).iter_parts()
    assert [(each.get_filename(), each.get_content_type(), each.get_payload(decode=True)) for each in parts] == [
        *[("Přehled %221%22.pdf", "application/pdf", PDF)] * 2,
        (None, "text/plain", "é\r\n--".encode()),
        (None, "application/json", b'{"n": 1}'),
    ]


@pytest.mark.parametrize(
    ("headers", "body", "name"),
    [
        (BINARY | {"Content-Disposition": "attachment; filename*=UTF-8''..%2F%C5%99.pdf"}, b"%PDF only ASCII", "ř.pdf"),
        ({"Content-Type": "image/png", "Content-Encoding": "gzip"}, PDF, "a.png"),
        ({"Content-Type": "application/octet-stream; charset=latin-1"}, PDF, "a.bin"),
        ({"Content-Type": "application/x-ledger"}, b"x" * (limits.DATA_BYTES.value + 70_000), "a"),
    ],
    ids=["named", "compressed", "binary", "large"],
)
def test_a_reply_that_is_not_text_becomes_a_file_of_the_case(api, service, http, headers, body, name):
    service.answer("/a", Answer(body=gzip.compress(body) if "Content-Encoding" in headers else body, headers=headers))
    file = http({})["body"]
    assert (file["name"], content(api, file) == body) == (name, True)


def test_text_is_a_file_on_request_unless_it_holds_a_secret(api, service, http):
    csv = {"Content-Type": "text/csv"}
    service.answer("/a", Answer(body=b"\xe9;1", headers=csv), Answer(body=f"key;{SECRET}".encode(), headers=csv))
    assert content(api, http({"as_file": True})["body"]) == b"\xe9;1"
    assert "holds a secret" in http({"as_file": True})["message"]


def test_a_download_that_breaks_off_is_no_file(api, service, http):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\nContent-Length: 9000000\r\n\r\n"
    service.answer("/a", Answer(wire=lambda socket: socket.write(head + b"x" * 5_000_000)))
    assert (http({})["code"], FileLink.objects.of(api.tenant).count()) == ("connection_error", 0)


def test_a_file_that_a_service_or_an_expression_describes_is_neither_sent_nor_readable(api, service, http):
    private = upload(api.member("owner"))
    service.answer("/a", Answer(body=private))
    assert http({})["body"] == private
    assert http({"method": "POST", "body": private})["code"] == "unknown_file"
    own = upload(api)
    assert http({"method": "POST", "body": own | {"name": "b.exe"}}, file=own)["code"] == "altered_file"
    assert call(api, "signal.send", {"name": "n", "key": "k", "payload": private})["code"] == "tool_error"
    assert "id" in call(api, "signal.send", {"name": "n", "key": "k", "payload": own}, file=own)
    assert (len(service.received), content(api, private)) == (1, 404)


def test_a_mail_carries_attachments(api, mailbox):  # noqa: F811
    box, sent = mailbox(), {"Žádost.pdf": PDF * 500, "a.txt": b".\r\n.\n", "fwd.eml": b"Subject: x"}
    mail = {
        "to": "zoe@example.com",
        "subject": "Hi",
        "text": ".\nBye",
        "html": "<p>Hi",
        "attachments": "${ input.all }",
    }
    assert call(api, "email.send", mail, all=[upload(api, *each) for each in sent.items()])["refused"] == {}
    (message,) = box.messages()
    assert {each.get_filename(): each.get_payload(decode=True) for each in message.iter_attachments()} == sent
    assert message.get_body(["plain"]).get_content() == ".\r\nBye\r\n"
    assert int(box.envelopes[0].mail_options[0].partition("=")[2]) == len(box.envelopes[0].content)


def test_a_python_tool_reads_makes_and_passes_on_only_its_runs_files(api, monkeypatch):
    monkeypatch.setitem(tools.TOOLS, "test.files", None)  # which removes it afterwards

    @sdk.tool("test.files")
    def stamp(input, context):
        context.make_file("draft.txt", "not returned")
        sdk.start("next", {"file": input}, tenant=context.tenant)
        with context.open_file(input) as file:
            return context.make_file("out.pdf", file)

    api.publish(json.dumps({"id": "next", "steps": [{"id": "done", "kind": "end"}]}))
    private = upload(api.member("owner"))
    assert content(api, call(api, "test.files", "${ input.file }", file=upload(api))) == PDF
    assert "no such file" in call(api, "test.files", private)["message"]
    assert sorted(FileLink.objects.of(api.tenant).values_list("file__name", flat=True)) == [
        "out.pdf",
        *["scan.pdf"] * 2,
    ]
