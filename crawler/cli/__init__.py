"""The command line. Data goes to standard output, and everything else to standard error.

Modules here import the heavy parts of the crawler only inside a command, to keep `--help` quick.
"""

import os
import sys

import click

from ..model import StateError, UsageError
from . import terminal
from .commands import crawler


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread a core, for nothing.
    terminal.set_up()
    try:
        status = crawler.main(prog_name="crawler", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        status = terminal.fail(error.format_message(), 2)
    except UsageError as error:
        status = terminal.fail(str(error), 2)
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
