"""Events reach each hook once and in order, whatever the hook does meanwhile."""

import base64
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from footfall_jobs.engine import hooks, outbox
from footfall_jobs.engine.events import notify, send_kept_events
from support.hooks import webhook
from support.sites import Site

PATH = "/services/T01/x9Yz8Wv7Ut6Sr5Qp"


@pytest.fixture
def hook():
    with webhook() as hook:
        yield hook


@pytest.fixture
def site(tmp_path, hook, monkeypatch):
    """With a command and a webhook."""
    monkeypatch.setattr(outbox, "_FIRST_WAIT_S", 0)
    monkeypatch.setenv("HOOK", f"http://{hook.host}{PATH}")
    site = Site(tmp_path)
    site.path.write_text(site.path.read_text() + 'webhook_url = "${HOOK}"\n')
    return site


def tell(site, *names):
    settings = site.settings
    for name in names:
        notify(settings, name, "News.")


def names(events):
    return [event["event"] for event in events]


def test_kept_events_go_out_in_order_with_a_run_that_has_no_work(site, hook):
    site.deliver_days([0])
    site.run("ingest")
    hook.answer = lambda *_: 503
    tell(site, *"abc")
    hook.answer = lambda *_: 200
    for _ in range(2):
        assert site.run("ingest") == []
        assert hook.events == site.events()
        assert names(hook.events) == list("abc")


@pytest.mark.parametrize(
    "answer",
    [
        500,
        429,
        404,
        b"",
        b"not HTTP\r\n",
        (302, PATH),
        (302, ""),
        (307, "http://["),
        (301, "ftp:x"),
    ],
    ids=repr,
)
def test_no_answer_fails_the_run_or_loses_the_event_or_shows_the_path(site, hook, answer, caplog):
    hook.answer = lambda *_: answer
    tell(site, "a")
    assert "notify.webhook_url failed" in caplog.text
    assert PATH not in caplog.text
    hook.answer = lambda *_: 200
    send_kept_events(site.settings)
    assert names(hook.events) == names(site.events()) == ["a"]


@pytest.mark.parametrize("address", ["", "http://[", "http://127.0.0.1:port/", "no address"])
def test_an_event_waits_for_its_address_to_be_mended(site, hook, address, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setenv("HOOK", address)
        tell(site, "a")
    assert ("needs the environment variable HOOK" in caplog.text) == (not address)
    send_kept_events(site.settings)
    assert names(hook.events) == ["a"]


@pytest.mark.parametrize("command", ['["/nowhere"]', '["a\\u0000"]', '["false"]'])
def test_a_command_that_fails_keeps_nothing_from_the_webhook(site, hook, command):
    mended = site.path.read_text()
    site.path.write_text(mended.replace("command = ", f"command = {command} # "))
    tell(site, "a")
    site.path.write_text(mended)
    send_kept_events(site.settings)
    assert names(hook.events) == names(site.events()) == ["a"]


def test_a_passing_fault_is_tried_again_at_once(site, hook):
    hook.answer = lambda *_: 502 if len(hook.requests) < 3 else 200
    tell(site, "a")
    assert names(hook.events) == ["a"]


@pytest.mark.slow
def test_a_silent_hook_is_waited_for_once(site, hook, monkeypatch):
    monkeypatch.setattr(hooks, "_TIMEOUT_S", 0.2)
    monkeypatch.setattr(outbox, "_PATIENCE_S", 0.1)
    ended = threading.Event()
    hook.answer = lambda *_: ended.wait() and b""
    tell(site, *"abcde")
    ended.set()
    assert len(hook.requests) == 1


def test_a_refused_event_holds_up_no_other_and_is_dropped_after_a_week(site, hook, caplog):
    hook.answer = lambda _, event: 400 if event["event"] == "a" else 200
    tell(site, *"abc")
    assert names(hook.events) == list("bc")
    [kept] = site.folder.glob("var/mall/outbox/*/*.json")
    os.utime(kept, (time.time() - 8 * 86_400,) * 2)
    send_kept_events(site.settings)
    assert "dropped, since it has failed for 7 days (HTTP 400)" in caplog.text
    assert not kept.exists()


def test_only_the_newest_events_are_kept(site, hook, monkeypatch):
    monkeypatch.setattr(outbox, "_MOST_EVENTS", 2)
    hook.answer = lambda *_: 503
    tell(site, *"abcd")
    hook.answer = lambda *_: 200
    send_kept_events(site.settings)
    assert names(hook.events) == list("cd")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_keeps_the_event_and_the_password_stays_with_its_host(
    site, hook, status, monkeypatch
):
    monkeypatch.setenv("HOOK", f"http://me:p%40ss@{hook.host}/old")
    with webhook() as other:
        moves = {"/old": f"http://{hook.host}/new", "/new": f"http://{other.host}/"}
        hook.answer = lambda path, _: (status, moves[path])
        tell(site, "a")
    login = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert (hook.requests, other.requests) == ([("/old", login), ("/new", login)], [("/", None)])
    assert other.events == site.events()


def test_a_hook_that_points_to_a_result_page_has_the_event(site, hook):
    hook.answer = lambda path, _: (303, "/result") if path == PATH else 405
    tell(site, "a")
    send_kept_events(site.settings)
    assert [path for path, _ in hook.requests] == [PATH, "/result"]


@pytest.mark.slow
def test_senders_that_share_an_outbox_deliver_each_event_once(tmp_path):
    sent = []

    def send_ten(sender):
        own = outbox.Outbox(tmp_path)
        for number in range(10):
            own.keep(bytes([sender, number]))
            own.deliver(sent.append)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(send_ten, range(3)))
    for sender in range(3):
        assert [number for who, number in sent if who == sender] == list(range(10))


def test_without_room_for_the_outbox_an_event_goes_out_or_the_caller_knows(site, hook):
    (site.folder / "var").touch()
    tell(site, "a")
    assert names(hook.events) == names(site.events()) == ["a"]
    hook.answer = lambda *_: 503
    with pytest.raises(OSError, match="outbox"):
        tell(site, "a")
