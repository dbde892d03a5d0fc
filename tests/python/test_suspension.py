"""A `with` block is refused just if it may yield or await. Each release of Python compiles these differently."""

import asyncio
import contextlib
import inspect
import textwrap
import unittest

import tally

SUSPENDING = [
    "with it: yield",
    "with it: yield from [1]",
    "with it: await asyncio.sleep(0)",
    "with it as name, nothing(): yield",
    "with nothing(), it:\n for _ in [1]:\n  if it is not None: yield",
    "with it:\n try: yield\n finally: pass",
    "with it:\n try: 1 / 0\n except ZeroDivisionError: yield",
    "with it:\n try: len('')\n finally: await asyncio.sleep(0)",
    "with it:\n async with contextlib.AsyncExitStack(): pass",
    "with it:\n await asyncio.sleep(0)\n yield",
    "with it:\n [await asyncio.sleep(0) for _ in [1]]",
    "with it:\n" + " len('')\n" * 300 + " yield",
    "with wrapped(wrapped(it)): yield",
]

RUNNING_THROUGH = [
    "with it: pass",
    "yield\nwith it: pass\nyield",
    "await asyncio.sleep(0)\nwith it: return",
    "for _ in [1, 2]:\n with it: continue\n yield",
    "try:\n with it: len('')\n yield\nfinally: pass",
    "with nothing():\n yield\n with it: len('')\n yield",
    "with it:\n def inner(): yield\nyield",
    "with it:\n" + " len('')\n" * 300 + "yield",
    "with wrapped(it): pass",
    "with wrapped(wrapped(it)): pass\nyield",
    "it.start()\nyield\nit.stop()",
    "try:\n it.__enter__()\n yield\nfinally: it.__exit__(None, None, None)",
]


@contextlib.contextmanager
def wrapped(it):
    with it:
        yield


async def exhaust(generator):
    async for _ in generator:
        pass


def run(body, it):
    names = {"asyncio": asyncio, "contextlib": contextlib, "nothing": contextlib.nullcontext, "wrapped": wrapped}
    prefix = "async " if "await" in body or "async" in body else ""
    exec(f"{prefix}def function(it):\n{textwrap.indent(body, ' ')}", names)
    result = names["function"](it)
    if inspect.isgenerator(result):
        list(result)
    elif result is not None:
        asyncio.run(exhaust(result) if inspect.isasyncgen(result) else result)


class Suspension(unittest.TestCase):
    def test_a_block_that_suspends_is_refused(self):
        for body in SUSPENDING:
            for it in (tally.region("refused"), tally.count("page-faults")):
                with self.subTest(body[:80]), self.assertRaisesRegex(tally.Error, r"function\(\) yields or awaits"):
                    run(body, it)

    def test_any_other_runs(self):
        for body in RUNNING_THROUGH:
            with self.subTest(body[:80]):
                run(body, tally.region("allowed"))
                run(body, counts := tally.count("task-clock"))
                self.assertGreater(counts["task-clock"], 0)
