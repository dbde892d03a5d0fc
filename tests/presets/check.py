#!/usr/bin/env python3
"""Checks the preset tables in data/presets.

    check.py DUMP_PROGRAM CHECK...

    format   the files are well formed, and each rule fits the counters
    caches   each cache preset counts what its name means, by the classes in cache_events.txt
    intel    encodings, model numbers and errata against a copy of intel/perfmon: $TALLY_INTEL_EVENTS,
             or shared/intel-events beside the checkout
    linux    encodings and model numbers against Linux's lists, which linux-lists finds or fetches
    libpfm   encodings against $TALLY_LIBPFM, or the installed libpfm4
    papi     each preset in $TALLY_PAPI_EVENTS, or an installed papi_events.csv, is offered or has a reason
    docs     the tables in docs/preset-tables.md are true; write-docs rewrites them

Exits with 77 if a check's data is absent.
"""

import contextlib
import glob
import itertools
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import caches
import docs
from tables import ROOT, Table, Tables, Term
from vendors import EventList, IntelLists, Libpfm, LinuxLists, Source

Problems = Iterator[str]

ARM_VENDORS = {"ARM", "Broadcom", "Cavium", "Fujitsu"}


class Skip(Exception):
    pass


def open_intel() -> IntelLists:
    folder = Path(os.environ.get("TALLY_INTEL_EVENTS") or ROOT.parent / "shared/intel-events")
    if not os.environ.get("TALLY_INTEL_EVENTS") and not os.access(folder / "mapfile.csv", os.R_OK):
        raise Skip("Intel's lists are not here; set TALLY_INTEL_EVENTS to a copy of github.com/intel/perfmon")
    return IntelLists(folder)


def folder_from(script: str) -> Path:
    """Runs a script that prints a folder, or says why there is none."""
    found = subprocess.run(ROOT / script, capture_output=True, text=True, check=False)
    if found.returncode:
        raise Skip(found.stderr.strip())
    return Path(found.stdout.strip())


def open_linux() -> LinuxLists:
    return LinuxLists(folder_from("tests/presets/linux-lists"))


def open_libpfm() -> Libpfm:
    try:
        return Libpfm(os.environ.get("TALLY_LIBPFM") or "libpfm.so.4")
    except OSError as error:
        if os.environ.get("TALLY_LIBPFM"):
            raise
        raise Skip("libpfm4 is not installed") from error


# ---- The files themselves ----

LINE = re.compile(
    r"(#.*|title .+|names( \S+)+|extends \S+|core \w+ \S+|errata \S+( \S+)+|(note|omit)( PAPI_\w+)+"
    r"|cpu \w+ family=\w+ models=[\w,-]+( steppings=[\w,-]+)?( libpfm=[\w,]+)?"
    r"|event \S+ +event=\w+(,(umask|cmask|inv)=\w+)*( generic=[A-Z-]+)?( needs=[\w,:-]+)?"
    r"|PAPI_\w+ += \S.*| +\S.*|)"
)


def check_file(tables: Tables, table: Table) -> Problems:
    if not table.text.startswith("#") or len(table.lines("title")) != 1:
        yield "must start with a comment, and have one title"
    for number, line in enumerate(table.text.splitlines(), 1):
        if not LINE.fullmatch(line) or len(line) > 120:
            yield f"line {number} is not in the format, or is too long"
    for name in sorted(set(re.findall(r"PAPI_\w+", table.text)) - set(tables.presets)):
        yield f"{name} is not a preset"
    for name in [line[0] for line in table.lines("extends")] + list(table.cores.values()):
        if name not in tables:
            yield f"there is no table called {name}"
    used = {term.name for term in table.terms}
    named = [line[0] for line in table.lines("event")] + [name for line in table.lines("errata") for name in line[1:]]
    yield from (f"no rule uses {name}" for name in named if name not in used)
    yield from (f"the formula of {preset} is malformed or names no event" for preset in table.malformed)
    yield from (f"{preset} is omitted with no reason" for preset, reason in table.omitted.items() if not reason)
    for preset in re.findall(r"^(PAPI_\w+)", table.text, re.M):
        if preset in table.omitted:
            yield f"{preset} is both defined and omitted"


def counters_for(tables: Tables, table: Table) -> int:
    """The general counters that one thread can rely on, with the NMI watchdog on."""
    if table.name in ("haswell", "broadwell", "skylake", "skylake-server", "intel-architectural"):
        return 4
    return 8 if any(cpu.vendor == "Fujitsu" for cpu, _ in tables.uses(table)) else 5


def power_counters(term: Term) -> frozenset[str]:
    """Bits 16 to 19 name the counter, and 0 is any. Linux has a second code for POWER9's PM_LD_MISS_L1."""
    number = term.encoding.event >> 16 & 0xF
    return frozenset("34" if term.encoding.event == 0x3E054 else str(number) if number else "1234")


