"""Results as rows. `tally report` reads and merges the files, and this only flattens its JSON."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from typing import Any, Literal

from ._command import ask
from ._errors import Note

Row = dict[str, Any]
_Object = dict[str, Any]

_TIME = {"unit": "ns", "scope": "thread", "aggregation": "sum", "basis": "counted"}


def _measured(name: str, value: float | None, facts: _Object) -> Row:
    """The columns that every kind of result has."""
    return {
        "metric": name,
        "value": value,
        "unit": facts.get("unit", facts.get("units")),
        **{fact: facts.get(fact) for fact in ("scope", "aggregation", "basis")},
    }


def _derived(name: str, value: float | None, facts: _Object) -> Row:
    return _measured(name, value, {"aggregation": "ratio", **facts})


def _count_rows(report: _Object) -> Iterator[Row]:
    def over_runs(figure: _Object) -> Row:
        keys = ("stddev", "min", "max", "share", "low", "high")
        return {"runs": report.get("runs"), **{key: figure.get(key) for key in keys}}

    for name, figure in report["seconds"].items():
        yield _measured(name, figure["value"], {**_TIME, "unit": "s", "scope": "process"}) | over_runs(figure)
    for event in report["events"]:
        yield _measured(event["name"], event["value"], event) | over_runs(event)
    for name, figure in report["derived"].items():
        yield _derived(name, figure["value"], figure) | over_runs(figure)


def _spreads(figure: _Object) -> Row:
    row = {key: figure.get(key) for key in ("low", "high", "call_min", "call_max")}
    for track in ("thread", "rank"):
        spread = figure.get(f"{track}s") or {}
        row[f"{track}s"] = spread.get("count")
        row.update({f"{track}_{key}": spread.get(key) for key in ("min", "mean", "max")})
    return row


def _region_rows(report: _Object) -> Iterator[Row]:
    for region in report["regions"]:
        place = {"path": region["path"], "region": region["name"], "calls": region["calls"]}
        still_open = {"left_open": region["left_open"]}
        figures = [("time", region["time_ns"], _TIME), ("self time", {"value": region["self_ns"]}, _TIME)]
        figures += [(name, figure, report["events"][name]) for name, figure in region["events"].items()]
        for name, figure, facts in figures:
            basis = {"basis": "estimated"} if figure.get("estimated") else {}
            yield place | _measured(name, figure["value"], facts | basis) | _spreads(figure) | still_open
        for name, value in region["derived"].items():
            interval = region["derived_intervals"].get(name, {})
            yield place | _derived(name, value, report["derived"][name]) | _spreads(interval) | still_open


def _profile_rows(report: _Object, split: str | None) -> Iterator[Row]:
    callers: list[str] = []
    for entry in report["functions"]:
        callers[entry["depth"] :] = [entry["function"]]
        place = {key: entry[key] for key in ("function", "file", "line", "module")}
        if report["view"] == "top-down":
            place = {"path": ";".join(callers[1:] if split else callers)} | place
        if split:
            # The top level only names the parts.
            if entry["depth"] == 0:
                continue
            place = {split: callers[0]} | place
        for name, figure in entry["events"].items():
            yield place | _measured(name, figure["total"], report["events"][name]) | {"self": figure["self"]}
        for name, value in entry["derived"].items():
            yield place | _derived(name, value, report["derived"][name]) | {"self": None}


def load(
    *paths: str | os.PathLike[str],
    top_down: bool = False,
    lines: bool = False,
    split: Literal["host", "rank", "command", "process", "thread"] | None = None,
) -> list[Row]:
    """Reads regions, a profile or the JSON of `tally stat`, and gives a row for each place and metric.

    Several paths are merged. With none, it reads what `tally report` would. The options are that command's, for
    profiles. Whatever is missing or doubtful comes as a warning of the class Note.
    """
    options = ["--top-down"] * top_down + ["--lines"] * lines + ([f"--split={split}"] if split else [])
    report = ask("report", *options, "--", *(os.fspath(path) for path in paths))
    skipped = [f"{event['name']} was not counted: {event['reason']}" for event in report.get("skipped", [])]
    for note in report["notes"] + skipped:
        warnings.warn(note, Note, stacklevel=2)
    if "regions" in report:
        return list(_region_rows(report))
    return list(_profile_rows(report, split) if "functions" in report else _count_rows(report))
