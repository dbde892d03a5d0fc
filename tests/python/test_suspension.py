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
    "with Timer(it): yield",
    "with contextlib.ExitStack() as stack:\n stack.enter_context(it)\n yield",
    "async with contextlib.AsyncExitStack() as stack:\n stack.enter_context(wrapped(it))\n await asyncio.sleep(0)",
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
    "with Timer(it): pass\nyield",
    "with Connection(it): yield",
    "with contextlib.ExitStack() as stack: stack.enter_context(it)\nyield",
    "it.start()\nyield\nit.stop()",
    "try:\n it.__enter__()\n yield\nfinally: it.__exit__(None, None, None)",
]


@contextlib.contextmanager
def wrapped(it):
    with it:
        yield


class Timer:
    """It measures its user's block."""

    def __init__(self, it):
        self.it = it

    def __enter__(self):
        self.it.__enter__()

    def __exit__(self, *exception):
        self.it.__exit__(*exception)


class Connection(contextlib.nullcontext):
    """It measures only its own set-up."""

    def __enter__(self):
        with self.enter_result:
            pass


async def exhaust(generator):
    async for _ in generator:
        pass


def run(body, it):
    names = globals() | {"nothing": contextlib.nullcontext}
    prefix = "async " if "await" in body or "async" in body else ""
    exec(f"{prefix}def function(it):\n{textwrap.indent(body, ' ')}", names)
    result = names["function"](it)
    if inspect.isgenerator(result):
        list(result)
    elif result is not None:
        asyncio.run(exhaust(result) if inspect.isasyncgen(result) else result)


class Suspension(unittest.TestCase):
    def test_a_block_that_suspends_is_refused(self):
        # A wrapper that was safe in one block is not thereby safe in the next.
        run("with wrapped(it), Timer(it): pass", tally.region("allowed"))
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
