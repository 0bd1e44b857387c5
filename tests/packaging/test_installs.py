"""Stepwell as users install it: outside the checkout, from a wheel or from git, as root or as an ordinary user."""

import os
import pwd
import re
import shutil
import subprocess
import sys

import pytest
import urllib3

from tests.support.processes import ROOT, survivors
from tests.support.waiting import eventually

pytestmark = pytest.mark.packaging


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def committed_copy(folder):
    """The work tree as a repository of its own, so that what is not yet committed is tested too."""
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard", "-z"], cwd=ROOT, text=True)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "copy"],
    ):
        run("git", *arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return folder


def from_wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def install(python, environment, requirement):
    run(python, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    run(*pip, "install", "--quiet", "--constraint", ROOT / "constraints.txt", requirement)
    return (environment / "bin/stepwell",)


def check_demo(processes, folder):
    demo = processes.serve(
        "up", "--demo", STEPWELL_DATA_DIR=folder, STEPWELL_ALLOWED_NETWORKS=None, STEPWELL_SECRET_KEY=None
    )
    started = demo.api("POST", "/runs", {"workflow": "claim", "input": {"claim_id": "P-1", "amount": 10}})
    assert demo.until(started["id"], "completed")["output"]["paid"]
    page = urllib3.request("GET", f"{demo.url}/login/").data.decode()
    assets = re.findall(r'"(/static/[^"]+)"', page)
    assert {urllib3.request("GET", demo.url + asset).status for asset in assets} == {200}
    eventually(lambda: "Stepwell is up" in demo.output)
    family = demo.family()
    assert (demo.stop(), survivors(family)) == (0, [])


def test_the_demo_runs_from_a_wheel(processes, tmp_path):
    """As root, the database's user cannot enter this environment, so this also covers the copying of its programs."""
    processes.command = install(sys.executable, tmp_path / "venv", from_wheel(committed_copy(tmp_path / "source")))
    check_demo(processes, processes.data_folder())


def test_the_demo_runs_from_git_as_an_ordinary_user(processes, tmp_path):
    home = processes.data_folder().parent
    python = sys.executable
    if os.geteuid() == 0:
        user, python = pwd.getpwnam("daemon"), "/usr/bin/python3"  # root's own Python may be out of that user's reach
        os.chown(home, user.pw_uid, user.pw_gid)
        processes.options = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "cwd": home}
    processes.command = install(python, home / "venv", f"git+file://{committed_copy(tmp_path / 'source')}")
    check_demo(processes, home / ("long-" * 20) / "data")  # too long a path for a socket
