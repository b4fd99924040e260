"""Runs a plugin's own functions, whether async or plain."""

import asyncio
import contextlib
import contextvars
import inspect
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

T = TypeVar("T")

# Threads start on demand, and credit bounds their number. A smaller pool would
# deadlock once all its handlers waited on calls that come back to this plugin.
_threads = ThreadPoolExecutor(max_workers=sys.maxsize, thread_name_prefix="esbnode")


async def invoke(function: Callable[..., T | Awaitable[T]], *args: object) -> T:
    """Call an async function here, and a plain one in a thread."""
    result = function(*args) if inspect.iscoroutinefunction(function) else await _in_thread(function, *args)
    return cast(T, await result if inspect.isawaitable(result) else result)


async def _in_thread(function: Callable[..., T], *args: object) -> T:
    def work() -> T:
        try:
            return function(*args)
        except StopIteration as stop:  # a future cannot hold it, and would never finish
            raise RuntimeError("the handler raised StopIteration") from stop

    working = asyncio.wrap_future(_threads.submit(contextvars.copy_context().run, work))
    # A thread cannot be cancelled. Waiting for it keeps its credit in use, so that the node sees a hang.
    while not working.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([working])
    return working.result()
