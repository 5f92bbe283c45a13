"""The guard and the routes, over plain HTTP to a server that the tests start."""

import json
import os
import socket
import uuid
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import numpy as np
import psutil
import pytest

from antrum import AntrumError
from antrum_dashboard import wire
from antrum_dashboard.api import MAX_BODY_BYTES
from antrum_dashboard.server import serve
from browser import dashboard

BOX = [[5, 0, 0], [6, 16, 20]]
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
    "Sec-WebSocket-Version": "13",
}


class Client:
    def __init__(self, link):
        address = urlsplit(link)
        self.port, self.token = address.port, address.query.removeprefix("token=")
        self.project = json.loads(self.ask("/api/queue").content)["project"]["id"]

    def ask(self, path, body=None, **headers):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            headers = {"Cookie": f"antrum-token-{self.port}={self.token}"} | headers
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.content = response.read()
            return response

    def slice_path(self, case, box=BOX):
        return "/api/slice?" + urlencode({"project": self.project, "case": case.name, "box": json.dumps(box)})

    def frame(self, of, labels=None, **changes):
        header = {"project": self.project, "case": of.name, "box": BOX, "parent": None, "scope": [1, 2], "seconds": 1}
        labels = np.ones(16 * 20) if labels is None else labels
        return wire.pack(header | {"key": uuid.uuid4().hex} | changes, np.asarray(labels, np.uint8))


@pytest.fixture(scope="module")
def client(link):
    return Client(link)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Cookie": ""}, 401),
        ({"Cookie": "antrum-token-{port}=wrong"}, 401),
        ({"Cookie": "antrum-token-{port}=\xe9"}, 401),
        ({"Host": "example.invalid:{port}"}, 403),
        ({"Host": "127.0.0.1:1"}, 403),
        ({"Origin": "http://example.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "https://127.0.0.1:{port}"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_stranger_gets_nothing_and_changes_nothing(clinic, client, headers, status):
    case = clinic.queued()
    (item,) = clinic.waiting()
    headers = {name: value.format(port=client.port) for name, value in headers.items()}
    reads = ["/", "/?token=wrong", "/_stcore/health", "/favicon.png", "/editor/main.js", "/api/queue"]
    writes = {"/api/save": client.frame(case), "/api/skip": json.dumps({"project": client.project, "item": item.id})}
    for path, body in (dict.fromkeys([*reads, client.slice_path(case)]) | writes).items():
        response = client.ask(path, body, **headers)
        assert (response.status, response.getheader("Set-Cookie")) == (status, None), path
    assert client.ask("/_stcore/stream", **WEBSOCKET, **headers).status == 403
    assert len(clinic.history(case)) == 1 and clinic.waiting() == [item]


def test_the_page_s_own_websocket_is_let_through(client):
    assert client.ask("/_stcore/stream", Origin=f"http://127.0.0.1:{client.port}", **WEBSOCKET).status == 101


def test_the_link_trades_its_token_for_a_strict_cookie(client):
    response = client.ask(f"/?token={client.token}", Cookie="")
    assert (response.status, response.getheader("Location")) == (303, "/")
    cookie = set(response.getheader("Set-Cookie").split("; "))
    assert {f"antrum-token-{client.port}={client.token}", "HttpOnly", "SameSite=strict"} <= cookie


def test_a_blind_slice_carries_no_model_mask_and_no_slice_is_cached(clinic, client):
    for role, drawn in [("train", 16), ("test", 0)]:
        response = client.ask(client.slice_path(clinic.case(role=role)))
        assert sum(response.content[-16 * 20 :]) == drawn
        assert response.getheader("Cache-Control") == "no-store"


def test_a_save_sent_twice_counts_once(clinic, client):
    case = clinic.case(pseudo=False)
    frame = client.frame(case, seconds=12.5)
    assert client.ask("/api/save", frame).content == client.ask("/api/save", frame).content
    assert [revision.seconds for revision in clinic.history(case)] == [12.5]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"case": "nobody"}, "unknown case"),
        ({"project": "another"}, "another project"),
        ({"box": [[5, 0, 0], [6, 16, 21]]}, "not inside"),
        ({"box": [[6, 16, 20], [5, 0, 0]]}, "not inside"),
        ({"box": [[4, 0, 0], [6, 8, 20]]}, "one voxel thick"),
        ({"box": [[5, 0], [6, 16]]}, "box"),
        ({"labels": [1] * 7}, "7 labels"),
        ({"labels": [9] * 320}, "label value 9"),
        ({"scope": [1, 77]}, "no structure"),
        ({"scope": [256]}, "scope"),
        ({"scope": []}, "scope"),
        ({"parent": 10**6}, "parent"),
        ({"parent": 10**30}, "parent"),
        ({"key": "pseudo:1:1"}, "key"),
        ({"seconds": float("nan")}, "seconds"),
    ],
)
def test_a_bad_save_is_refused_with_its_cause(clinic, client, changes, cause):
    case = clinic.case(pseudo=False)
    response = client.ask("/api/save", client.frame(case, **changes))
    assert response.status in (400, 409) and cause in response.content.decode()
    assert not clinic.history(case)


@pytest.mark.parametrize("path", ["/api/save", "/api/skip"])
def test_a_malformed_or_oversized_body_is_refused(client, path):
    for body in (b"", b"\xff" * 9, b"\x02\0\0\0[]", b"{}"):
        assert client.ask(path, body).status == 400
    assert client.ask(path, bytes(MAX_BODY_BYTES + 1)).status == 413


def test_a_bad_request_for_a_slice_is_refused(clinic, client):
    case = clinic.case()
    for path in ("/api/slice", client.slice_path(case, "x"), client.slice_path(case, [[0, 0, 0], [12, 16, 20]])):
        assert client.ask(path).status == 400


def test_the_server_listens_on_loopback_alone_and_leaves_home_empty(own_clinic, tmp_path):
    (home := tmp_path / "home").mkdir()
    wishes = {"HOME": str(home), "STREAMLIT_SERVER_BASE_URL_PATH": "elsewhere"}
    earlier = psutil.Process().children()
    with dashboard(own_clinic().project.folder, env=os.environ | wishes) as link:
        client = Client(link)
        assert client.ask("/_stcore/health").content == b"ok"
        (server,) = set(psutil.Process().children()) - set(earlier)
        listening = [tuple(end.laddr) for end in server.net_connections() if end.status == psutil.CONN_LISTEN]
        assert listening == [("127.0.0.1", client.port)]
    assert not list(home.iterdir())


def test_a_named_port_that_is_taken_is_refused(clinic):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(AntrumError, match="is in use"):
        serve(clinic.project.folder, port=taken.getsockname()[1], reviewer="a", open_browser=False, announce=print)
