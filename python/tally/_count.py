"""Counting events around a block of code."""

from __future__ import annotations

import os
import resource
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from ._errors import Error, Note, failure
from ._native import EventSet, facts
from ._suspension import refuse_suspension

# Less CPU time than this in other threads is no sign that they did the block's work.
_NOTEWORTHY_SECONDS = 0.01


def _cpu_seconds() -> tuple[float, float]:
    """The CPU time of this thread, and that of the other threads and the children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    own = time.thread_time()
    return own, time.process_time() - own + children.ru_utime + children.ru_stime


class count(Mapping[str, float]):
    """Counts events in a `with` block, and maps each event's name to its value.

    Inside the block it gives the counts so far. A value is an int, or a float for a ratio.

    `scope` is "thread" for the calling thread, or "process" for all threads and the processes that the block
    starts. Left out, it is "thread", with a warning if other threads did most of the work. With `multiplex`, events
    take turns on the counters, and their values are estimates.
    """

    __module__ = "tally"

    def __init__(
        self, event: str, /, *more: str, scope: Literal["thread", "process"] | None = None, multiplex: bool = False
    ):
        self._events = (event, *more)
        if not all(isinstance(name, str) for name in self._events):
            raise TypeError('give each event as a string of its own, as in count("task-clock", "page-faults")')
        if scope not in (None, "thread", "process"):
            raise ValueError(f'scope is "thread" or "process", not {scope!r}')
        self._scope = scope
        self._multiplex = multiplex
        self._sets: list[EventSet] = []  # while it runs
        self._pid = 0
        self._seconds: tuple[float, float] | None = None
        self._outcome: list[tuple[float, float]] | Error | None = None

    def start(self) -> count:
        """Starts from zero, for code that does not fit in a `with` block."""
        if self._sets and self._pid == os.getpid():
            raise failure("wrong-state", "this count is already running", "make a tally.count for each block")
        self._outcome = None
        sets = self._open_process() if self._scope == "process" else [self._open(0)]
        watches = self._scope is None and threading.current_thread() is threading.main_thread()
        self._seconds = _cpu_seconds() if watches else None
        self._sets, self._pid = sets, os.getpid()
        try:
            sets[-1].start()
        except Error:
            self._close()
            raise
        return self

    def stop(self) -> None:
        """Stops, keeps the values, and gives the counters back."""
        self._stop()

    def __enter__(self) -> count:
        refuse_suspension(sys._getframe(1))
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def read(self) -> dict[str, float]:
        """All of the values, from one reading."""
        return {name: value for name, (value, _) in zip(self._events, self._readings())}

    @property
    def shares(self) -> dict[str, float]:
        """The part of the time, up to 1, for which each event was counted. Below 1, its value is an estimate."""
        return {name: share for name, (_, share) in zip(self._events, self._readings())}

    def __getitem__(self, event: str) -> float:
        return self.read()[event]

    def __contains__(self, event: object) -> bool:
        return event in self._events

    def __iter__(self) -> Iterator[str]:
        return iter(self._events)

    def __len__(self) -> int:
        return len(self._events)

    def __repr__(self) -> str:
        try:
            return repr(self.read())
        except Error as error:
            return f"<tally.count of {', '.join(self._events)}: {error.cause}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Counters cannot go to another process, so a worker that returns a count returns its values."""
        return dict, (self.read(),)

    def _open(self, thread: int) -> EventSet:
        events = EventSet(self._multiplex, thread)
        try:
            for name in self._events:
                events.add(name)
        except Error:
            events.close()
            raise
        return events

    def _open_process(self) -> list[EventSet]:
        """A running set for each other thread. The caller's comes last and is not started, so it misses all this."""
        for name in self._events:
            event = facts(name)
            if (event["scope"], event["aggregation"]) != ("thread", "sum"):
                raise failure("bad-input", f"{name} does not add up over threads", 'count it with scope="thread"')
        own = threading.get_native_id()
        sets = []
        for thread in {int(name) for name in os.listdir("/proc/self/task")} - {own}:
            try:
                events = self._open(thread)
                events.start()
                sets.append(events)
            except Error:
                if os.path.exists(f"/proc/self/task/{thread}"):
                    raise
        return [*sets, self._open(own)]

    def _readings(self) -> list[tuple[float, float]]:
        """Each event's value and share."""
        if self._sets and self._pid != os.getpid():
            raise failure("wrong-state", "this count belongs to the parent process", "start one after the fork")
        if self._sets:
            events = zip(*(each.read() for each in self._sets))
            return [(sum(value for value, _ in parts), min(share for _, share in parts)) for parts in events]
        if self._outcome is None:
            raise failure("wrong-state", "this count has not started", "put it in a `with` statement")
        if isinstance(self._outcome, Error):
            raise self._outcome
        return self._outcome

    def _stop(self) -> None:
        if not self._sets:
            raise failure("wrong-state", "this count is not running", "start it first")
        # A forked child may leave its parent's block unharmed. It gets the error if it asks for a value.
        if self._pid != os.getpid():
            return
        try:
            for events in reversed(self._sets):
                events.stop()
            self._outcome = self._readings()
        except Error as error:
            self._outcome = error
            raise
        finally:
            self._close()
        if self._seconds and threading.current_thread() is threading.main_thread():
            own, others = (after - before for after, before in zip(_cpu_seconds(), self._seconds))
            if others > max(own, _NOTEWORTHY_SECONDS) and any(facts(name)["scope"] == "thread" for name in self):
                warnings.warn(
                    f"other threads or processes used {others / (own + others):.0%} of the CPU time, and were not "
                    'counted; pass scope="process" to count them, or scope="thread" to leave them out',
                    Note,
                    stacklevel=3,
                )

    def _close(self) -> None:
        sets, self._sets = self._sets, []
        for events in sets:
            events.close()
