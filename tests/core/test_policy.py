import pytest

from crawler.core import headers
from crawler.core.model import Response
from crawler.core.politeness import RateLimiter, retry_wait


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
    pace = RateLimiter(own_delay=1)
    pace.note(Response(status=429), started=5, now=6)
    pace.note(Response(status=429), started=5.5, now=7)
    assert pace.delay == 2
    pace.note(Response(status=429), started=8, now=9)
    assert pace.delay == 4
    for _ in range(7):
        pace.note(Response(status=200), started=9, now=10)
    assert pace.delay == 1
