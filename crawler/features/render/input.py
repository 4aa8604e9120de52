"""Finding an element in a page or its frames, and sending it the browser's own mouse and key events."""

from contextlib import suppress
from typing import Any

from ...core.actions import KEYS, MODIFIERS, ActionError
from .cdp import CommandError, Message
from .visit import Visit

_TYPED = 200  # A longer text is pasted.
_TEXT_OF = {"Enter": "\r", "Space": " "}


class Input:
    def __init__(self, visit: Visit) -> None:
        self._visit, self._tab = visit, visit.tab

    async def look(self, css: str, purpose: str, value: str = "") -> Message:
        """What `locate` in input.js says of the page, or else of a frame, whose `context` is added."""
        found = _checked(await self._visit.run("locate", css, purpose, value))
        if found.get("isFinal"):
            raise ActionError(found["problem"])
        for frame, context in await self._visit.frames() if "problem" in found else ():
            with suppress(CommandError):  # The frame may go at any time.
                inner = _checked(await self._visit.run("locate", css, purpose, value, contextId=context))
                if "x" in inner:
                    inner |= await self._from_frame(frame, inner["x"], inner["y"])
                if "problem" not in inner or (found.get("isMissing") and not inner.get("isMissing")):
                    found = inner | {"context": {"contextId": context}}
                if "problem" not in found:
                    break
        return found

    async def wait_for(self, css: str, purpose: str, value: str = "", limit: float = 0.0) -> Message:
        """Until it has no problem, or the time is up."""
        found: Message = {}

        async def is_ready() -> bool:
            nonlocal found
            return "problem" not in (found := await self.look(css, purpose, value))

        await self._visit.until(is_ready, limit or self._visit.settings.timeout)
        return found

    async def click(self, spot: Message) -> None:
        place = {"x": spot["x"] * self._tab.scale, "y": spot["y"] * self._tab.scale}
        button = {"button": "left", "clickCount": 1, **place}
        self._tab.send("Input.dispatchMouseEvent", type="mouseMoved", **place)
        self._tab.send("Input.dispatchMouseEvent", type="mousePressed", **button)
        await self._call("Input.dispatchMouseEvent", type="mouseReleased", **button)

    async def type(self, text: str) -> None:
        """In place of what is selected."""
        if not text:
            await self.press("Delete")
        elif len(text) > _TYPED or not text.isprintable() or max(text) > "\uffff":
            await self._call("Input.insertText", text=text)
        else:
            for character in text:
                await self.press(character)

    async def press(self, key: str, held: list[str] | None = None) -> None:
        modifiers = sum(MODIFIERS[name] for name in set(held or ()))
        text = "" if modifiers & ~MODIFIERS["Shift"] else _TEXT_OF.get(key, "" if key in KEYS else key)
        event: dict[str, Any] = {"key": " " if key == "Space" else key, "modifiers": modifiers}
        if key in KEYS:
            event |= {"code": key, "windowsVirtualKeyCode": KEYS[key]}
        elif key.isascii() and key.isalnum():
            code = f"{'Digit' if key.isdigit() else 'Key'}{key.upper()}"
            event |= {"code": code, "windowsVirtualKeyCode": ord(key.upper())}
        self._tab.send("Input.dispatchKeyEvent", type="keyDown" if text else "rawKeyDown", text=text, **event)
        await self._call("Input.dispatchKeyEvent", type="keyUp", **event)

    async def _from_frame(self, frame: str, x: float, y: float) -> Message:
        """The same point in the page's own coordinates, if nothing covers it there."""
        owner = {"backendNodeId": (await self._call("DOM.getFrameOwner", frameId=frame))["backendNodeId"]}
        point = {"x": x, "y": y, "width": 1, "height": 1}
        await self._call("DOM.scrollIntoViewIfNeeded", rect=point, **owner)
        left, top = (await self._call("DOM.getBoxModel", **owner))["model"]["content"][:2]
        x, y = x + left, y + top
        view = (await self._call("Page.getLayoutMetrics"))["cssLayoutViewport"]
        hit = await self._call("DOM.getNodeForLocation", x=int(x + view["pageX"]), y=int(y + view["pageY"]))
        covered = {"problem": "its frame is covered", "isCovered": True}
        return {"x": x, "y": y} if hit["frameId"] == frame else covered

    async def _call(self, method: str, **parameters: Any) -> Message:
        return await self._visit.prompt(self._tab.call(method, **parameters))


def _checked(found: Any) -> Message:
    """The page's scripts can tamper with what it reports."""
    if not isinstance(found, dict) or not all(isinstance(found.get(axis, 0), int | float) for axis in "xy"):
        raise CommandError("its scripts broke the functions that act on it")
    return found
