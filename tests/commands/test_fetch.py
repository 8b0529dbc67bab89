import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import periop
from periop.commands.fetch import DATA_SETS
from periop.core.errors import InputError

FILES = {
    name: name.encode() * 5000 for name in (*DATA_SETS["vitaldb"].files, "vital_files/0001.vital")
}


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.removeprefix("/vitaldb/1.0.0/")
        server.requests.append((name, self.headers["Range"]))
        if name not in server.files:
            return self.send_error(404)
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and server.ranges else 0
        body = server.files[name][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[:1000] if name in server.cut_short else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def publisher(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), Publisher)
    sums = "".join(f"{hashlib.sha256(body).hexdigest()} {name}\n" for name, body in FILES.items())
    server.files = FILES | {"SHA256SUMS.txt": sums.encode()}
    server.requests, server.cut_short, server.ranges = [], set(), True
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def test_files_arrive_once_with_their_license_shown(publisher, tmp_path, capsys):
    periop.fetch("vitaldb", tmp_path, recordings=1, mirror=publisher.url)
    assert contents(tmp_path) == FILES
    assert "Creative Commons Attribution 4.0" in capsys.readouterr().err
    publisher.requests.clear()
    periop.fetch("vitaldb", tmp_path, recordings=1, mirror=publisher.url)
    assert publisher.requests == [("SHA256SUMS.txt", None)]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes(publisher, tmp_path, ranges):
    publisher.cut_short, publisher.ranges = {"lab_data.csv"}, ranges
    with pytest.raises(InputError, match="again to resume"):
        periop.fetch("vitaldb", tmp_path, mirror=publisher.url)
    assert not (tmp_path / "lab_data.csv").exists()
    publisher.cut_short, publisher.requests = set(), []
    periop.fetch("vitaldb", tmp_path, recordings=1, mirror=publisher.url)
    assert ("lab_data.csv", f"bytes={3000 if ranges else 1000}-") in publisher.requests
    assert contents(tmp_path) == FILES


def test_a_wrong_checksum_keeps_nothing(publisher, tmp_path):
    publisher.files["LICENSE.txt"] = b"changed"
    with pytest.raises(InputError, match="does not match its published checksum"):
        periop.fetch("vitaldb", tmp_path, mirror=publisher.url)
    assert contents(tmp_path) == {}


def test_a_users_own_file_is_never_replaced(publisher, tmp_path):
    (tmp_path / "clinical_data.csv").write_text("mine")
    with pytest.raises(InputError, match="differs from the publisher's"):
        periop.fetch("vitaldb", tmp_path, mirror=publisher.url)
    assert (tmp_path / "clinical_data.csv").read_text() == "mine"


def test_without_published_checksums_it_says_so(publisher, tmp_path, capsys):
    del publisher.files["SHA256SUMS.txt"]
    periop.fetch("vitaldb", tmp_path, mirror=publisher.url)
    assert "0 have a published checksum" in capsys.readouterr().err


def test_an_unknown_name_gets_a_suggestion(publisher, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'vitaldb'"):
        periop.fetch("vitaldv", tmp_path, mirror=publisher.url)
