"""The commands. With none named, `crawler` crawls."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import __version__
from ..core.errors import UsageError
from ..features import workers
from . import asking, block, flags, reading, startup, terminal

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_JOBS = {
    "Try it, offline": "demo",
    "Crawl, or resume": "https://example.org -o pages.csv",
    "Audit a site": "example.org --audit",
    "Check links in CI": "./site --assets --check-anchors --fail-on-broken",
    "Scrape": "example.org --each li --extract name=a -o a.csv",
    "Scrape with Python": "example.org --script shop.py -o items.csv",
    "Run JavaScript": "example.org --render auto",
    "Read one page": "get example.org/pricing",
    "Gather Markdown": "example.org --content markdown",
    "Archive": "example.org --warc --assets",
    "Split a large crawl": "--seeds seeds.txt --part 2/8 --redis redis://HOST",
    "Search a crawl": "search free shipping",
    "Ask about a page": "why example.org/pricing",
}

_STORED = (
    "Settings are stored with the crawl, and later flags override them. Every switch has a --no- form, "
    "'none' lifts a limit, and '' empties a list."
)


class _CrawlCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags.write_help(formatter, [param.name for param in self.params if param.name in flags.OF_CRAWL])


@contextmanager
def _reader_may_leave() -> Iterator[None]:
    """Click would catch a closed pipe itself, and exit with 1."""
    try:
        yield
    except BrokenPipeError:
        raise click.exceptions.Exit(terminal.close_output()) from None


class _Crawler(click.Group):
    """Hands any arguments that name no command to the crawl."""

    @_reader_may_leave()
    def invoke(self, ctx: click.Context) -> Any:
        return super().invoke(ctx)

    @_reader_may_leave()
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"]:
            args = [*args[1:], "--help"]
        is_own = args and (args[0] in self.commands or args[0] in ("--help", "-h", "--version"))
        return super().parse_args(ctx, args if is_own or not args else ["crawl", *args])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        of_crawl = crawl.shell_complete(click.Context(crawl), incomplete)
        return [
            *of_crawl,
            *(item for item in super().shell_complete(ctx, incomplete) if item.value != "--help"),
        ]

    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_usage("crawler", "[URL... | --seeds FILE | FOLDER] [FLAGS]")
        formatter.write_usage("crawler", "COMMAND [FLAGS]", prefix="       ")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Common jobs"):  # Never wrapped, so that each can be copied.
            formatter.write("".join(f"  {job:19}  crawler {words}\n" for job, words in _JOBS.items()))
        with formatter.section("Commands"):  # Click would cut their descriptions short.
            shown = [(name, command) for name, command in self.commands.items() if not command.hidden]
            formatter.write_dl([(name, command.get_short_help_str(limit=200)) for name, command in shown])
        flags.write_help(formatter, flags.OF_CRAWL)
        formatter.write_paragraph()
        formatter.write_text(f"{_STORED} --version shows the version, and COMMAND --help a command's flags.")

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Crawler,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="bloom-crawler %(version)s")
@click.pass_context
def crawler(context: click.Context) -> None:
    """A polite web crawler that can be stopped at any instant, and loses nothing."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help(), err=True)
        context.exit(2)


@crawler.command(cls=_CrawlCommand, params=flags.options(flags.OF_CRAWL), hidden=True)
@click.argument("targets", nargs=-1, metavar="[URL... | FOLDER]")
@click.pass_context
def crawl(context: click.Context, /, targets: tuple[str, ...], **_: Any) -> int:
    """Crawl from the seeds, or resume the crawl that they began."""
    given = flags.given(context)
    if not (targets or given.get("seeds") or given.get("expect_redirects") or given.get("config")):
        raise UsageError("give a URL or --seeds FILE to crawl; `crawler resume` carries on with stored seeds")
    for word in (target for target in targets if target.isalpha() and not Path(target).exists()):
        if word in crawler.commands:
            raise UsageError(f"the command comes first: crawler {word} [FLAGS]")
        for command in difflib.get_close_matches(word.lower(), crawler.commands, 1):
            raise UsageError(f"{word!r} is neither a command nor a URL. Did you mean `crawler {command}`?")
    startup.load(given)
    from .crawling import run_crawl

    return run_crawl(targets, given)


@crawler.command(cls=_CrawlCommand, params=flags.options(flags.OF_CRAWL))
@click.pass_context
def resume(context: click.Context, /, **_: Any) -> int:
    """Carry on with a crawl, from its stored seeds and settings."""
    startup.load(given := flags.given(context))
    from .crawling import run_crawl

    return run_crawl((), given)


@crawler.command(cls=_CrawlCommand, params=flags.options(flags.OF_WORKER))
@click.pass_context
def worker(context: click.Context, /, **_: Any) -> int:
    """Join a shared crawl, waiting up to ten minutes for it to start."""
    if not (given := flags.given(context)).get("redis"):
        raise UsageError("a worker needs --redis URL, the same as its lead's")
    workers.require_client()
    from .working import run_worker

    return run_worker(given)


@crawler.command()
@click.option(
    "--state", type=click.Path(), metavar="DIR", default="crawls/demo", help="[default: crawls/demo]"
)
@click.pass_context
def demo(context: click.Context, state: str) -> int:
    """Audit a small built-in site offline, and write its report."""
    from .crawling import run_crawl

    site = Path(__file__).with_name("demo_site")
    terminal.say("Auditing a small site about Bloom filters, served from this machine.")
    given = {"state": state, "base_url": "http://demo.localhost/", "forget_settings": True, "audit": True}
    given["exclude"] = ("/drafts/",)
    return run_crawl([str(site)], given)


for _command in (
    *(asking.get, asking.search, asking.shell, asking.mcp),
    *(reading.stats, reading.report, reading.why, reading.export, reading.diff, block.block),
):
    crawler.add_command(_command)
