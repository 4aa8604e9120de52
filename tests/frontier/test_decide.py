"""What each outcome means, and each transition of a host, as tables. No clock is read."""

import sqlite3

import pytest

from crawler.app.folders import SCHEMA
from crawler.core.model import Entry, Kind, Request, Response, pack
from crawler.core.results import Outcome
from crawler.core.settings import Settings
from crawler.frontier.decide import AddRecord, AddSkip, FollowRedirect, QueueAgain, Retry, decide
from crawler.frontier.host import Host, HostChanges
from crawler.frontier.outage import Outage
from crawler.frontier.queues import CrawlLimits, HostQueue
from crawler.frontier.scheduler import Scheduler
from crawler.store.hosts import HostState
from crawler.store.queue import Queue

GET, POST = Request("http://h/a", Kind.PAGE), Request("http://h/a", Kind.REQUEST, method="POST", body=b"x")
DOWN, STALE = Response(error="connect", detail="refused"), Response(error="connect", stale=True)
LONG_WAIT = Response(status=429, headers={"retry-after": "900"})


def moved(status=302, to="/b"):
    return Response(status=status, headers={"location": to})


def decided(request, response, aside=None, **history):
    entry = Entry(request, id=7, **history)
    match decide(entry, Outcome(response), bool(aside), 100.0, Settings(retries=2)):
        case AddRecord(outcome):
            return f"record {outcome.response.error or outcome.response.status}"
        case Retry(at, is_failure):
            return f"retry at {int(at)}" if is_failure else "send again"
        case FollowRedirect((url, _, kind), stored):
            return f"{Kind(kind).name} {url} {stored or ''}".strip()
        case AddSkip(refusal):
            return f"skip {refusal.reason}"
        case QueueAgain(is_host_down):
            return "host down" if is_host_down else "defer"


@pytest.mark.parametrize(
    ("request_", "response", "history", "expected"),
    [
        (GET, Response(status=200), {}, "record 200"),
        (GET, Response(status=404), {}, "record 404"),
        (GET, Response(status=500), {}, "retry at 101"),
        (GET, Response(status=500), {"failures": 1}, "retry at 102"),
        (GET, Response(status=500), {"failures": 2}, "record 500"),
        (GET, DOWN, {}, "retry at 101"),
        (GET, DOWN, {"failures": 2}, "record connect"),
        (GET, Response(error="tls"), {}, "record tls"),
        (GET, Response(status=200, error="handler"), {}, "record handler"),
        (GET, Response(private=True, address="127.0.0.9"), {}, "skip private"),
        (GET, STALE, {}, "send again"),
        (GET, STALE, {"resent": True}, "retry at 101"),
        (GET, STALE, {"aside": "down"}, "host down"),
        (GET, DOWN, {"is_probe": True}, "host down"),
        (GET, Response(status=401), {"is_probe": True}, "record 401"),
        (GET, Response(status=401), {"is_probe": True, "has_credentials": True}, "host down"),
        (GET, Response(status=401, logged_out=True), {"resent": True}, "send again"),
        (GET, LONG_WAIT, {}, "defer"),
        (GET, LONG_WAIT, {"deferred": True}, "record 429"),
        (GET, moved(), {}, "PAGE http://h/b"),
        (GET, moved(to="mailto:a@b"), {}, "INVALID mailto:a@b"),
        (GET, Response(status=302), {}, "record 302"),
        (GET, moved(), {"chain": pack(range(10, 30))}, "record redirect_loop"),
        (GET, moved(), {"chain": pack([7, 8] * 3)}, "record redirect_loop"),
        (GET._replace(kind=Kind.SEED), moved(), {}, "PAGE http://h/b"),
        (GET._replace(kind=Kind.ASSET), moved(), {}, "ASSET http://h/b"),
        (GET._replace(accept=(302, 503)), moved(), {}, "record 302"),
        (GET._replace(accept=(302, 503)), Response(status=503), {}, "record 503"),
        (GET._replace(headers={"x-key": "k"}), moved(), {}, 'PAGE http://h/b {"headers":{"x-key":"k"}}'),
        (GET._replace(headers={"x-key": "k"}), moved(to="//other/"), {}, "PAGE http://other/"),
        (POST, Response(status=500), {}, "record 500"),
        (POST, STALE, {}, "record connect"),
        (POST, DOWN._replace(unsent=True), {}, "retry at 101"),
        (POST, LONG_WAIT, {}, "record 429"),
        (POST._replace(meta="{}"), moved(303), {}, 'REQUEST http://h/b {"meta":"{}"}'),
        (POST, moved(307), {}, 'REQUEST http://h/b {"method":"POST","body":"x"}'),
    ],
)
def test_decide(request_, response, history, expected):
    assert decided(request_, response, **history) == expected


