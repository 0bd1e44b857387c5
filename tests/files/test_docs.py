"""The examples in the page about files are true."""

import io
import json
import re

from pypdf import PdfReader

from tests.connectors.support import connect
from tests.connectors.test_smtp import mailbox  # noqa: F401
from tests.files.helpers import PDF, upload
from tests.support.processes import ROOT
from tests.support.service import Answer
from workflows import tools
from workflows.language import files

BLOCKS = dict(
    re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/authors/files.md").read_text(), re.MULTILINE | re.DOTALL)
)


def test_the_workflow_archives_the_photos_and_mails_a_letter(api, service, mailbox):  # noqa: F811
    box, definition = mailbox(), BLOCKS["yaml"].replace("connection: mail", "connection: it")
    connect(api, "http", {"base_url": service.url}, name="archive")
    service.answer("/claims", Answer(body={}))
    api.output(api.run(definition, name="Zoë *Černá*", email="zoe@example.com", photos=[upload(api, "a|b.pdf")]))
    (letter,) = box.messages()[0].iter_attachments()
    text = PdfReader(io.BytesIO(letter.get_content())).pages[0].extract_text()
    assert text.splitlines()[1:] == ["Dear Zoë *Černá*,", "We have received 1 files:", "File Bytes", "a|b.pdf 265"]
    assert (letter.get_filename(), PDF in service.received[0].body) == ("receipt.pdf", True)
    assert files.is_file(json.loads(BLOCKS["json"]))


def test_the_python_example_passes(monkeypatch):
    monkeypatch.setitem(tools.TOOLS, "statements.debits", None)  # which removes it afterwards
    exec(BLOCKS["python"], examples := {})
    examples["test_only_debits_stay"]()
