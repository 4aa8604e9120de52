"""`crawler mcp`, through the SDK's own client."""

import asyncio
import json
import os
import re
import sys
import threading
from contextlib import asynccontextmanager

from driving import Crawl
from mcp import Client, StdioServerParameters
from sites import moved, plain, to, web

from crawler.mcp.tools import MAX_CHARACTERS


class Agent:
    def __init__(self, client):
        self.client = client

    async def _call(self, tool, arguments, is_error):
        result = await self.client.call_tool(tool, arguments)
        text = "".join(part.text for part in result.content)
        assert result.is_error == is_error, text
        return text

    async def __call__(self, tool, **arguments):
        return await self._call(tool, arguments, False)

    async def error(self, tool, **arguments):
        return await self._call(tool, arguments, True)

    async def json(self, tool, **arguments):
        return json.loads(await self(tool, **arguments))

    async def crawl(self, **arguments):
        await self("start_crawl", **arguments)
        while (status := await self.json("crawl_status", name=arguments["name"]))["state"] == "running":
            await asyncio.sleep(0.05)
        return status


@asynccontextmanager
async def connected(*flags):
    arguments = ["-m", "crawler", "mcp", *flags]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with asyncio.timeout(120), Client(server) as client:
        yield Agent(client)


async def test_pages_are_read_politely_and_in_parts(serve, tmp_path):
    lines = [f"Paragraph {n} of a long page." for n in range(1500)]
    site = serve(
        {"/robots.txt": plain("User-agent: *\nCrawl-delay: 0.05\nDisallow: /no"), ...: "<h1>Tea</h1>"}
    )
    site.pages |= {"/long": f"<pre>{'<br>'.join(lines)}", "/old": moved("/new")}
    site.pages["/app"] = "<div id=root></div><script src=/app.js></script>"
    async with connected("--private", "allow") as agent:
        pages = await asyncio.gather(*(agent("get_page", url=f"{site.url}/{n}") for n in range(10)))
        assert pages == ["# Tea"] * 10 and len(site.visits) == 11 and sum(site.gaps) > 0.45
        assert f"It is at {site.url}/new" in await agent("get_page", url=f"{site.url}/old")
        assert "robots.txt" in await agent.error("get_page", url=f"{site.url}/no")
        assert "JavaScript" in await agent.error("get_page", url=f"{site.url}/app")
        parts = [await agent("get_page", url=f"{site.url}/long")]
        while more := re.search(r"offset=(\d+)", parts[-1]):
            parts.append(await agent("get_page", url=f"{site.url}/long", offset=int(more[1])))
        assert "past its end" in await agent.error("get_page", url=f"{site.url}/long", offset=10**6)
    assert re.findall(r"Paragraph.*\.", "".join(parts)) == lines and site.paths["/long"] == 1
    assert len(parts) == 3 and max(map(len, parts)) < MAX_CHARACTERS + 100
    assert not list(tmp_path.iterdir())


