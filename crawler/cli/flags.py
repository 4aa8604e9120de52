"""The crawl's flags and their help, made from the settings."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import click
from click.core import ParameterSource

from ..app.settings import DEFAULTS, FLAGS, read_settings
from ..core.settings.flags import Life, flag_name

OF_CRAWL = [name for name, flag in FLAGS.items() if flag.life is not Life.LIBRARY]
OF_WORKER = [name for name, flag in FLAGS.items() if flag.of_worker]


def options(names: Iterable[str]) -> list[click.Parameter]:
    return list(map(_option, names))


def _option(name: str) -> click.Option:
    flag, default, spelling = FLAGS[name], DEFAULTS[name], flag_name(name)
    names = [name, *filter(None, [flag.short])]
    if isinstance(default, bool):
        return click.Option([*names, f"{spelling}/--no-{spelling[2:]}"], default=default, help=flag.help)
    is_path = (flag.metavar or "").startswith(("FILE", "DIR"))
    choices = (flag.metavar or "").split("|") if (flag.metavar or "").islower() else []
    return click.Option(
        [*names, spelling],
        type=click.Path(readable=False) if is_path else str,
        multiple=isinstance(default, tuple),
        help=flag.help,
        shell_complete=(lambda _, __, begun: [choice for choice in choices if choice.startswith(begun)])
        if choices
        else None,
    )


def given(context: click.Context) -> dict[str, Any]:
    """The settings that were on the command line, checked."""
    typed = (name for name in FLAGS if context.get_parameter_source(name) is ParameterSource.COMMANDLINE)
    return read_settings({name: context.params[name] for name in typed})


def write_help(formatter: click.HelpFormatter, shown: Iterable[str]) -> None:
    for topic, names in groupby(shown, lambda name: FLAGS[name].topic):
        with formatter.section(topic.value):
            formatter.write_dl([help_row(name) for name in names], col_max=26)


def help_row(name: str) -> tuple[str, str]:
    flag, default = FLAGS[name], DEFAULTS[name]
    spelling = flag_name(f"no_{name}" if default is True else name)
    usage = " ".join(filter(None, [flag.short and f"{flag.short},", spelling, flag.metavar]))
    if isinstance(default, tuple):
        return usage, f"{flag.help} Repeatable."
    if default is None or isinstance(default, bool):
        return usage, flag.help
    return usage, f"{flag.help} [default: {f'{default:,}' if isinstance(default, int) else default}]"
