"""The embedded model's download, from a hub of our own."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ctxchat.core.error import ModelError
from ctxchat.providers.local.embedded import weights_of
from ctxchat.providers.local.fetch import fetch

WEIGHTS = bytes(range(256)) * 30_000


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        whole = WEIGHTS if self.path.endswith(".safetensors") else b"{}"
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(whole) - start)
        self.send_header("ETag", f'"{hashlib.sha256(whole).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return whole[start:]

    def do_GET(self):
        body = self.do_HEAD()
        self.server.lengths.append(len(body))
        self.wfile.write(self.server.spoil(body) if len(body) > 2 else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as http:
        http.ranges, http.spoil, http.lengths = True, bytes, []
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda _, name: f"http://127.0.0.1:{http.server_port}/{name}")
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def download():
    reports, weights = [], weights_of("embedded")
    fetch(weights, lambda *figures: reports.append(figures), threading.Event())
    assert weights.fetched and (weights.folder / "model.safetensors").read_bytes() == WEIGHTS
    return reports


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_that_broke_off_goes_on_from_there(hub, ranges):
    hub.ranges, hub.spoil = ranges, lambda body: body[:3_000_000]
    with pytest.raises(ModelError, match="what has arrived is kept"):
        download()
    hub.spoil = bytes
    reports = download()
    assert (hub.lengths[-1] < len(WEIGHTS)) == ranges
    assert reports == sorted(reports) and reports[-1] == (len(WEIGHTS), len(WEIGHTS))


def test_a_damaged_download_is_not_kept(hub):
    hub.spoil = lambda body: body[::-1]
    with pytest.raises(ModelError, match="arrived damaged"):
        download()
    hub.spoil = bytes
    download()


def test_a_download_can_be_stopped(hub):
    stop, weights = threading.Event(), weights_of("embedded")
    fetch(weights, lambda done, whole: done > 1000 and stop.set(), stop)
    assert not weights.fetched
    download()
