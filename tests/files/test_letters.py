import io
import json
import subprocess
import sys

import pytest
from pypdf import PdfReader

from workflows.testing import Sandbox

NAMES = ["Řehoř Šťastný", "Ștefan Győző Đurić", "Ġużeppi Ħili", "Αλέξανδρος", "Їжакевич Ґанна", "Արամ", "გიორგი"]


def flow(template, **more):
    given = {"template": template, "data": "${ input }", **more}
    step = {"id": "write", "kind": "call", "tool": "document.render", "input": given, "set": {"pdf": "${ result }"}}
    return json.dumps({"id": "letter", "steps": [step]})


def render(template, **data):
    box = Sandbox(flow(template))
    box.use_real("document.render")
    run = box.start("letter", data)
    if run.status != "completed":
        return run.incident().error["message"]
    pages = PdfReader(io.BytesIO(box.download(run.state["pdf"]))).pages
    return [line.strip() for page in pages for line in page.extract_text().splitlines()]


def test_names_in_europes_scripts_come_out_right_in_every_face():
    template = "{% for name in names %}\n{{ name }} **{{ name }}** *{{ name }}* ***{{ name }}***\n{% endfor %}"
    assert render(template, names=NAMES) == [" ".join([name] * 4) for name in NAMES]
    assert render("{{ name | upcase }}", name="Mu\u0308ller გიო") == ["MÜLLER გიო"]


@pytest.mark.parametrize("template", ["{{ it }}", "- **{{ it }}**", "| a |\n|-|\n| {{ it }} |", "a\n${ input.it }"])
def test_data_stays_text(template):
    lines = ["1. *a* | _b_ &amp; \\", "# <b>c</b> <img src='x'/>", "{{ it }} {% if", "---"]
    assert [line.lstrip("• ") for line in render(template, it="\r\n".join(lines)) if line != "a"] == lines


def test_a_long_table_goes_on_with_its_header_and_an_optional_value_may_be_missing():
    template = "# Claim\n| Item | EUR |\n|-|-:|\n{% for n in all %}\n| Part {{ n }} | 2 |\n{% endfor %}\n\n"
    lines = render(
        template + "{% if note %}Note{% endif %}{{ by | default: 'Us' }} **{{ no }}**", all=[*range(60)], no=None
    )
    assert (lines[:3], lines.count("Item EUR"), lines[-2:]) == (
        ["Claim", "Item EUR", "Part 0 2"],
        2,
        ["Part 59 2", "Us"],
    )


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("Dear\n{{ nmae }}", "In line 2: `data` has no `nmae`"),
        ("{{ all }}", "`all` is not text"),
        ("{{ name }}", "`王` (U+738B) cannot be printed"),
        ("שלום", "cannot be printed"),
        ("{% for a in (1..5000) %}word {% endfor %}", "without a line break"),
        ("{% for a in (1..999) %}{% for b in (1..999) %}x{% endfor %}{% endfor %}", "limit"),
    ],
)
def test_a_letter_that_would_be_wrong_is_not_made(template, cause):
    assert cause in render(template, name="王", all=[1])


def test_a_broken_template_is_refused_on_saving(api):
    for template in ("{% if a %}", "{% include 'other' %}"):
        assert api.refusal("POST", "/workflows", flow(template)) == (400, "invalid_definition")


@pytest.mark.servers
def test_its_libraries_are_not_loaded_before_it_is_used():
    heavy = "{'reportlab', 'liquid', 'markdown_it', 'boto3'} & set(sys.modules)"
    code = f"import sys, django; django.setup(); import config.urls; print({heavy})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
