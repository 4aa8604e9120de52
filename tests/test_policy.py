import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.frontier.hosts import Host
from crawler.frontier.schedule import Schedule
from crawler.model import Response
from crawler.policy import headers, robots
from crawler.policy.outage import Outage
from crawler.policy.politeness import Pace, retry_wait


@pytest.mark.parametrize(
    ("text", "target", "line"),
    [
        ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/c", "Disallow: /a"),
        ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/b", None),
        ("User-agent: *\nDisallow: /a\nAllow: /a", "/a", None),
        ("User-agent: *\nDisallow: /*.pdf$", "/x.pdf/y.pdf", "Disallow: /*.pdf$"),
        ("User-agent: *\nDisallow: /*.pdf$", "/x.pdf?y", None),
        ("User-agent: *\nDisallow: /café", "/caf%c3%a9", "Disallow: /caf%C3%A9"),
        ("User-agent: *\nDisallow: /a%2fb", "/a/b", None),
        ("User-agent: *\nDisallow: /a%2A", "/ab", None),
        ("User-agent: *\nDisallow: /", "/robots.txt", None),
        ("User-agent: *\nDisallow: /\nUser-agent: Our-Bot/2.0\nDisallow:", "/", None),
        ("User-agent: *\nDisallow: /\n\nUser-agent: our\nAllow: /", "/", "Disallow: /"),
        ("User-agent: our-bot\nSitemap: /s\nUser-agent: x\nDisallow: /", "/", "Disallow: /"),
        ("User-agent: our-bot\nAllow: /x\nUser-agent: x\nDisallow: /", "/", None),
        ("user-agent:our-bot\rallow:/x\ruser-agent:our-bot\rDISALLOW : / # all", "/", "Disallow: /"),
        ("\ufeffUser-agent: *\nDisallow: /", "/", "Disallow: /"),
        ("Disallow: /", "/", None),
        ("<html><p>Not found", "/", None),
    ],
)
def test_robots_rules(text, target, line):
    assert robots.parse(text.encode(), "our-bot").forbids(target) == line


@given(st.text("ab*/", max_size=7), st.booleans(), st.text("ab/", max_size=9))
def test_wildcards_match_as_a_regular_expression_would(pattern, anchored, path):
    end = "$" * anchored
    rules = robots.parse(f"User-agent: *\nDisallow: /{pattern}{end}".encode(), "x")
    assert bool(rules.forbids(f"/{path}")) == bool(re.match(pattern.replace("*", ".*") + end, path))


@pytest.mark.parametrize(
    ("value", "delay"), [("2", 2), ("0,5", 0.5), ("10s", 10), ("1e9", 1e9), ("-1", 0), ("nan", 0)]
)
def test_crawl_delay(value, delay):
    assert (
        robots.parse(
            f"User-agent: x\nCrawl-delay: 7\nUser-agent: *\nCrawl-delay: {value}".encode(), "y"
        ).delay
        == delay
    )


@pytest.mark.parametrize(
    "agent", ["FooBot", "foobot/1.0 (+https://example.org)", "Mozilla/5.0 (compatible; FooBot/2)"]
)
def test_product_token(agent):
    assert robots.product_token(agent) == "foobot"


@pytest.mark.parametrize(
    ("value", "nofollow"),
    [("NONE", True), ("noindex nofollow", True), ("us: noindex, nofollow", True),
     ("them: noindex, nofollow", False),
     ("max-image-preview: none", False), ("max-snippet:-1, nofollow", True),
     ("them: none, us: nofollow", True)],
)  # fmt: skip
def test_robots_directives(value, nofollow):
    assert ("nofollow" in robots.directives([value], "us")) == nofollow


@pytest.mark.parametrize(
    ("header", "date", "seconds"),
    [
        ("120", None, 120),
        ("9" * 400, None, 86_400),
        ("Thu, 01 Jan 1970 00:17:00 GMT", None, 20),
        ("Thu, 01 Jan 1970 00:01:00 GMT", "Thu, 01 Jan 1970 00:00:53 GMT", 7),
        ("Thu, 01 Jan 1970 00:00:01 GMT", None, 0),
        ("soon", None, 0),
        ("-5", None, 0),
    ],
)
def test_retry_after(header, date, seconds):
    response = Response(started_at=1000, headers={"retry-after": header, "date": date or ""})
    assert headers.retry_after(response) == seconds


def test_retries_wait_longer_each_time():
    assert [retry_wait(failures, 0) for failures in (1, 2, 3, 50)] == [1, 2, 4, 60]


def test_a_host_slows_once_for_each_piece_of_news_and_recovers():
    pace = Pace(own_delay=1)
    pace.slow_down(started=5, now=6)
    pace.slow_down(started=5.5, now=7)
    assert pace.delay == 2
    pace.slow_down(started=8, now=9)
    assert pace.delay == 4
    for _ in range(7):
        pace.speed_up()
    assert pace.delay == 1


def test_an_outage_takes_three_hosts_with_no_answer_between():
    outage = Outage()
    for host in "abc":
        outage.answered(host, f"http://{host}/", 0)
    for host in "aab":
        outage.failed(host, 0)
    outage.answered("c", "http://c/", 0)
    outage.failed("c", 0)
    outage.failed("a", 0)
    assert outage.since is None
    outage.failed("b", 10)
    assert [outage.probe(now) for now in (10, 11, 11.5, 12)] == [None, "http://c/", None, "http://b/"]
    assert (outage.is_too_long(309), outage.is_too_long(311)) == (False, True)
    outage.answered("a", "http://a/", asked_at=9)
    assert outage.since == 10
    outage.answered("a", "http://a/", asked_at=11)
    assert outage.since is None


def test_the_delay_runs_from_when_a_request_goes_out():
    schedule, host = Schedule(per_host=2), Host(1, "h", Pace(1.0), 0, address="a")
    schedule.wake(host)
    schedule.begin(schedule.pop(0), 0)
    schedule.wake(host)
    assert schedule.pop(5) is None
    schedule.sent(host, 5)
    schedule.wake(host)
    assert (schedule.pop(5.9), schedule.pop(6)) == (None, host)
