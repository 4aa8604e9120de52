"""The commands that ask for one page, or search a crawl's pages."""

import signal
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from ..app.settings import FLAGS
from ..core.errors import UsageError
from ..core.settings.flags import Topic
from . import flags, startup
from .reading import crawls_at, states_option

_OF_REQUESTS = ("ignore_robots", "private", "max_bytes", "delay", "per_host", "timeout", "retries")
OF_ONE_PAGE = [
    name
    for name in flags.OF_CRAWL
    if name in _OF_REQUESTS or FLAGS[name].topic in (Topic.ACCESS, Topic.JAVASCRIPT)
]
OF_CONTENT = ["content_links", "content_selector"]


class CommandWithSettings(click.Command):
    """Its help has its own options first, and then those that it shares with a crawl, by topic."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = {param.name: param for param in self.get_params(ctx) if isinstance(param, click.Option)}
        own = (option.get_help_record(ctx) for name, option in options.items() if name not in FLAGS)
        with formatter.section("Options"):
            formatter.write_dl(list(filter(None, own)))
        flags.write_help(formatter, [name for name in FLAGS if name in options])


@click.command(cls=CommandWithSettings, params=flags.options([*OF_ONE_PAGE, *OF_CONTENT]))
@click.argument("url")
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "text", "html", "json"]),
    default="markdown",
    help="json is the page's record, with its Markdown. [default: markdown]",
)
@click.option(
    "--state",
    "folder",
    type=click.Path(),
    metavar="DIR",
    help="Take the page from this crawl, and send no request.",
)
@click.pass_context
def get(context: click.Context, /, url: str, form: str, folder: str | None, **_: Any) -> int:
    """Print one page as Markdown, and keep nothing."""
    from .one_page import print_page

    return print_page(url, form, folder, flags.given(context))


@click.command(cls=CommandWithSettings, params=flags.options(OF_ONE_PAGE))
@click.argument("url")
@click.option(
    "--state",
    "folder",
    type=click.Path(),
    metavar="DIR",
    help="Look for the page in this crawl. [default: the latest under crawls/]",
)
@click.option("--live", is_flag=True, help="Fetch the page, even if the crawl has it.")
@click.pass_context
def shell(context: click.Context, /, url: str, folder: str | None, live: bool, **_: Any) -> int:
    """Try selectors on a page, at a Python prompt with its `response`."""
    from .one_page import open_shell

    return open_shell(url, folder, live, flags.given(context))


@click.command()
@click.argument("words", nargs=-1)
@click.option("--regex", metavar="RE", help="List the pages whose HTML matches this regular expression.")
@click.option("--css", metavar="CSS", help="List the pages that have a match for this selector.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="Give at most this many pages. [default: all, or 20 for WORDS without --json]",
)
@states_option
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each page.")
def search(
    words: tuple[str, ...],
    regex: str | None,
    css: str | None,
    limit: int | None,
    states: tuple[str, ...],
    as_json: bool,
) -> int:
    """Search a crawl's pages, by words, a regular expression or a selector.

    A page must have all the WORDS. Put a phrase in double quotes: '"hot water" oolong'.
    """
    from .searching import print_matches, print_ranked

    if [bool(words), regex is not None, css is not None].count(True) != 1:
        raise UsageError("search takes WORDS, --regex RE or --css CSS: give one of them")
    if words:
        return print_ranked(crawls_at(states), " ".join(words), limit, as_json)
    return print_matches(
        crawls_at(states), "Css" if regex is None else "Regex", regex or css or "", limit, as_json
    )


# The caller would choose who gets a secret, and --private has another default here.
_NOT_FOR_AGENTS = ("header", "cookies", "secrets_for", "private")


@click.command(
    cls=CommandWithSettings, params=flags.options(name for name in OF_ONE_PAGE if name not in _NOT_FOR_AGENTS)
)
@click.option(
    "--crawls",
    type=click.Path(file_okay=False),
    default="crawls",
    metavar="DIR",
    help="The folder of the crawls that the agent can read and start. [default: crawls]",
)
@click.option(
    "--private",
    "reach",
    type=click.Choice(["deny", "seeds", "allow"]),
    default="deny",
    help="Which hosts may be at a non-public address. seeds means any that the agent names. [default: deny]",
)
@click.option(
    "--max-pages",
    "most",
    type=click.IntRange(1),
    metavar="N",
    help="The most that the agent may ask of a crawl. [default: none]",
)
@click.pass_context
def mcp(context: click.Context, /, crawls: str, reach: str, most: int | None, **_: Any) -> None:
    """Serve pages and crawls to an agent, by MCP on standard input and output."""
    if find_spec("mcp") is None:
        raise UsageError("this needs an extra: pip install 'bloom-crawler[mcp]'")
    given = flags.given(context) | {"private": reach, "max_pages": most}
    startup.load(given)
    from ..mcp import serve
    from . import loop

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The SDK's wait for input cannot be cancelled.
    loop.run(serve(Path(crawls).expanduser(), given))
