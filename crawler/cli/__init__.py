"""The command line. Data goes to standard output, and everything else to standard error.

Modules here import the heavy parts of the crawler only inside a command, to keep `--help` quick.
"""

import os
import re
import sys

import click

from ..core.errors import StateError, UsageError
from ..core.settings.readers import redacted
from . import terminal
from .commands import crawler

_HEADER_WITHOUT_VALUE = re.compile(r"(?:-H ?|--header[ =])[\w-]+:(?i:bearer|basic|token)?")


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread a core, for nothing.
    terminal.set_up()
    try:
        _refuse_unquoted_header(sys.argv[1:])
        status = crawler.main(prog_name="crawler", standalone_mode=False, windows_expand_args=False)
        sys.stdout.flush()
    except click.ClickException as error:
        status = terminal.fail(_without_secrets(error.format_message(), sys.argv[1:]), 2)
    except UsageError as error:
        status = terminal.fail(_without_passwords(str(error)), 2)
    except StateError as error:
        status = terminal.fail(str(error), 1)
    except (click.Abort, KeyboardInterrupt):
        status = 130
    except BrokenPipeError:
        status = terminal.close_output()
    except OSError as error:
        terminal.close_output()
        status = terminal.fail(f"{error.filename or 'standard output'}: {error.strerror}", 1)
    sys.exit(status or 0)


def _refuse_unquoted_header(arguments: list[str]) -> None:
    """The rest of the header would be taken for a seed, and a token with dots would be looked up in DNS."""
    for at, word in enumerate(arguments):
        before = (" ".join(arguments[max(at - count, 0) : at]) for count in (1, 2))
        if any(map(_HEADER_WITHOUT_VALUE.fullmatch, before)) and not re.match(r"-|https?://|\.*/", word):
            raise UsageError(
                "put the whole of a header in quotes: -H 'Name: value'. "
                "A seed that follows an empty header needs its https://"
            )


def _without_secrets(message: str, arguments: list[str]) -> str:
    """Click repeats an argument that it cannot use, or one side of its first "=", as it is or as a repr."""
    parts = {part for argument in arguments for part in (argument, *argument.split("=", 1))}
    for part in sorted(parts, key=len, reverse=True):
        if (safe := redacted(part)) != part:
            message = message.replace(part, safe).replace(repr(part)[1:-1], safe)
    return message


def _without_passwords(message: str) -> str:
    return re.sub(r"(?<=://)[^\s/]*@", "", message)
