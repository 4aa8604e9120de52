"""`crawler shell`, and `get` from a crawl."""

import os
import pty
import subprocess

from driving import Command
from sites import Answer, moved, to

SHOP = {"/": to("/old", "/list"), "/old": moved("/tea"), "/tea": "<h1>Tea</h1><b class=price>7.50</b>"}


def shell(source, *arguments):
    command = Command("shell", *arguments, stdin=subprocess.PIPE)
    command.stdin.write(source.encode())
    command.stdin.close()
    return command


def test_a_stored_page_needs_no_server(serve, crawl):
    site = serve(SHOP)
    crawl(site.url)
    site.stop()
    source = "for price in response.getall('.price'):\n\n    print(price)\nresponse.url"
    good = shell(source, f"{site.url}/old", "--state", crawl.state)
    bad = shell("response.get('a')\nresponse.nothing", site.url, "--state", crawl.state)
    page, absent = crawl.start("get", f"{site.url}/old"), crawl.start("get", f"{site.url}/new")
    assert good.ends().out == f"7.50\n'{site.url}/tea'\n"
    assert bad.wait(60) == 1 and '"<stdin>", line 2' in bad.err and "prompt.py" not in bad.err
    assert page.ends().out.startswith("# Tea") and "has not fetched" in absent.ends(1).err


def test_what_the_crawl_lacks_is_fetched_with_its_settings(serve, crawl):
    site = serve({**SHOP, "/list": Answer("[1, 2]", type="application/json")})
    crawl(site.url, user_agent="taster")
    site.pages["/tea"] = "<b class=price>9</b>"
    site.visits.clear()
    data = shell("response.json()", f"{site.url}/list", "--state", crawl.state)
    live = shell("response.get('.price')", f"{site.url}/tea", "--state", crawl.state, "--live")
    assert (data.ends().out, live.ends().out) == ("[1, 2]\n", "'9'\n")
    assert set(site.sent("User-Agent").values()) == {"taster"}


def test_without_bodies_it_names_the_flag(serve, crawl):
    crawl((site := serve(SHOP)).url, bodies=False)
    live, page = shell("response.status", site.url, "--state", crawl.state), crawl.start("get", site.url)
    assert live.ends().out == "200\n" and "--no-bodies" in live.err and "--no-bodies" in page.ends(2).err


def test_at_a_terminal_and_with_no_crawl(serve, tmp_path):
    ours, theirs = pty.openpty()
    command = Command("shell", f"{serve(SHOP).url}/gone", stdin=theirs)
    os.write(ours, b"response.status + 1\nexit()\n")
    assert "405" in command.ends().out and "answered 404" in command.err and not list(tmp_path.iterdir())
    os.close(ours)
    os.close(theirs)