def check_rule(tables: Tables, table: Table, rule: list[Term]) -> Problems:
    vendors = {cpu.vendor for cpu, _ in tables.uses(table)}
    paired = sum(term.encoding.event == 3 for term in rule) if "AuthenticAMD" in vendors else 0
    if len(rule) + paired > counters_for(tables, table):
        yield "takes too many counters"
    if "IBM" in vendors and not fits([power_counters(term) for term in rule if not term.generic]):
        yield "has events that need the same counter"
    if len({term.encoding for term in rule}) < len(rule):
        yield "has an event twice"
    for term in rule:
        if vendors & ARM_VENDORS and term.encoding.event & ~0x403F and not term.needs:
            yield f"uses {term.name}, which no PMU reports, without needs="


def check_format(tables: Tables) -> Problems:
    owners: dict[tuple[object, ...], str] = {}
    for table in tables.values():
        yield from (f"{table.name}: {problem}" for problem in check_file(tables, table))
        for preset, rules in table.rules.items():
            for rule in rules:
                yield from (f"{table.name}: {preset} {problem}" for problem in check_rule(tables, table, rule))
        names = [table.name] + [name for line in table.lines("names") for name in line]
        keys: list[tuple[object, ...]] = [(re.sub("[-_]", "", name),) for name in names]
        keys += [(*cpu[:3], stepping) for cpu in table.cpus for stepping in cpu.steppings]
        for key in keys:
            if owners.setdefault(key, table.name) != table.name:
                yield f"{table.name} and {owners[key]} both claim {key}"


# ---- Encodings ----

# Where libpfm4 differs from Intel's lists and from Linux, which the tables follow.
DISAGREEMENTS = {
    (pmu, event)
    for pmus, events in [
        ("hsw hsw_ep bdw bdw_ep", "L2_RQSTS.L2_PF_MISS L2_RQSTS.CODE_RD_HIT L2_RQSTS.DEMAND_DATA_RD_HIT"),
        ("skl skx clx", "UOPS_RETIRED.STALL_CYCLES"),
    ]
    for pmu in pmus.split()
    for event in events.split()
}


def objections(lists: list[EventList], term: Term) -> Problems:
    for events in lists:
        said = events.objection(term.name, term.encoding)
        if said and (events.name, term.name.split(":")[0]) not in DISAGREEMENTS:
            yield f"{term.name} is {term.encoding}, but {events.name} has {said}"


def is_confirmed(lists: list[EventList], term: Term) -> bool:
    return any(events.objection(term.name, term.encoding) is None for events in lists)


def check_encodings(tables: Tables, source: Source, complete: Callable[[Table], bool]) -> Problems:
    """`complete` says whether the source must know every event of a table."""
    confirmed = 0
    for table in tables.values():
        lists = source.lists(tables, table)
        for term in table.terms if lists else []:
            yield from (f"{table.name}: {problem}" for problem in objections(lists, term))
            if is_confirmed(lists, term):
                confirmed += 1
                # The check must be able to fail: spoil each field in turn.
                for key, value in term.encoding._asdict().items():
                    if not any(objections(lists, term._replace(encoding=term.encoding._replace(**{key: value ^ 1})))):
                        yield f"{table.name}: a wrong {key} in {term.name} would go unnoticed"
            elif complete(table):
                yield f"{table.name}: {term.name} is not in {', '.join(events.name for events in lists)}"
    print(f"{source.title} confirms {confirmed} encodings")
    if not confirmed:
        raise Skip(f"this {source.title} data has none of the CPUs")


def fits(choices: list[frozenset[str]]) -> bool:
    """Hall's condition: any n of the events have n counters between them."""
    groups = (group for size in range(len(choices)) for group in itertools.combinations(choices, size + 1))
    return all(len(frozenset().union(*group)) >= len(group) for group in groups)


def check_intel_table(table: Table, lists: list[EventList]) -> Problems:
    for term in table.terms:
        found = [events.find(term.name) for events in lists]
        errata = frozenset().union(*(listed.errata for listed in found if listed and listed.errata))
        if errata != term.errata:
            yield f"{term.name} has errata {sorted(errata)}, not {sorted(term.errata)}"
        # An architectural event needs no listing: CPUID reports it.
        for events, listed in zip(lists, found):
            if not listed and "cpuid:" not in term.needs:
                yield f"{term.name} is not in {events.name}"
    for events, (preset, rules) in itertools.product(lists, table.rules.items()):
        found = [events.find(term.name) for term in rules[0]]
        if not fits([listed.counters for listed in found if listed and listed.counters]):
            yield f"{preset} does not fit the counters that {events.name} allows"


