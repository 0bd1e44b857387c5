"""An OpenID provider on loopback. It checks what a real one does, and signs real tokens."""

import base64
import hashlib
import json
import secrets
import threading
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

CLIENT, SECRET = "stepwell", "the-clients-secret"


@cache
def key(name):
    return ec.generate_private_key(ec.SECP256R1()) if name == "curve" else rsa.generate_private_key(65537, 2048)


class Provider(ThreadingHTTPServer):
    """Whoever comes is signed in as `account`. `claims` overrides what the token says; None leaves a claim out."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.issuer = f"{self.url}/{secrets.token_hex(4)}"
        self.account, self.claims, self.grants = {}, {}, {}
        self.published = self.signs_with = key("first")
        self.algorithm, self.methods, self.down = "RS256", ["client_secret_basic"], False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def configuration(self, request, query):
        names = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
        names |= {"userinfo_endpoint": "userinfo", "jwks_uri": "keys"}
        addresses = {field: f"{self.issuer}/{name}" for field, name in names.items()}
        return 200, {"issuer": self.issuer, "token_endpoint_auth_methods_supported": self.methods, **addresses}

    def keys(self, request, query):
        kind = jwt.algorithms.ECAlgorithm if self.algorithm == "ES256" else jwt.algorithms.RSAAlgorithm
        return 200, {"keys": [kind.to_jwk(self.published.public_key(), as_dict=True) | {"kid": "current"}]}

    def authorize(self, request, query):
        assert (query["client_id"], query["response_type"], query["code_challenge_method"]) == (CLIENT, "code", "S256")
        self.grants[code := secrets.token_hex()] = query
        return 302, f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"

    def token(self, request, query):
        form = dict(parse_qsl(request.rfile.read(int(request.headers["Content-Length"])).decode()))
        basic = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        given = basic if "client_secret_basic" in self.methods else f"{form['client_id']}:{form.get('client_secret')}"
        grant = self.grants.pop(form["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        expected = (f"{CLIENT}:{SECRET}", grant.get("code_challenge"), grant.get("redirect_uri"))
        if (given, proof, form["redirect_uri"]) != expected:
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": CLIENT, "iat": now, "exp": now + 300, "nonce": grant["nonce"]}
        claims = {name: value for name, value in (claims | self.account | self.claims).items() if value is not None}
        signed = jwt.encode(claims, self.signs_with, self.algorithm, {"kid": "current"})
        return 200, {"access_token": "granted", "token_type": "Bearer", "id_token": signed}

    def userinfo(self, request, query):
        return (200, self.account) if request.headers["Authorization"] == "Bearer granted" else (401, {})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        route = getattr(self.server, address.path.rpartition("/")[2].removeprefix("openid-"), None)
        status, reply = route(self, dict(parse_qsl(address.query))) if route and not self.server.down else (503, {})
        self.send_response(status)
        self.send_header(*(("Location", reply) if status == 302 else ("Content-Type", "application/json")))
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass
