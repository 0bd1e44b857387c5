import datetime
import ipaddress
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.test import override_settings

from tests.connectors.test_http import call, error_of
from tests.support.service import Service


@pytest.fixture
def secure(tmp_path):
    """A service with a certificate of its own making, and that certificate's file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    day = datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "service.pem"
    file.write_bytes(
        certificate.public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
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
