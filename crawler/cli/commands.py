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
from . import asking, block, flags, help, reading, startup, terminal

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


def _show_all_help(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        context.meta["help_all"] = True
        click.echo(context.find_root().get_help())
        context.exit()


_help_all = click.option(
    "--help-all", is_flag=True, is_eager=True, expose_value=False, callback=_show_all_help
)


class _CrawlCommand(click.Command):
    def get_help(self, ctx: click.Context) -> str:
        return ctx.find_root().get_help() if self.hidden else super().get_help(ctx)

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
        is_own = args and (args[0] in self.commands or args[0] in ("--help", "-h", "--help-all", "--version"))
        return super().parse_args(ctx, args if is_own or not args else ["crawl", *args])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        of_crawl = crawl.shell_complete(click.Context(crawl), incomplete)
        return [
            *of_crawl,
            *(item for item in super().shell_complete(ctx, incomplete) if item.value[:6] != "--help"),
        ]

    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_usage("crawler", "[URL... | --seeds FILE | FOLDER] [FLAGS]")
        formatter.write_usage("crawler", "COMMAND [FLAGS]", prefix="       ")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shown = {name: command for name, command in self.commands.items() if not command.hidden}
        (help.write_all if "help_all" in ctx.meta else help.write_short)(formatter, shown)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Crawler,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="bloom-crawler %(version)s")
@_help_all
@click.pass_context
def crawler(context: click.Context) -> None:
    """A polite web crawler that can be stopped at any instant, and loses nothing."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help(), err=True)
        context.exit(2)


@crawler.command(cls=_CrawlCommand, params=flags.options(flags.OF_CRAWL), hidden=True)
@click.argument("targets", nargs=-1, metavar="[URL... | FOLDER]")
@_help_all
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
@click.option(
    "--serve", type=click.IntRange(0, 65535), metavar="PORT", help="Only serve the site, on 127.0.0.1."
)
def demo(state: str, serve: int | None) -> int:
    """Audit a small built-in site offline, and write its report."""
    from . import demo

    return demo.audit(state) if serve is None else demo.serve(serve)


for _command in (
    *(asking.get, asking.search, asking.shell, asking.mcp),
    *(reading.stats, reading.report, reading.why, reading.export, reading.diff, block.block),
):
    crawler.add_command(_command)
