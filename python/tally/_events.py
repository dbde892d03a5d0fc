"""The events that can be counted here."""

from __future__ import annotations

from typing import TypedDict

from ._command import ask
from ._native import facts


class Event(TypedDict):
    """An event's facts, in the words of tally.h."""

    name: str
    unit: str  # such as "ns", or "" for a plain count
    description: str
    kind: str  # what raises it, such as "hardware" or "software"
    scope: str  # what one reading covers, such as "thread" or "package"
    aggregation: str  # "sum", "level" or "ratio"
    role: str  # the well-known quantity that it is, such as "cycles", or "none"
    basis: str  # "counted", "estimated", "modelled" or "instrumented"
    modes: list[str]  # which of "user" and "kernel" are counted
    formula: str | None  # over native events, if it is derived
    from_rusage: bool  # the kernel refuses perf_event, so it comes from the CPU clocks and getrusage
    needs_children_ended: bool  # it can be read only when the other processes that it counts have ended


def events(pattern: str | None = None) -> list[Event]:
    """What this user can count on this machine, as `tally list` finds it.

    `pattern` is part of a name or a description, a component, or a glob. It also brings in unit masks and tracepoints.
    """
    listed = ask("list", *([] if pattern is None else ["--", pattern]))["events"]
    names = (entry["name"] for entry in listed if entry["kind"] != "group")
    # The kernel's generic events have several spellings, which all give perf's name.
    return list({event["name"]: event for event in map(facts, names)}.values())