def new_host(name="h", strikes=0, number=1):
    db, settings = sqlite3.connect(":memory:"), Settings(delay=1)
    db.executescript(SCHEMA.sql)
    db.executemany(
        "INSERT INTO urls (id, fingerprint, url, kind, depth) VALUES (?1, ?1, 'http://h/', 0, 1)",
        zip(range(90, 99)),
    )
    Queue(db).push([(number, 0, 2, it, None) for it in range(90, 99)])
    queue = HostQueue(number, 0, Queue(db), CrawlLimits(settings, 0), lambda: None)
    host = Host(
        number, name, HostState(0, 0, None, None, strikes), queue, settings, HostChanges(), last_request=-9
    )
    host.locate("address")
    return host


EVENTS = {
    "answer": lambda host, n: host.answered(),
    "fail": lambda host, n: host.failed(Entry(GET, id=n, is_done=True)),
    "retrying": lambda host, n: host.failed(Entry(GET, id=n)),
    "check-fails": lambda host, n: host.failed(Entry(GET._replace(kind=Kind.CHECK), id=n)),
    "probe?": lambda host, n: host.probe_if_failing(),
    "down": lambda host, n: host.went_down(DOWN, now=100),
    "denied": lambda host, n: host.went_down(Response(status=401), now=100),
    "excuse": lambda host, n: host.excuse(),
    "at-104": lambda host, n: host.probe_if_due(104),
    "at-105": lambda host, n: host.probe_if_due(105),
}


def described(host):
    state = (
        "given up"
        if host.given_up
        else "aside"
        if host.aside
        else "failing"
        if host.is_failing
        else "healthy"
    )
    return state, host.state.strikes, host.state.probe_at, len(host.queue.retries)


@pytest.mark.parametrize(
    ("strikes", "events", "expected"),
    [
        (0, "fail " * 9 + "probe?", ("healthy", 0, None, 0)),
        (0, "fail " * 10 + "probe?", ("failing", 0, None, 1)),
        (0, "fail " * 9 + "retrying probe?", ("failing", 0, None, 0)),
        (0, "fail " * 9 + "answer fail", ("healthy", 0, None, 0)),
        (0, "check-fails " * 10, ("healthy", 0, None, 0)),
        (0, "fail " * 10 + "excuse", ("healthy", 0, None, 0)),
        (0, "down", ("aside", 1, 105, 0)),
        (0, "down at-104", ("aside", 1, 105, 0)),
        (0, "down at-105", ("aside", 1, 405, 1)),
        (0, "down at-105 down", ("aside", 1, 110, 0)),
        (1, "down answer", ("healthy", 0, None, 0)),
        (2, "down", ("given up", 0, None, 0)),
        (2, "denied", ("aside", 2, 105, 0)),
    ],
)
def test_a_hosts_transitions(strikes, events, expected):
    host = new_host(strikes=strikes)
    for number, event in enumerate(events.split()):
        EVENTS[event](host, number)
    assert described(host) == expected


def test_the_delay_runs_from_when_a_request_goes_out():
    scheduler, host = Scheduler(2, lambda _: None), new_host()
    scheduler.schedule(host)
    scheduler.begin(scheduler.pop(0), 0)
    scheduler.schedule(host)
    assert scheduler.pop(5) is None
    host.sent(5)
    scheduler.schedule(host)
    assert (scheduler.pop(5.9), scheduler.pop(6)) == (None, host)


def answering(*names):
    outage, hosts = (
        Outage(Settings().tuning, print, print),
        [new_host(it, number=n) for n, it in enumerate(names)],
    )
    for host in hosts:
        host.answered()
        outage.answered(host, f"http://{host.name}/", 0, 0)
    return outage, hosts


def test_an_outage_takes_three_sites_with_no_answer_between():
    outage, (a, b, c, healthy) = answering("a.test", "b.test", "c.test", "d.test")
    assert [outage.excuses(host, Entry(GET), 1) for host in (a, a, b)] == [False] * 3
    outage.answered(c, "http://c.test/", 2, 3)
    assert [outage.excuses(host, Entry(GET), 10) for host in (c, a, b)] == [False, False, True]
    assert (outage.pauses(b), outage.pauses(healthy), outage.pauses(new_host(number=9))) == (
        True,
        False,
        True,
    )
    assert [outage.probe(now) for now in (10, 11, 11.5)] == [None, "http://d.test/", None]
    assert (outage.is_too_long(309), outage.is_too_long(311)) == (False, True)
    assert outage.answered(a, "http://a.test/", started=9, now=12) is None
    assert [host for host, _ in outage.answered(a, "http://a.test/", started=11, now=12)] == [b]


def test_the_hosts_of_one_site_make_no_outage():
    outage, hosts = answering(*(f"h{n}.shop.example" for n in range(10)))
    assert not any(outage.excuses(host, Entry(GET), 1) for host in hosts)
