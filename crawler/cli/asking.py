"""The commands that ask for one page, or search a crawl's pages."""

from typing import Any

import click

from ..app.settings import FLAGS
from ..core.settings.flags import Topic
from . import flags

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
        shared = [
            param.name for param in self.params if isinstance(param, click.Option) and param.name in FLAGS
        ]
        own = (param.get_help_record(ctx) for param in self.get_params(ctx) if param.name not in shared)
        with formatter.section("Options"):
            formatter.write_dl(list(filter(None, own)))
        flags.write_help(formatter, [name for name in FLAGS if name in shared])


@click.command(cls=CommandWithSettings, params=flags.options([*OF_ONE_PAGE, *OF_CONTENT]))
@click.argument("url")
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "text", "html", "json"]),
    default="markdown",
    help="json is the page's record, with its Markdown. [default: markdown]",
)
@click.pass_context
def get(context: click.Context, /, url: str, form: str, **_: Any) -> int:
    """Print one page as Markdown, and keep nothing."""
    from .one_page import print_page

    return print_page(url, form, flags.given(context))