async def test_a_crawl_is_started_carried_on_and_asked_about(serve, tmp_path):
    site = serve({"/": to(*range(130), "http://elsewhere.invalid/"), "/robots.txt": plain("")})
    site.pages |= {f"/{n}": f"<h1>Oolong {n}</h1>" for n in range(12)}
    async with connected("--private", "allow", "--max-pages", "5000") as agent:
        status = await agent.crawl(url=site.url, name="tea", max_pages=3, depth=5)
        assert (status["state"], status["pages"], status["gaps"][0]["code"]) == ("stopped", 3, "unfinished")
        assert "unfinished" in (await agent.json("search", name="tea", query="oolong"))["warnings"][0]
        status = await agent.crawl(url=site.url, name="tea", max_pages=500)
        assert status["state"] == "finished" and status["settings"]["depth"] == 5
        assert set(site.paths.values()) == {1}

        first = await agent.json("search", name="tea", query="oolong")
        rest = await agent.json("search", name="tea", query="oolong", offset=first["next_offset"])
        assert (
            len({row["url"] for row in first["results"] + rest["results"]}) == 12 and not rest["next_offset"]
        )
        assert (
            await agent("get_page", url=f"{site.url}/7", name="tea") == "# Oolong 7" and site.paths["/7"] == 1
        )
        assert (await agent.json("why", name="tea", url="http://elsewhere.invalid/"))["reason"] == "scope"
        first = await agent.json("findings", name="tea", rule="broken-link")
        rest = await agent.json("findings", name="tea", rule="broken-link", offset=first["next_offset"])
        assert len({row["url"] for row in first["findings"] + rest["findings"]}) == 118
        assert first["by_rule"] == {"broken-link": 118} and not rest["next_offset"]

        site.pages["/7"] = "<h1>Sencha</h1>"
        await agent.crawl(url=site.url, name="tea", refresh=True)
        assert len((await agent.json("search", name="tea", query="sencha"))["results"]) == 1
        assert "at most 5000" in await agent.error("start_crawl", url=site.url, name="big", max_pages=5001)
        assert "is taken" in await agent.error("start_crawl", url=f"{site.url}/1", name="tea")
    assert Crawl(tmp_path / "crawls/tea").stats["state"] == "finished"


async def test_a_crawl_ends_with_its_server_and_loses_nothing(serve, tmp_path):
    go_on = threading.Event()
    site = serve(
        {"/robots.txt": plain(""), "/5": lambda visit: go_on.wait(60) and web(30)(visit), ...: web(30)}
    )
    async with connected("--private", "allow") as agent:
        assert "1000 pages" in await agent("start_crawl", url=f"{site.url}/0", name="one")
        assert "still running" in await agent.error("start_crawl", url=f"{site.url}/1", name="two")
        while "/5" not in site.paths:
            await asyncio.sleep(0.02)
    go_on.set()
    crawl = Crawl(tmp_path / "crawls/one")
    assert crawl.stats["state"] == "stopped"
    assert len(await asyncio.to_thread(crawl)) == 30


async def test_what_a_strangers_page_might_ask_for_is_refused(serve, tmp_path):
    site, mine = serve({"/": "Inside"}), Crawl(tmp_path / "crawls/mine")
    await asyncio.to_thread(mine, site.url, private="allow")
    site.visits.clear()
    (tmp_path / "notes.html").write_text("Inside")
    async with connected() as agent:
        assert "not a public address" in await agent.error("get_page", url=site.url)
        status = await agent.crawl(url=site.url, name="inward")
        assert status["skipped"] == {"private": 1}
        for url in (tmp_path / "notes.html").as_uri(), str(tmp_path), ".", "localhost", "http://":
            for tool, more in ("get_page", {}), ("start_crawl", {"name": "a"}), ("why", {"name": "mine"}):
                assert re.search("must start with|not a valid URL", await agent.error(tool, url=url, **more))
        assert "password" in await agent.error("get_page", url=site.url.replace("//", "//me:sesame@"))
        for name in (
            "..",
            "../out",
            "a/b",
            "a\\b",
            str(mine.state),
            "mine/",
            "C:a",
            "nul",
            "a.",
            "",
            "a\n",
            "~",
        ):
            assert "no path" in await agent.error("start_crawl", url=site.url, name=name)
            assert "no path" in await agent.error("crawl_status", name=name)
        assert "did not make" in await agent.error("start_crawl", url=site.url, name="mine", refresh=True)
        assert "no argument 'script'" in await agent.error(
            "start_crawl", url=site.url, name="a", script="a.py"
        )
        assert "prefix" in await agent.error("start_crawl", url=site.url, name="a", scope="any")
        assert "These exist: inward, mine" in await agent.error("search", name="other", query="a")
    assert not site.visits
    assert sorted(path.name for path in tmp_path.glob("crawls/*")) == ["inward", "mine"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["crawls", "notes.html"]
