from urllib.parse import quote

PDF = b"%PDF-1.4\n" + bytes(range(256))
TWO_TEAMS = """
id: claim
steps:
  - {id: check, kind: task, roles: [claims], next: pay, set: {answer: "${ result.data }"}}
  - {id: pay, kind: task, roles: [finance]}
"""


def upload(api, name="scan.pdf", content=PDF, content_type="", **headers):
    return api.post(f"/files?name={quote(name)}", content, {"Content-Type": content_type, **headers})


def content(api, file):
    """The bytes, or the status of the refusal."""
    reply = api.send("GET", f"/files/{file['file']}/content")
    return reply.getvalue() if reply.status_code == 200 else reply.status_code


def errors(api, path, body):
    reply = api.send("POST", path, body)
    assert reply.status_code == 400, reply.content
    return [(each["path"], each["code"]) for each in reply.json()["errors"]]
