"""The examples in `docs/authors/changing.md` are true."""

import json
import re
from pathlib import Path

from tests.support.bus import work

PAGE = (Path(__file__).parents[2] / "docs/authors/changing.md").read_text(encoding="utf-8")


def narrowed(reply, shown):
    """The reply, with only the keys that the page shows."""
    if isinstance(shown, dict):
        return {key: narrowed(reply[key], value) for key, value in shown.items()}
    return [narrowed(*pair) for pair in zip(reply, shown, strict=True)] if isinstance(shown, list) else reply


def test_the_examples_follow_one_another(api):
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        if language == "yaml":
            first, second = text.split("---\n")
            api.run(first, amount=700)
            run = api.start("claim", amount=5000)
            api.post("/workflows", second)
        elif language == "http":
            for request in text.split("\n\n"):
                line, _, body = request.partition("\n")
                reply = api.post(line.split()[1].replace("RUN", run), body.encode())
                work()
        else:
            assert narrowed(reply, json.loads(text)) == json.loads(text)
    assert [(each["status"], each["version"]) for each in api.list("/runs")][:2] == [("waiting", 1), ("cancelled", 1)]
