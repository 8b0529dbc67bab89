import json
import socket
import ssl
import stat
import subprocess

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

import periop
from periop.core.errors import InputError
from periop.server.network import bind
from periop.server.service import LARGEST_BODY
from tests.server.support import TOKEN, Server, answer, potassium


@pytest.fixture
def stranger(server):
    with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as client:
        yield client


def test_connections_send_without_delay():
    with (
        bind("127.0.0.1", 0, "--port") as door,
        socket.create_connection(door.getsockname()),
        door.accept()[0] as connection,
    ):
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_only_health_answers_without_a_token(server, stranger):
    documented = server.http.get("/openapi.json").json()["paths"]
    others = ["/", "/worklist", "/docs", "/openapi.json", "/static/risk.js", "/v1/read", "/nowhere"]
    for path in {*documented, *others} - {"/health"}:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
            for method in ("GET", "POST"):
                assert stranger.request(method, path, headers=headers).status_code == 401
    assert stranger.get("/health").json() == {"status": "ok"}


def test_a_named_token_is_audited_until_it_is_revoked(server, stranger):
    token = periop.token("Night technician", folder=server.folder)
    server.send(potassium("MRN-AUDIT", 7.3, name="Private^Person"))
    server.worklist()
    stranger.post("/sign-in", data={"token": token})
    listed = {each["patient_id"]: each for each in stranger.get("/v1/worklist").json()["patients"]}
    call = {"findings": [each["id"] for each in listed["MRN-AUDIT"]["findings"]], "called": "Nurse"}
    elsewhere = {"Origin": "http://127.0.0.1:1"}
    assert stranger.post("/v1/worklist/callbacks", json=call, headers=elsewhere).status_code == 403
    assert stranger.post("/v1/worklist/callbacks", json=call | {"called": ""}).status_code == 422
    assert stranger.post("/v1/worklist/callbacks", json=call).status_code == 200
    assert stranger.post("/v1/worklist/callbacks", json=call).status_code == 409
    labs = [{"patient_id": "MRN-AUDIT", "time": "2024-06-01 08:00", "test": "sodium", "value": 140}]
    assert stranger.post("/v1/predict", json={"labs": labs, "patients": []}).status_code == 200

    lines = map(json.loads, (server.folder / "audit.jsonl").read_text().splitlines())
    done = {(e["who"], e["action"]) for e in lines if "MRN-AUDIT" in e.get("patients", ())}
    assert {("Night technician", a) for a in ("view worklist", "acknowledge", "score")} <= done
    metrics = server.http.get("/metrics").text
    assert not any(secret in server.log + metrics for secret in ("MRN-AUDIT", "Private", token))
    names = {family.name for family in text_string_to_metric_families(metrics)}
    assert {
        "periop_request_seconds",
        "periop_predictions",
        "periop_messages",
        "periop_feed",
    } <= names

    for name in ("", "store.sqlite", "store.sqlite-wal", "audit.jsonl", "tokens.txt"):
        assert stat.S_IMODE((server.folder / name).stat().st_mode) & 0o077 == 0
    assert token not in (server.folder / "tokens.txt").read_text()
    periop.token("Night technician", folder=server.folder, revoke=True)
    assert stranger.get("/v1/worklist").status_code == 401


def test_a_large_body_is_refused_whether_or_not_it_says_its_size(server):
    pieces = [b" " * (LARGEST_BODY // 4)] * 5
    for content in (b"".join(pieces), iter(pieces)):
        assert server.http.post("/v1/predict", content=content).status_code == 413


@pytest.mark.parametrize(
    ("options", "token", "reason"),
    [
        ({"mllp_port": 0, "host": "0.0.0.0"}, TOKEN, "needs --mllp-allow"),
        ({"mllp_port": 0, "mllp_allow": ["0.0.0.0/0"]}, TOKEN, "would allow everyone"),
        ({"host": "0.0.0.0"}, "short", "16 characters"),
        ({"mllp_port": 0, "mllp_tls": True}, TOKEN, "add --tls-cert"),
        ({"history": "extract"}, TOKEN, "need --mllp-port"),
        ({"timezone": "Mars/Olympus"}, TOKEN, "Mars/Olympus"),
    ],
)
def test_unsafe_or_wrong_options_stop_the_start(tmp_path, monkeypatch, options, token, reason):
    monkeypatch.setenv("PERIOP_TOKEN", token)
    with pytest.raises(InputError, match=reason):
        periop.serve("unread", port=0, folder=tmp_path, **options)


def test_a_port_in_use_is_named(server, tmp_path):
    with pytest.raises(InputError, match=f"port {server.mllp_port}"):
        periop.serve("unread", port=server.mllp_port, folder=tmp_path)


def test_tls_client_certificates_and_the_allow_list(lab_model, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True)
    anonymous, known = (ssl.create_default_context(cafile=certificate) for _ in range(2))
    known.load_cert_chain(certificate, key)
    options = ["--tls-cert", certificate, "--tls-key", key, "--mllp-client-ca", certificate]

    def exchange(context, source):
        try:
            plain = socket.create_connection(("127.0.0.1", server.mllp_port), 60, (source, 0))
            with context.wrap_socket(plain, server_hostname="127.0.0.1") as secured:
                secured.sendall(b"\x0b" + potassium("7", 4).encode() + b"\x1c\r")
                return secured.recv(4096)
        except (ssl.SSLError, ConnectionError):
            return b""

    options += ["--mllp-allow", "127.0.0.1"]
    with Server(tmp_path, lab_model, *options, token="", verify=anonymous) as server:
        assert server.url.startswith("https://127.0.0.1:")
        assert server.http.get("/v1/models").status_code == 200  # by the token made at the start
        assert answer(exchange(known, "127.0.0.1")) == ("AA", "")
        assert exchange(anonymous, "127.0.0.1") == exchange(known, "127.0.0.2") == b""
