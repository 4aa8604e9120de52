"""What is done to a page between its opening and its reading: a request's actions, and then the flags'.

Invariants:
- Scrolling and repeated clicks are bounded, and the snapshot says if more was coming at the bound.
- No message repeats what was typed or chosen, nor for a login what a script threw.
"""

import itertools
from contextlib import suppress

from ...core import actions, cuts
from ...core.actions import Action, ActionError, Click, Fill, Press, Run, Scroll, Select, WaitFor
from ...core.model import Kind
from .cdp import CommandError, Message
from .input import Input
from .snapshots import Recipe, Snapshot
from .tab import WIDTH, ScriptError
from .visit import AFTER_A_STEP, PATIENCE, Visit

MAX_STOPS = 20_000
"""Screenfuls that one page is scrolled through."""
MAX_SCREENSHOT_HEIGHT = 30_000
_NEEDS_A_FUNCTION = ("SyntaxError: await is only", "SyntaxError: Illegal return")


class Actor:
    def __init__(self, visit: Visit, recipe: Recipe) -> None:
        self._visit, self._recipe, self._input = visit, recipe, Input(visit)
        self._request = visit.traffic.page.request
        self._is_login = self._request.kind == Kind.LOGIN
        self._actions = actions.restored(self._request.actions)
        self._rounds = 0 if any(isinstance(action, Scroll) for action in self._actions) else recipe.scroll
        self._stops = 0
        self._lack: str | None = None
        self._has_match = False
        self._has_typed_password = False

    async def perform(self, document: Message) -> Snapshot:
        visit, failure = self._visit, None
        await visit.allow_navigation(self._is_login)  # Its page may lead on to single sign-on.
        await visit.open(self._request.url, document)
        try:
            await visit.settle(0.0)
            for action in self._actions:
                await self._named(action, _label(action))
            await self._apply_flags()
        except ActionError as error:
            failure = str(error)
        await visit.allow_navigation(False)
        snapshot = (await visit.snapshot())._replace(
            failure=failure, lack=self._lack, has_click=self._has_match
        )
        if visit.traffic.is_overfull and visit.settings.needs.chosen_links:
            snapshot = snapshot._replace(lack="the page fetched more data than response.fetched can hold")
        return snapshot._replace(screenshot=await self._screenshot()) if self._recipe.screenshot else snapshot

    async def is_asked_again(self) -> bool:
        """For the password, once it has been sent."""
        if not self._has_typed_password or isinstance(self._actions[-1], Fill):
            return False
        return (await self._input.look("input[type=password]", "click")).get("matches") == 1

    async def _apply_flags(self) -> None:
        visit, (selector, _, click, *_) = self._visit, self._recipe
        if selector and "problem" in await self._input.look(selector, "wait"):
            limit = 0.0 if visit.is_settled else AFTER_A_STEP
            if "problem" in await self._input.wait_for(selector, "wait", limit=limit):
                self._lack = f"{cuts.NO_MATCH} {selector}, which was waited for"
            await visit.settle(0.0)
        await visit.allow_navigation(False)
        await self._scroll_by_flag()
        if click and "problem" not in await self._input.look(click, "wait"):
            self._has_match = True
            await self._named(Click(click, repeat=True), f"--click {click}")

    async def _named(self, action: Action, name: str) -> None:
        await self._visit.allow_navigation(True)
        self._visit.traffic.renew()
        try:
            await self._do(action)
        except ActionError as error:
            raise ActionError(f"{name} failed: {error}") from None

    async def _do(self, action: Action) -> None:
        visit = self._visit
        match action:
            case Scroll(rounds):
                if await self._scroll(rounds):
                    self._lack = f"{cuts.ROUNDS} Scroll({rounds}): give it more rounds, in place of --scroll"
            case Click(css, True):
                await self._find(css, "wait")
                await self._click_repeatedly(css)
            case WaitFor(css):
                await self._find(css, "wait")
                await visit.settle()
            case _:
                await visit.run("forget")
                await visit.run("act", True)
                await self._send(action)
                await visit.settle()

    async def _send(self, action: Action) -> None:
        match action:
            case Click(css):
                await self._input.click(await self._find(css, "click"))
            case Fill(css, text):
                field = await self._find(css, "fill", text)
                self._has_typed_password |= bool(field.get("isPassword"))
                if not field.get("isDone"):
                    await self._input.type(text)
            case Select(css, value):
                if not (menu := await self._find(css, "select", value)).get("isDone"):
                    await self._input.press("Home")
                    with suppress(CommandError):  # The choice may have replaced its frame.
                        await self._visit.run("endChoice", **menu.get("context", {}))
            case Press():
                held, key = action.parts()
                await self._input.press(key, held)
            case Run(javascript):
                if not await self._visit.within(self._visit.settings.timeout, self._run(javascript)):
                    raise ActionError("it had not ended by --timeout")

    async def _find(self, css: str, purpose: str, value: str = "") -> Message:
        if problem := (found := await self._input.wait_for(css, purpose, value)).get("problem"):
            raise ActionError(f"{problem}, after waiting for --timeout")
        return found

    async def _run(self, javascript: str) -> None:
        try:
            await self._visit.tab.evaluate(javascript, returnByValue=False, userGesture=True)
        except ScriptError as error:
            if str(error).startswith(_NEEDS_A_FUNCTION) and not javascript.startswith("(async () => {\n"):
                return await self._run(f"(async () => {{\n{javascript}\n}})()")
            raise ActionError("it threw an error" if self._is_login else f"it threw {error}") from None

    async def _scroll_by_flag(self) -> None:
        if await self._scroll(self._rounds):
            self._lack = f"the page was still growing after --scroll {self._rounds}: raise that"
        visit = self._visit
        if visit.settings.loads_images and await visit.run("loadLazyImages"):
            await visit.settle()

    async def _scroll(self, rounds: int) -> bool:
        """Whether more was still coming."""
        more = 0
        for _ in range(rounds):
            if not await self._sweep():
                return False
            await self._visit.settle()
            if not (more := await self._visit.run("more")):
                return False
        return more == 2 or bool(more and rounds > 1)  # A first round always ends on rows that are new.

    async def _sweep(self) -> bool:
        """One round. False if it had nowhere to go, or has met a bound."""
        visit, traffic = self._visit, self._visit.traffic
        first, begun, has_asked = self._stops, traffic.begun, False
        while stop := await visit.run("scroll", has_asked):
            self._stops += 1
            if self._stops > MAX_STOPS or stop["kept"] > visit.settings.max_bytes:
                bound = f"{MAX_STOPS:,} screens" if self._stops > MAX_STOPS else "--max-bytes"
                self._lack = f"the page was still scrolling after {bound}"
                return False
            if has_asked := traffic.begun != begun:
                await visit.settle()
                traffic.renew()
            begun = traffic.begun
        return self._stops > first

    async def _click_repeatedly(self, css: str) -> None:
        visit, most = self._visit, self._recipe.max_clicks
        await self._scroll_by_flag()
        await visit.run("noteClick", css)
        spot, in_vain, allowed = await self._input.look(css, "repeat"), 0, 0
        for clicks in itertools.count():
            if spot.get("isCovered"):
                spot = await self._input.wait_for(css, "repeat", limit=min(PATIENCE, visit.settings.timeout))
            if spot.get("isCovered"):
                raise ActionError(spot["problem"])
            # Each match is tried, but a page that draws them anew each time must not go on for ever.
            if "problem" in spot or in_vain >= (allowed := max(allowed, spot["matches"])):
                return
            if clicks == most:
                self._lack = f"{css} still had more to show after --max-clicks {most}: raise that"
                return
            is_new, spot = await self._click_once(css, spot)
            in_vain = 0 if is_new else in_vain + 1

    async def _click_once(self, css: str, spot: Message) -> tuple[bool, Message]:
        """Whether it brought anything new, and where to click next."""
        visit, traffic, where = self._visit, self._visit.traffic, spot.get("context", {})
        missing, fetched, is_new = len(traffic.missing), len(traffic.fetched), False
        traffic.renew()
        await self._input.click(spot)
        for _ in range(2):
            await visit.settle()
            await visit.run("rewind")
            is_new |= await visit.run("noteClick", css)
            if where:  # A frame's rows are no part of the page, so only its data can be new.
                is_new |= any(answer not in traffic.fetched[:fetched] for answer in traffic.fetched[fetched:])
            await self._scroll_by_flag()
            spot = await self._input.look(css, "repeat")
            if (is_new and "problem" not in spot) or not await visit.run("linger"):
                break
        if is_new:
            return True, spot
        for lost in traffic.missing[missing:]:
            if traffic.is_own(lost.url) and not lost.cause.endswith(("404", "410")):
                self._lack = f"{css} brought nothing, since it did not get {lost.url[:200]} ({lost.cause})"
        await visit.run("spend")
        return False, await self._input.look(css, "repeat")

    async def _screenshot(self) -> str:
        visit, tab = self._visit, self._visit.tab
        await visit.prompt(tab.evaluate("scrollTo({top: 0, left: 0, behavior: 'instant'})"))
        await visit.settle(0.0)
        size = (await visit.prompt(tab.call("Page.getLayoutMetrics")))["cssContentSize"]
        height = min(max(size["height"], 1), MAX_SCREENSHOT_HEIGHT)
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": height, "scale": 1}
        taken = tab.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return str((await visit.prompt(taken))["data"])


def _label(action: Action) -> str:
    return f"{type(action).__name__}({repr(action.css) if hasattr(action, 'css') else '...'})"
