"""The guard and the routes, over plain HTTP to a server that the tests start."""

import os
import socket
import uuid
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest

from antrum import AntrumError
from antrum.ledger.database import project_id
from antrum_dashboard import wire
from antrum_dashboard.api import MAX_BODY_BYTES, build_api
from antrum_dashboard.server import serve
from browser import REVIEWER, dashboard

BOX = [[6, 0, 0], [7, 16, 20]]
"""Axial slice 5, on the screen."""
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
    "Sec-WebSocket-Version": "13",
}


class Client:
    def __init__(self, link, project, reviewer=REVIEWER):
        address = urlsplit(link)
        self.port, self.token = address.port, address.query.removeprefix("token=")
        with project.ledger.read() as db:
            self.own = {"project": project_id(db), "reviewer": reviewer}

    def ask(self, path, body=None, **headers):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            headers = {"Cookie": f"antrum-token-{self.port}={self.token}"} | headers
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            response.content = response.read()
            return response

    def frame(self, of, labels=None, **changes):
        """One that every route takes."""
        header = {"case": of.name, "box": BOX, "parent": None, "scope": [1, 2], "seconds": 1, "key": uuid.uuid4().hex}
        header |= {"item": 1, "comment": "look", "plane": 0, "shares": [0.5]}
        return wire.pack(self.own | header | changes, np.asarray(np.ones(16 * 20) if labels is None else labels, "u1"))


@pytest.fixture(scope="module")
def client(clinic, link):
    return Client(link, clinic.project)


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
    pages = ["/", "/?token=wrong", "/overview", "/cases", "/models", "/jobs", "/favicon.png", "/editor/main.js"]
    reads = [*pages, "/_stcore/health", "/_stcore/host-config", "/media/a.png", "/app/static/a"]
    writes = {f"/api{route.path}": client.frame(case, item=item.id) for route in build_api(clinic.project).routes}
    for path, body in (dict.fromkeys(reads) | writes).items():
        response = client.ask(path, body, **headers)
        assert (response.status, response.getheader("Set-Cookie")) == (status, None), path
    assert client.ask("/_stcore/stream", **WEBSOCKET, **headers).status == 403
    assert len(clinic.history(case)) == 1 and clinic.waiting() == [item] and not clinic.project.history(case.name).flags


def test_the_page_s_own_websocket_is_let_through(client):
    assert client.ask("/_stcore/stream", Origin=f"http://127.0.0.1:{client.port}", **WEBSOCKET).status == 101


def test_streamlit_lays_no_dialog_over_a_drawing_when_the_server_is_away(client):
    assert b'"blockErrorDialogs":true' in client.ask("/_stcore/host-config").content


def test_the_link_trades_its_token_for_a_strict_cookie(client):
    response = client.ask(f"/?token={client.token}", Cookie="")
    assert (response.status, response.getheader("Location")) == (303, "/")
    cookie = set(response.getheader("Set-Cookie").split("; "))
    assert {f"antrum-token-{client.port}={client.token}", "HttpOnly", "SameSite=strict"} <= cookie


def test_a_link_keeps_its_page_and_leads_to_no_other_host(client):
    for path, page in [("/cases?case=a+b&", "/cases?case=a+b"), ("//example.invalid/?", "/example.invalid")]:
        assert client.ask(f"{path}token={client.token}", Cookie="").getheader("Location") == page
    from_mail = client.ask(f"/?token={client.token}", **{"Cookie": "", "Sec-Fetch-Site": "cross-site"})
    assert (from_mail.status, from_mail.getheader("Refresh")) == (200, "0; url=/")


def test_a_personal_link_saves_under_its_name_until_it_is_revoked(clinic, client, link):
    user, case = clinic.invite(link), clinic.case(pseudo=False)
    own = Client(user.link, clinic.project, user.name)
    assert own.ask("/api/save", own.frame(case)).status == 200
    clinic.project.revoke_user(user.name)
    assert own.ask("/api/save", own.frame(case)).status == client.ask(f"/?token={user.token}").status == 401
    assert [revision.author for revision in clinic.history(case)] == [user.name]


def test_a_blind_slice_carries_no_model_mask_and_no_slice_is_cached(clinic, client):
    for role, drawn in [("train", 16), ("test", 0)]:
        case = clinic.case(role=role)
        for route, more in (("slice", {}), ("layer", {"revision": clinic.history(case)[0].id})):
            response = client.ask(f"/api/{route}", client.frame(case, **more))
            assert sum(response.content[-16 * 20 :]) == drawn
        assert any(client.ask("/api/layer", client.frame(case)).content[-16 * 20 :]) == bool(drawn)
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
        ({"reviewer": "another"}, f"the link of {REVIEWER}"),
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


@pytest.mark.parametrize("path", ["/api/save", "/api/next"])
def test_a_malformed_or_oversized_body_is_refused(client, path):
    for body in (b"", b"\xff" * 9, b"\x02\0\0\0[]", b"{}"):
        assert client.ask(path, body).status == 400
    assert client.ask(path, bytes(MAX_BODY_BYTES + 1)).status == 413


def test_a_bad_request_for_a_slice_is_refused(clinic, client):
    case = clinic.case()
    for route, changes in [
        ("slice", {"box": "x"}),
        ("slice", {"box": [[0, 0, 0], [12, 16, 20]]}),
        ("slice", {"within": [[0, 0, 0], [1, 2, 2]]}),
        ("layer", {"revision": 10**6}),
        ("between", {}),
        ("flag", {"comment": " "}),
    ]:
        assert client.ask(f"/api/{route}", client.frame(case, **changes)).status == 400, route


def test_the_server_listens_on_loopback_alone_and_leaves_home_empty(own_clinic, tmp_path):
    (home := tmp_path / "home").mkdir()
    wishes = {"HOME": str(home), "STREAMLIT_SERVER_BASE_URL_PATH": "elsewhere"}
    earlier = psutil.Process().children()
    with dashboard((project := own_clinic().project).folder, env=os.environ | wishes) as link:
        client = Client(link, project)
        assert urlsplit(project.add_user("ana").link).port == client.port
        assert client.ask("/_stcore/health").content == b"ok"
        (server,) = set(psutil.Process().children()) - set(earlier)
        listening = [tuple(end.laddr) for end in server.net_connections() if end.status == psutil.CONN_LISTEN]
        assert listening == [("127.0.0.1", client.port)]
    assert not list(home.iterdir())


def test_a_named_port_that_is_taken_is_refused(clinic):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(AntrumError, match="is in use"):
        serve(clinic.project.folder, port=taken.getsockname()[1], reviewer="a", open_browser=False, announce=print)
