"""Counting events around a block of code."""

from __future__ import annotations

import os
import resource
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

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


class _Reading(NamedTuple):
    value: float = 0
    share: float = 1.0
    low: float = 0
    high: float = 0

    def plus(self, value: float, share: float, low: float, high: float) -> _Reading:
        return _Reading(self.value + value, min(self.share, share), self.low + low, self.high + high)


class _Part:
    """An event set with some of a count's events. Given a thread's id, it counts that thread and what it creates."""

    def __init__(self, names: Sequence[str], multiplex: bool, thread: int = 0):
        self.names = names
        self.set = EventSet(multiplex, thread)
        try:
            for name in names:
                self.set.add(name)
        except Error:
            self.set.close()
            raise


def _process_parts(names: Sequence[str], multiplex: bool) -> list[_Part]:
    """Parts whose sum covers the process just once. The calling thread's counters come last."""
    wide, accounted, per_thread = [], [], []
    for name in names:
        event = facts(name)
        if event["scope"] != "thread":
            wide.append(name)
        elif event["aggregation"] != "sum" or event["kind"] == "mixed":
            raise failure("bad-input", f"{name} does not add up over threads", 'count it with scope="thread"')
        elif event["kind"] == "system":
            # The kernel's accounts, such as those of I/O, have a total for the process.
            accounted.append(name)
        else:
            per_thread.append(name)
    own = threading.get_native_id()
    parts = [_Part(group, multiplex, thread) for group, thread in ((wide, 0), (accounted, own)) if group]
    for thread in sorted(map(int, os.listdir("/proc/self/task")), key=own.__eq__) if per_thread else []:
        try:
            parts.append(_Part(per_thread, multiplex, thread))
        except Error:
            if os.path.exists(f"/proc/self/task/{thread}"):
                raise
    return parts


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
        self._parts: list[_Part] = []  # while it runs
        self._pid = 0
        self._seconds: tuple[float, float] | None = None
        self._outcome: dict[str, _Reading] | Error | None = None

    def start(self) -> count:
        """Starts from zero, for code that does not fit in a `with` block."""
        if self._parts and self._pid == os.getpid():
            raise failure("wrong-state", "this count is already running", "make a tally.count for each block")
        self._outcome = None
        if self._scope == "process":
            parts = _process_parts(self._events, self._multiplex)
        else:
            parts = [_Part(self._events, self._multiplex)]
        watches = self._scope is None and threading.current_thread() is threading.main_thread()
        self._seconds = _cpu_seconds() if watches else None
        self._parts, self._pid = parts, os.getpid()
        try:
            for part in parts:
                part.set.start()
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
        if self._parts:
            self._stop()

    def read(self) -> dict[str, float]:
        """All of the values, from one reading."""
        return {name: reading.value for name, reading in self._readings().items()}

    @property
    def shares(self) -> dict[str, float]:
        """The part of the time, up to 1, for which each event was counted. Below 1, its value is an estimate."""
        return {name: reading.share for name, reading in self._readings().items()}

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% interval of each value. An estimate's has an upper end only after several reads in the block."""
        return {name: (reading.low, reading.high) for name, reading in self._readings().items()}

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

    def _readings(self) -> dict[str, _Reading]:
        if self._parts and self._pid != os.getpid():
            raise failure("wrong-state", "this count belongs to the parent process", "start one after the fork")
        if self._parts:
            readings = dict.fromkeys(self._events, _Reading())
            for part in reversed(self._parts):
                for name, reading in zip(part.names, part.set.read()):
                    readings[name] = readings[name].plus(*reading)
            return readings
        if self._outcome is None:
            raise failure("wrong-state", "this count has not started", "put it in a `with` statement")
        if isinstance(self._outcome, Error):
            raise self._outcome
        return self._outcome

    def _stop(self) -> None:
        if not self._parts:
            raise failure("wrong-state", "this count is not running", "start it first")
        # A forked child may leave its parent's block unharmed. It gets the error if it asks for a value.
        if self._pid != os.getpid():
            return
        try:
            for part in reversed(self._parts):
                part.set.stop()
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
        parts, self._parts = self._parts, []
        for part in parts:
            part.set.close()
