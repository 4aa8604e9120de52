"""A --script file, and the names under which handlers are stored."""

import inspect
import itertools
import sys
import traceback
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from ...core.errors import UsageError
from .request import ErrorHandler, Handler, Request

_MODULE = "_crawler_script"  # Not the file's own name, which may be that of a module in use.
_numbers = itertools.count(1)


def load_script(path: str) -> dict[str, Any]:
    """Run the file. Gives its `handle`, `login` and `on_error`, as settings."""
    try:
        code = compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)
    except OSError as error:
        raise UsageError(f"cannot read --script {path}: {error.strerror}") from None
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise UsageError(f"{path}:{line}: this is not valid Python, saved as UTF-8: {cause}") from None
    name, file = f"{_MODULE}_{next(_numbers)}", str(Path(path).absolute())
    module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, file)))
    sys.modules[name] = module  # Dataclasses look their module up by its name.
    module.__file__ = file
    if (folder := str(Path(file).parent)) not in sys.path:
        sys.path.append(folder)  # Last, so that a file beside it cannot stand in for a module of ours.
    try:
        exec(code, vars(module))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - It is the user's code.
        raise UsageError(f"{place_of(error, path)}: {type(error).__name__}: {error}") from None
    handle, login, on_error = map(vars(module).get, ("handle", "login", "on_error"))
    if not (callable(handle) or (login and handle is None and on_error is None)):
        raise UsageError(f"{path}:1: the script has no function handle(response)")
    return checked(handle, login, on_error, f"{path}: ")


def checked(handle: Any, login: Any, on_error: Any, where: str = "") -> dict[str, Any]:
    if handle is not None and not callable(handle):
        raise UsageError(f"{where}the handler must be a function that takes a response")
    if login is not None and not inspect.iscoroutinefunction(login):
        raise UsageError(f"{where}login must be defined as `async def login(session)`")
    if on_error is not None and not callable(on_error):
        raise UsageError(f"{where}on_error must be a function that takes a failure")
    return {"handle": handle, "login": login, "on_error": on_error}


def place_of(error: BaseException, file: str | None) -> str:
    """The last line of the file that the exception passed through."""
    lines = [
        line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file
    ]
    return f"{file}:{lines[-1]}" if lines else str(file)


class Handlers:
    """Finds a script's functions by name, in the first handler's module. The defaults have empty names."""

    def __init__(self, first: Handler, on_error: ErrorHandler | None = None) -> None:
        self.first, self.on_error = first, on_error
        function = first.func if isinstance(first, partial) else first
        self._module = sys.modules.get(getattr(function, "__module__", ""))

    def find(self, name: str, default: Callable[..., Any] | None) -> Callable[..., Any]:
        function: Callable[..., Any] | None = getattr(self._module, name, None) if name else default
        if not callable(function):
            raise UsageError(f"the script no longer has the function {name}")
        return function

    def names(self, request: Request, current: str = "") -> tuple[str, str]:
        """Of its handler, which is the current one if it names none, and of its `on_error`."""
        handler = current if request.handler is None else self._name(request.handler, self.first)
        return handler, "" if request.on_error is None else self._name(request.on_error, self.on_error)

    def _name(self, function: Callable[..., Any], default: object) -> str:
        if function is default:
            return ""
        if getattr(self._module, function.__name__, None) is not function:
            raise UsageError(f"{function.__name__} must be defined or imported in the first handler's module")
        return str(function.__name__)
