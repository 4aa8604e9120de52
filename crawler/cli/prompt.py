"""Running the user's Python beside a response: typed at a prompt, or piped in."""

import ast
import code
import sys
import traceback
from contextlib import suppress
from typing import Any

import crawler

from ..core.messages import plain

_SOURCE = "<stdin>"


def run_python(response: object) -> int:
    """Gives the exit status."""
    names = {"__name__": "__main__", "response": response, "crawler": crawler}
    sys.path.insert(0, "")  # As at Python's own prompt, the user's script can be imported.
    if not sys.stdin.isatty():
        return _run_program(sys.stdin.buffer.read(), names)
    with suppress(ImportError):  # Windows has no readline.
        import readline
        import rlcompleter

        readline.set_completer(rlcompleter.Completer(names).complete)
        readline.parse_and_bind(
            "bind ^I rl_complete" if "libedit" in str(readline.__doc__) else "tab: complete"
        )
    banner = (
        f'response = {plain(response)}\nTry response.get("h1") or response.getall("a@href"). Ctrl-D leaves.'
    )
    code.interact(banner, local=names, exitmsg="")
    return 0


def _run_program(source: bytes, names: dict[str, Any]) -> int:
    """If it ends with an expression, its value is printed."""
    try:
        statements = ast.parse(source, _SOURCE).body
        last = [statements.pop()] if statements and isinstance(statements[-1], ast.Expr) else []
        exec(compile(ast.Module(statements, []), _SOURCE, "exec"), names)
        exec(compile(ast.Interactive(last), _SOURCE, "single"), names)
    except BrokenPipeError:
        raise
    except Exception as error:  # noqa: BLE001 - It is the user's, and is shown as Python would.
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != _SOURCE:
            frames = frames.tb_next
        sys.stdout.flush()
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0
