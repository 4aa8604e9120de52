"""How a part's run ended, as far as the other parts are concerned."""

from collections.abc import Mapping
from typing import Any

from .. import messages
from ..model import Reason
from ..run.run import Run
from ..store.parts import SharedSeeds
from . import terminal


def owns_a_seed(run: Run) -> bool:
    """Otherwise it is no failure that none of its pages has answered."""
    return SharedSeeds(run.store.db).any_is_own()


def say_what_is_left(run: Run, figures: Mapping[str, Any]) -> bool:
    """True if the crawl is incomplete for want of another part, and not by a limit of this one's."""
    awaits_parts, parts = run.store.meta.awaits_parts, (run.settings.part or "").partition("/")[2]
    lines = list(run.part.unfinished()) if run.part and run.had_work else []
    for number, links in figures["outbox"].items():
        lines.append(f"the outbox for part {number}/{parts} still holds {messages.count(links, 'link')}")
    if awaits_parts:
        lines.append("the parts have not finished together: run them all again, with --redis")
    for line in lines:
        terminal.say(f"warning: {line}")
    if (skipped := figures["skipped"].get(Reason.PART)) and not run.settings.quiet:
        terminal.say(
            f"With --redis, other parts would get the {messages.count(skipped, 'URL')} skipped as part."
        )
    return awaits_parts and not run.settings.max_time
