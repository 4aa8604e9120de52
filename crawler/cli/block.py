"""The blocklist's commands."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core import messages
from ..core.errors import UsageError
from . import terminal
from .reading import crawl_at, state_option

if TYPE_CHECKING:
    from ..store.blocklist import BlockedHosts

_hosts = click.argument("hosts", nargs=-1, metavar="[HOST]...")
_files = click.option(
    "--file", "files", type=click.Path(), multiple=True, help="A list or a hosts file. Repeatable."
)


@click.group()
def block() -> None:
    """Keep a crawl away from hosts and their subdomains, also while it runs."""


@block.command()
@_hosts
@_files
@state_option
def add(hosts: tuple[str, ...], files: tuple[str, ...], state: str | None) -> None:
    """Block hosts. Their queues are kept."""
    from ..app.folders import state_folder

    names = _names(hosts, files)
    if state is not None and not (folder := state_folder(state)).exists():
        folder.create()
        terminal.say(f"There is no crawl in {state} yet. The list will hold for the one that starts there.")
    with _blocklist(state) as blocked:
        terminal.say(f"Blocked {messages.count(blocked.add(names), 'more host')}.")


@block.command()
@_hosts
@_files
@state_option
def remove(hosts: tuple[str, ...], files: tuple[str, ...], state: str | None) -> None:
    """Lift blocks. The hosts' URLs go back in the queue."""
    from ..core.urls import with_parents

    names = _names(hosts, files)
    with _blocklist(state) as blocked:
        terminal.say(f"Unblocked {messages.count(blocked.remove(names), 'host')}.")
        for name in _names(hosts, ()) if hosts else ():
            for parent in filter(blocked.__contains__, with_parents(name)):
                terminal.say(f"warning: {name} is still blocked, by the entry {parent}")


@block.command("list")
@state_option
def list_(state: str | None) -> None:
    """Print the blocked hosts."""
    with _blocklist(state, only_read=True) as blocked:
        for name in blocked:
            print(name)


def _blocklist(state: str | None, only_read: bool = False) -> AbstractContextManager["BlockedHosts"]:
    from ..app.folders import state_folder
    from ..store.blocklist import BlockedHosts

    folder = state_folder(state) if state and Path(state).is_dir() else crawl_at(state)
    return (BlockedHosts.reading if only_read else BlockedHosts.open)(folder.blocklist)


def _names(hosts: tuple[str, ...], files: tuple[str, ...]) -> Iterator[str]:
    from ..app.inputs.blocklists import read_hosts, to_host

    if not hosts and not files:
        raise UsageError("name a HOST, or a list with --file")
    named = []
    for host in hosts:
        if Path(host).is_file():
            raise UsageError(f"{host} is a file: for a list of hosts use --file {host}")
        try:
            named.append(to_host(f"http://{host}" if host.replace("-", "").isalpha() else host))
        except ValueError as error:
            raise UsageError(f"cannot use {host!r}: {error}") from None
    return chain(named, *map(read_hosts, files))
