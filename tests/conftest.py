import gc
import os
import signal

import forking
import pytest
from driving import Crawl
from hypothesis import settings
from sites import Site

settings.register_profile("quick", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def speed():
    """As in a command, the collector passes over all that was loaded, and runs seldom."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    with forking.servers():
        yield


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, tmp_path):
    """No proxy, and a scratch folder to work in."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Commands would inherit an ignored one.
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve():
    """Starts sites, by default each on an address of its own."""
    started = []

    def start(pages, address=None, **options):
        started.append(Site(pages, address or f"127.0.0.{len(started) + 1}", **options))
        return started[-1]

    yield start
    for site in started:
        site.stop()


@pytest.fixture
def crawls(tmp_path):
    made = {}
    yield lambda name: made.setdefault(name, Crawl(tmp_path / name))
    for crawl in made.values():
        for command in crawl.commands:
            command.destroy()


@pytest.fixture
def crawl(crawls):
    crawl = crawls("state")
    yield crawl
    if crawl.folder.store.exists() and not crawl.folder.is_running():
        crawl.check_accounts()
