"""`docs/operators/production.md` and `docs/operators/runbook.md` are true."""

import io
import re
import shlex

from django.core.management import call_command, load_command_class

from config import doctor
from tests.support.processes import ROOT
from workflows.bus import pause


def test_the_commands_parse_and_those_for_the_pause_work(clock):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/operators/production.md").read_text(), re.DOTALL)
    paused = []
    for _, name, *arguments in map(shlex.split, "".join(blocks).splitlines()):
        load_command_class("config", name).create_parser("stepwell", name).parse_args(arguments)
        if name in ("pause", "resume"):
            call_command(name, *arguments, stdout=io.StringIO())
            paused.append(pause.current() is not None)
    assert paused == [True, False]


def test_the_runbook_lists_every_check():
    opening = (ROOT / "docs/operators/runbook.md").read_text().split("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", opening, re.MULTILINE) == list(doctor.CHECKS)
