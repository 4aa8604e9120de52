"""What a request has the browser do. Scripts make these, and rendering carries them out."""

import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import astuple, dataclass, field, fields
from typing import Any, NamedTuple

from .errors import UsageError
from .model import Request, Response
from .results import Result

KEYS = {
    **{"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "Space": 32, "PageUp": 33, "PageDown": 34},
    **{"End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40},
    **{"Insert": 45, "Delete": 46, **{f"F{number}": 111 + number for number in range(1, 13)}},
}
"""With their virtual key codes."""
MODIFIERS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}

LOCATION = Result[str]("location")
"""For a handler: the URL that its rendered page has moved to."""
FETCHED = Result[list[Any]]("fetched")
"""For a handler: the URL, status, headers and body, as Latin-1, of each answer to the page's own requests."""


@dataclass(frozen=True)
class Action:
    def __post_init__(self) -> None:
        for own in fields(self):  # A value may be a secret, so no message repeats it.
            value = getattr(self, own.name)
            if not isinstance(value, own.type):  # type: ignore[arg-type]
                kind = {str: "text", int: "a whole number", bool: "True or False"}[own.type]  # type: ignore[index]
                raise UsageError(f"{type(self).__name__}'s {own.name} must be {kind}")


@dataclass(frozen=True)
class Click(Action):
    """With `repeat`, until the element is gone or brings nothing new. Rows that this removes are kept."""

    css: str
    repeat: bool = False


@dataclass(frozen=True)
class Fill(Action):
    """Replace a field's text, by typing."""

    css: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Select(Action):
    """Choose the option that has this value, or else this label."""

    css: str
    value: str = field(repr=False)


@dataclass(frozen=True)
class Press(Action):
    """Press a key, such as `Enter`, `a` or `Control+k`, on the element that has the focus."""

    key: str

    def __post_init__(self) -> None:
        super().__post_init__()
        held, key = self.parts()
        if not (key in KEYS or len(key) == 1) or not MODIFIERS.keys() >= set(held):
            raise UsageError(f"Press takes one character, or {', '.join(KEYS)}, perhaps after `Control+`")

    def parts(self) -> tuple[list[str], str]:
        """The modifiers, and the key."""
        *held, key = self.key[:-1].split("+")
        return held, key + self.key[-1:]


@dataclass(frozen=True)
class Scroll(Action):
    """Scroll to the end, up to this many times while the page grows. Rows that this removes are kept."""

    rounds: int


@dataclass(frozen=True)
class WaitFor(Action):
    """Wait until something matches."""

    css: str


@dataclass(frozen=True)
class Run(Action):
    """Run JavaScript in the page, and wait for any promise that it gives."""

    javascript: str = field(repr=False)


_KINDS: dict[str, type[Action]] = {kind.__name__: kind for kind in Action.__subclasses__()}


def stored(actions: Iterable[Action]) -> str:
    """As `Request.actions` holds them."""
    listed = list(actions) if isinstance(actions, Iterable) else None
    if listed is None or not all(type(action) in _KINDS.values() for action in listed):
        raise UsageError(f"actions must be a list of {', '.join(_KINDS)}")
    return json.dumps([[type(action).__name__, *astuple(action)] for action in listed]) if listed else ""


def restored(text: str) -> list[Action]:
    return [_KINDS[kind](*values) for kind, *values in json.loads(text or "[]")]


class ActionError(Exception):
    """Its message names the action and its selector, and never what was typed."""


class Browsed(NamedTuple):
    """The page on which a login's actions have ended."""

    url: str
    html: str
    asks_again: bool
    """A password was typed, and a field for one is still shown."""


Browse = Callable[[Request, Response, Callable[[Request], Awaitable[Response]]], Awaitable[Browsed]]
"""Does a login's actions on its response. The last argument sends each request. Raises ActionError."""
