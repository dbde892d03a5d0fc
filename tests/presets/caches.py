"""Holds the cache presets of every table to one meaning.

A request is a pair: who made it, and the level that had the line. cache_events.txt says which requests
each of a CPU's events counts, and a preset's name says which it should count. The two must agree wherever
some sum of the CPU's events would. Where none would, a rule may lack prefetches or include instruction
fetches, and its note must say so.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from pathlib import Path

from tables import Table, Tables, Term

Request = tuple[str, int]
Classes = dict[str, frozenset[Request]]

LEVELS = {"L1": 1, "L2": 2, "L3": 3, "memory": 4}
# The first level that each kind of request can find its line in.
FIRST_LEVEL = {"load": 1, "store": 1, "fetch": 1, "l1-prefetch": 2, "l2-prefetch": 2}
REQUESTS = [(maker, level) for maker, first in FIRST_LEVEL.items() for level in range(first, 5)]
# Events that count only one in so many of their requests.
ONE_IN = {"PM_L2_ST_MISS": 2}
PRESET = re.compile(r"PAPI_L([123])_(DC|IC|TC|LD|ST)([AHMRW])")


def read_classes() -> dict[str, list[Classes]]:
    """For each table, its sections of cache_events.txt."""
    sections: dict[str, Classes] = {}
    of_table: dict[str, list[Classes]] = {}
    for line in Path(__file__).with_name("cache_events.txt").read_text().splitlines():
        words = line.split("#")[0].split()
        if words[:1] == ["section"]:
            classes = sections[words[1]] = dict(sections[words[3]]) if words[2:3] == ["extends"] else {}
        elif words[:1] == ["tables"]:
            for name in words[1:]:
                of_table.setdefault(name, []).append(classes)
        elif words:
            event, makers, levels = words
            first = LEVELS[levels.rstrip("+")]
            reached = range(first, 5 if levels.endswith("+") else first + 1)
            kinds = [] if makers == "none" else makers.split(",")
            classes[event] = frozenset((kind, at) for kind in kinds for at in reached if at >= FIRST_LEVEL[kind])
    return of_table


def meaning(preset: str) -> dict[Request, int]:
    """1 for each request that the preset must count, and 0 for each that it must not. The rest are free."""
    match = PRESET.fullmatch(preset)
    assert match
    level, subject, outcome = int(match[1]), match[2], match[3]
    makers = {"DC": {"load", "store"}, "IC": {"fetch"}, "TC": {"load", "store", "fetch"}}.get(subject, set())
    if subject == "LD" or outcome == "R":
        makers = (makers or {"load"}) - {"store"}
    elif subject == "ST" or outcome == "W":
        makers = {"store"}
    is_traffic = subject in ("DC", "TC") and outcome in "AHM"
    if is_traffic:
        makers |= {"l1-prefetch", "l2-prefetch"} if level > 1 else {"l1-prefetch"}
    reached = range(level + (outcome == "M"), level + 1 if outcome == "H" else 5)
    # Past L1, most CPUs cannot tell a load from the L1 prefetch that stands in for it.
    has_free_prefetches = subject != "IC" and (not is_traffic or (level == 1 and outcome != "M"))
    return {
        (maker, found): int(maker in makers and found in reached)
        for maker, found in REQUESTS
        if not (maker == "l1-prefetch" and has_free_prefetches and found in reached)
    }


def parts_of(term: Term) -> list[str]:
    first, *others = term.name.split(":")
    return [first] + [f"{first.split('.')[0]}.{other}" for other in others]


def counted(rule: list[Term], classes: Classes) -> Counter[Request]:
    """How many times the rule counts each request. One counter counts a request once, whatever its masks."""
    times: Counter[Request] = Counter()
    for term in rule:
        for request in frozenset().union(*(classes[part] for part in parts_of(term))):
            times[request] += term.weight // ONE_IN.get(term.name, 1)
    return times


def rank(rows: list[list[Fraction]]) -> int:
    found = 0
    while rows := [row for row in rows if any(row)]:
        pivot, *rows = rows
        column = next(index for index, value in enumerate(pivot) if value)
        rows = [[a - b * row[column] / pivot[column] for a, b in zip(row, pivot)] for row in rows]
        found += 1
    return found


@cache
def is_countable(preset: str, events: frozenset[frozenset[Request]]) -> bool:
    """Whether some weighted sum of the events counts exactly what the preset means."""
    wanted = meaning(preset)
    rows = [[Fraction(request in requests) for request in wanted] for requests in events]
    return rank(rows) == rank(rows + [[Fraction(times) for times in wanted.values()]])


def misses_of(preset: str) -> str:
    """The preset that a miss ratio divides by this one."""
    return preset[:8] + {"R": "ICM" if "_IC" in preset else "LDM", "W": "STM"}.get(preset[-1], f"{preset[8:10]}M")


def rule_problems(preset: str, rule: list[Term], note: str, classes: Classes) -> Iterator[str]:
    if unknown := [part for term in rule for part in parts_of(term) if part not in classes]:
        yield f"uses {unknown[0]}, which cache_events.txt does not classify"
        return
    wanted, times = meaning(preset), counted(rule, classes)
    wrong = [each for each in REQUESTS if times[each] not in ([wanted[each]] if each in wanted else [0, 1])]
    for maker, level in wrong:
        lacks_prefetch = maker.endswith("prefetch") and times[maker, level] == 0
        has_fetch = maker == "fetch" and times[maker, level] == 1 and wanted.get(("load", level)) == 1
        said = f"counts each {maker} that finds its line in {list(LEVELS)[level - 1]} {times[maker, level]} times"
        if not (lacks_prefetch or has_fetch):
            yield said
        # Where misses must be inexact, accesses must be so in the same way, or their ratio would be wrong.
        elif all(is_countable(name, frozenset(classes.values())) for name in (preset, misses_of(preset))):
            yield f"{said}, though this CPU's events can count it rightly"
        elif not re.search("prefetch" if lacks_prefetch else "instruction fetches", note):
            yield f"{said}, and its note does not say so"


def order_problems(table: Table, classes: Classes) -> Iterator[str]:
    """No level may miss more than it is asked, or be asked for more than the level before it missed."""
    chains = [[f"L{level}_{subject}{outcome}" for level in "123" for outcome in "AM"] for subject in ("DC", "IC", "TC")]
    for chain in chains:
        offered = [name for name in chain if f"PAPI_{name}" in table.rules]
        for outer, inner in itertools.pairwise(offered):
            more = counted(table.rules[f"PAPI_{inner}"][0], classes) - counted(table.rules[f"PAPI_{outer}"][0], classes)
            # A prefetcher adds requests at its own level, and a unified cache adds code to data.
            joining = {"fetch", "l1-prefetch", "l2-prefetch"} if outer.startswith("L1") else {"fetch"}
            if extra := sorted({maker for maker, _ in more} - joining):
                yield f"{inner} can exceed {outer}, which lacks {extra[0]}"


def table_problems(table: Table, sections: list[Classes]) -> Iterator[str]:
    """A rule must suit one of the table's sections. The last has the events of its first rules."""
    problems = []
    for preset in filter(PRESET.fullmatch, table.rules):
        for rule in table.rules[preset]:
            found = [list(rule_problems(preset, rule, table.notes[preset], classes)) for classes in sections]
            problems += [f"{preset} {found[0][0]}"] if all(found) else []
    yield from problems or order_problems(table, sections[-1])


def check(tables: Tables) -> Iterator[str]:
    of_table = read_classes()
    checked = 0
    for table in tables.values():
        presets = list(filter(PRESET.fullmatch, table.rules))
        sections = of_table.get(table.name, [{}])
        yield from (f"{table.name}: {problem}" for problem in table_problems(table, sections))
        checked += len(presets)
        # The check must be able to fail: give each preset the rule of the same preset a level further out.
        for preset in presets:
            for rule in table.rules.get(f"PAPI_L{int(preset[6]) + 1}{preset[7:]}", []):
                if not all(any(rule_problems(preset, rule, table.notes[preset], classes)) for classes in sections):
                    yield f"{table.name}: the next level's rule for {preset} would go unnoticed"
    print(f"checked {checked} cache presets")
