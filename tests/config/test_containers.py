"""What can be known of the Dockerfile and the compose file without a container engine."""

import json
import re
import tomllib

import yaml
from django.core.management import load_command_class

from config.processes.supervisor import GRACE
from tests.support.processes import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text()
NODES = [each for each in yaml.safe_load((ROOT / "compose.yaml").read_text())["services"].values() if "build" in each]


def test_the_image_is_built_from_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packed = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    copied = {
        path for paths in re.findall(r"^COPY (?!--)(.*) \S+$", DOCKERFILE, re.MULTILINE) for path in paths.split()
    }
    assert copied == {*packed, project["project"]["readme"], "pyproject.toml", "constraints.txt"}


def test_each_container_has_a_command_that_parses_settings_that_exist_and_time_to_drain():
    documented = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    default = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    for name, *arguments in (default, *(node["command"] for node in NODES)):
        load_command_class("config", name).create_parser("stepwell", name).parse_args(arguments)
    for node in NODES:
        assert [name for name in node["environment"] if f"`{name}`" not in documented] == []
        assert int(node["stop_grace_period"].removesuffix("s")) > GRACE + 5
    assert {node["command"][0] for node in NODES} == {"migrate", "web", "worker", "beat"}
