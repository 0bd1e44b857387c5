import pytest
from django.test import override_settings

from tests.connectors.test_http import call, error_of
from tests.support.service import Service


@pytest.fixture
def secure(certificate):
    context, file = certificate
    with Service(context) as service:
        yield service, file


def test_https_checks_the_certificate_and_the_address(api, secure, monkeypatch):
    service, certificate = secure
    with override_settings(STEPWELL_ALLOWED_NETWORKS=[]):
        assert error_of(api, {"url": service.url})["code"] == "address_refused"
    assert "CERTIFICATE_VERIFY_FAILED" in error_of(api, {"url": service.url})["message"]
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    for _ in range(2):  # the second time on the same connection
        assert api.output(call(api, {"method": "POST", "url": service.url, "json": [1]}))["result"]["body"] == [1]
