"""Who gets in to the dashboard."""

import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from fleet.dashboard.service import dashboard, dashboard_site
from fleet.dashboard.throttle import Throttle
from fleet.dashboard.totals import Totals
from fleet.dashboard.users import Users
from tests.fleet.servers import free_port

NAME, PASSWORD = "manager", "spring tide 42"
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture
def users(tmp_path):
    Users(tmp_path).set_password(NAME, PASSWORD)
    return Users(tmp_path)


@pytest.fixture
def site(store, tmp_path, users):
    return dashboard_site(store, Totals(store), tmp_path, local=False)


def test_logging_in_and_out(page, store, tmp_path, users):
    with dashboard(store, tmp_path, "127.0.0.1", 0) as url:
        page.goto(url + "catch")
        for password, words in (("wrong", "Wrong name or password"), (PASSWORD, "No vessel")):
            page.get_by_label("Name").fill(NAME)
            page.get_by_label("Password").fill(password)
            page.get_by_role("button", name="Log in").click()
            expect(page.locator("main")).to_contain_text(words)
        cookies = page.context.cookies()
        assert cookies[0]["httpOnly"]
        page.get_by_text("Log out").click()
        page.wait_for_url("**/login")
        page.context.add_cookies(cookies)
        page.goto(url)
        assert page.url.endswith("/login")


def test_every_address_needs_it(site):
    client = site.test_client()
    for rule in site.url_map.iter_rules():
        if rule.endpoint not in ("log_in", "shared.static"):
            values = dict.fromkeys(rule.arguments, "animal")
            path = site.url_map.bind("localhost").build(rule.endpoint, values)
            answer = client.open(path, method=max(rule.methods - {"OPTIONS"}))
            assert answer.status_code == 401 or answer.location == "/login", path


def test_a_new_password_or_removal_shuts_out_at_once(site, users):
    client = site.test_client()
    client.post("/login", data={"name": NAME, "password": PASSWORD})
    assert client.get("/").status_code == 200
    users.set_password(NAME, "neap tide 17")
    assert client.get("/").status_code == 303
    assert client.get("/api/v1/vessels", auth=(NAME, PASSWORD)).status_code == 401
    assert client.get("/api/v1/vessels", auth=(NAME, "neap tide 17")).json == []
    users.remove(NAME)
    assert client.get("/api/v1/vessels", auth=(NAME, "neap tide 17")).status_code == 401


def test_guessing_is_throttled_by_form_and_api_alike(site):
    client = site.test_client()
    for _ in range(5):
        assert client.get("/api/v1/vessels", auth=(NAME, "guess")).status_code == 401
    right = {"data": {"name": NAME, "password": PASSWORD}}
    assert client.post("/login", **right).status_code == 429
    assert client.post("/login", environ_base={"REMOTE_ADDR": "192.0.2.1"}, **right).location == "/"


def test_waits_grow_and_many_addresses_do_not_help():
    now_s = 0
    throttle = Throttle(lambda: now_s)
    assert [throttle.attempt(f"2001:db8::{n}", f"name {n}") for n in range(6)] == [0] * 5 + [15]
    now_s = 15
    assert [throttle.attempt("2001:db8::9", "other") for _ in range(2)] == [0, 30]
    assert sum(not throttle.attempt(f"192.0.2.{n}", NAME) for n in range(99)) == 20


@pytest.mark.parametrize("header", [{"Host": "rebound.example"}, {"X-Forwarded-For": "192.0.2.1"}])
def test_with_no_user_only_this_machine_is_answered(store, tmp_path, header):
    with dashboard(store, tmp_path, "127.0.0.1", 0) as url:
        assert direct.open(url).status == 200
        with pytest.raises(urllib.error.HTTPError, match="403"):
            direct.open(urllib.request.Request(url, headers=header))


def test_the_commands(haulcam, tmp_path):
    serve = ("fleet", "serve", "--data", tmp_path, "--broker-port", free_port())
    assert "fleet user add" in haulcam.refusal(*serve, "--host", "0.0.0.0")
    add = [sys.executable, "-m", "haulcam", "fleet", "user", "add", NAME, "--data", tmp_path]
    assert subprocess.run(add, input=b"short\n", capture_output=True).returncode == 1
    subprocess.run(add, input=f"{PASSWORD}\n".encode(), check=True)
    assert haulcam.ok("fleet", "user", "list", "--data", tmp_path) == f"{NAME}\n"
    path = tmp_path / "users.json"
    assert PASSWORD not in path.read_text() and path.stat().st_mode & 0o077 == 0