def check_intel(tables: Tables) -> Problems:
    source = open_intel()
    yield from check_encodings(tables, source, lambda table: True)
    for table in tables.values():
        uses = [use for use in tables.uses(table) if use[0].vendor == "GenuineIntel"]
        for cpu, pmu in uses:
            if not source.files_of(cpu, pmu):
                yield f"{table.name}: Intel's map has no {pmu or 'cpu'} for model {cpu.model:#x}"
        if uses and source.lists(tables, table):
            problems = check_intel_table(table, source.lists(tables, table))
            yield from (f"{table.name}: {problem}" for problem in problems)


def check_linux(tables: Tables) -> Problems:
    source = open_linux()
    # Until the tree is new enough to have their lists, only the numbers that Arm assigns are checked.
    too_new = {name for name in ["monaka"] if not source.folder_of(tables[name].cpus[0])}
    for name in too_new:
        print(f"this Linux has no list for {name}, so only its events with Arm's standard numbers are checked")

    def is_only_source(table: Table) -> bool:
        return table.name not in too_new and all(cpu.vendor != "GenuineIntel" for cpu, _ in tables.uses(table))

    yield from check_encodings(tables, source, is_only_source)
    for table in filter(is_only_source, tables.values()):
        folders = {source.folder_of(cpu) for cpu, _ in tables.uses(table)}
        if None in folders or len(folders) > 1:
            yield f"{table.name}: Linux does not give its models one list of events"


def check_libpfm(tables: Tables) -> Problems:
    yield from check_encodings(tables, open_libpfm(), lambda table: False)


# ---- PAPI's presets, and the docs ----


def read_papi_presets() -> dict[str, set[str]]:
    """The presets under each CPU line of papi_events.csv."""
    paths = [os.environ["TALLY_PAPI_EVENTS"]] if os.environ.get("TALLY_PAPI_EVENTS") else []
    with contextlib.suppress(Skip):
        paths += map(str, folder_from("tests/abi/reference").glob("share/papi/papi_events.csv"))
    paths += sorted(glob.glob("/usr/share/papi/**/papi_events.csv", recursive=True))
    if not paths:
        raise Skip("set TALLY_PAPI_EVENTS to PAPI's papi_events.csv")
    presets: dict[str, set[str]] = {}
    cpus: list[str] = []
    previous = ""
    for kind, name in re.findall(r"^(CPU|PRESET),([^,\n]+)", Path(paths[0]).read_text(errors="replace"), re.M):
        if kind == "CPU":
            cpus = (cpus if previous == "CPU" else []) + [name.strip()]
        for cpu in cpus if kind == "PRESET" else []:
            presets.setdefault(cpu, set()).add(name.strip())
        previous = kind
    return presets


def check_papi(tables: Tables) -> Problems:
    theirs = read_papi_presets()
    compared = 0
    for table in tables.values():
        wanted = {preset for cpu in table.cpus for name in cpu.libpfm for preset in theirs.get(name, ())}
        wanted &= set(tables.presets)
        compared += len(wanted)
        for preset in sorted(wanted - tables.offered(table) - set(table.omitted)):
            yield f"{table.name}: PAPI has {preset}; define it, or omit it with the reason"
    print(f"compared {compared} of PAPI's presets")
    if not compared:
        yield "papi_events.csv has none of the CPUs"


def confirming_sources(tables: Tables) -> docs.Confirmations:
    """For each source at hand, the tables of which it confirms an encoding."""
    confirmations = {}
    for opener in (open_intel, open_linux, open_libpfm):
        try:
            source = opener()
        except Skip:
            continue
        confirmations[source.title] = {
            name
            for name, table in tables.items()
            for lists in [source.lists(tables, table)]
            if any(is_confirmed(lists, term) for term in table.terms)
        }
    return confirmations


def check_docs(tables: Tables) -> Problems:
    if docs.render(tables, confirming_sources(tables)) != docs.PAGE.read_text():
        yield "docs/preset-tables.md is out of date; run check.py with write-docs"


def write_docs(tables: Tables) -> Problems:
    docs.PAGE.write_text(docs.render(tables, confirming_sources(tables)))
    yield from ()


CHECKS = {
    "format": check_format,
    "caches": caches.check,
    "intel": check_intel,
    "linux": check_linux,
    "libpfm": check_libpfm,
    "papi": check_papi,
    "docs": check_docs,
    "write-docs": write_docs,
}


def main() -> int:
    if len(sys.argv) < 3 or not set(sys.argv[2:]) <= set(CHECKS):
        print(__doc__, file=sys.stderr)
        return 2
    tables = Tables(sys.argv[1])
    failed = skipped = False
    for name in sys.argv[2:]:
        try:
            for problem in CHECKS[name](tables):
                print(problem)
                failed = True
        except Skip as reason:
            print(f"skipped: {reason}")
            skipped = True
    return 1 if failed else 77 if skipped else 0


if __name__ == "__main__":
    sys.exit(main())
