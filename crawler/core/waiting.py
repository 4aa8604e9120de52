"""Waiting for a change, or for a time."""

import asyncio


async def wait_for_event(event: asyncio.Event, seconds: float) -> None:
    """Sets the event itself once the time is up, so clear it before looking at what it stands for."""
    # The event loop's timers count whole milliseconds, and would otherwise fire just too soon.
    timer = asyncio.get_running_loop().call_later(seconds + 0.001, event.set)
    try:
        await event.wait()
    finally:
        timer.cancel()
