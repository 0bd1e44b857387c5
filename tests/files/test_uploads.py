import hashlib
import os

import pytest

from tests.files.helpers import PDF, content, upload
from workflows.files import storage
from workflows.language import files


def test_the_bytes_come_back_as_they_were_sent(api):
    sent = os.urandom(2 * storage.CHUNK + 1)
    file = upload(api, "Příloha.pdf", sent, "application/pdf")
    digest = hashlib.sha256(sent).hexdigest()
    described = {"name": "Příloha.pdf", "size": len(sent), "content_type": "application/pdf", "sha256": digest}
    assert file == {"file": file["file"], **described} == api.get(f"/files/{file['file']}")
    reply = api.send("GET", f"/files/{file['file']}/content")
    assert (reply.getvalue(), reply["Content-Type"], reply["Content-Length"]) == (
        sent,
        "application/pdf",
        str(len(sent)),
    )


@pytest.mark.parametrize(
    ("declared", "name", "kept"),
    [
        ("application/x-www-form-urlencoded", "PHOTO.JPG", "image/jpeg"),
        ("Text/CSV; charset=utf-8", "a.pdf", "text/csv"),
        ("nonsense\r\n", "a.tar.gz", "application/octet-stream"),
        (None, "data:text,html", "application/octet-stream"),
    ],
)
def test_the_type_is_the_declared_one_or_else_the_names(declared, name, kept):
    assert files.media_type(declared, name) == kept


def test_a_name_loses_its_folders_and_its_disguise():
    assert files.clean_name("C:\\scans\\Mu\u0308ller 9\u202fAM\u202efdp.exe\n") == "Müller 9\u202fAMfdp.exe"


def test_a_mistaken_upload_is_refused_with_its_cause(api):
    for path, body, headers, cause in [
        ("/files", PDF, {}, "name has 1 to 255"),
        ("/files?name=a", b"", {}, "is empty"),
        ("/files?name=a", PDF, {"Content-Type": "multipart/form-data; boundary=x"}, "--data-binary"),
    ]:
        reply = api.send("POST", path, body, headers)
        assert (reply.status_code, cause in reply.json()["detail"]) == (400, True)


def test_a_repeated_upload_gives_the_first_file(api):
    key = {"Idempotency-Key": "scan"}
    assert upload(api, **key) == upload(api, **key) != upload(api.member("ann"), **key)
    assert api.refusal("POST", "/files?name=scan.pdf", b"other", key) == (409, "idempotency_conflict")


def test_an_upload_is_its_uploaders_alone(api):
    ann = api.member("ann")
    file = upload(ann)
    assert [content(each, file) for each in (ann, api, api.new_tenant())] == [PDF, 404, 404]
    assert api.pages().get(f"/inbox/files/{file['file']}/").status_code == 404


def test_a_page_shows_only_pictures_and_pdfs_and_lets_nothing_run(api):
    pages = api.pages()
    for kind, shown in [
        ("image/png", True),
        ("image/svg+xml", False),
        ("text/html", False),
        ("text/javascript", False),
    ]:
        reply = pages.get(f"/inbox/files/{upload(api, 'a', b'<script>', kind)['file']}/?preview")
        expected = (kind, "inline") if shown else ("application/octet-stream", "attachment")
        assert (reply["Content-Type"], reply["Content-Disposition"].partition(";")[0]) == expected
        assert (reply["Content-Security-Policy"][:8], reply["X-Content-Type-Options"]) == ("sandbox;", "nosniff")
