"""Readers for the three outside accounts of each CPU's events. Each answers with the event lists
that apply to a table, found from the table's own model numbers."""

import csv
import ctypes
import json
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Optional

from tables import Cpu, Encoding, Table, Tables


class Listed(NamedTuple):
    encoding: Encoding
    counters: Optional[frozenset[str]] = None
    errata: Optional[frozenset[str]] = None


class EventList:
    """One CPU's events in one source."""

    def __init__(self, name: str, events: dict[str, Listed]) -> None:
        self.name = name
        self.events = events

    def find_one(self, name: str) -> Optional[Listed]:
        return self.events.get(name.upper())

    def find(self, name: str) -> Optional[Listed]:
        """EVENT.A:B joins the unit masks of EVENT.A and EVENT.B; :cN sets cmask and :i1 inv."""
        first, *suffixes = name.split(":")
        listed = self.find_one(first)
        for suffix in suffixes:
            if not listed:
                break
            if re.fullmatch(r"c\d+", suffix):
                listed = listed._replace(encoding=listed.encoding._replace(cmask=int(suffix[1:])))
            elif suffix == "i1":
                listed = listed._replace(encoding=listed.encoding._replace(inv=1))
            else:
                listed = join(listed, self.find_one(f"{first.split('.')[0]}.{suffix}"))
        return listed

    def objection(self, name: str, encoding: Encoding) -> Optional[str]:
        """None if it agrees, "" if it does not know the event, and otherwise what it says."""
        listed = self.find(name)
        return "" if not listed else None if listed.encoding == encoding else str(listed.encoding)


def join(left: Listed, right: Optional[Listed]) -> Optional[Listed]:
    if not right or left.encoding._replace(umask=0) != right.encoding._replace(umask=0):
        return None
    return Listed(
        left.encoding._replace(umask=left.encoding.umask | right.encoding.umask),
        left.counters and right.counters and left.counters & right.counters,
        None if left.errata is None or right.errata is None else left.errata | right.errata,
    )


def encoding_of(entry: dict[str, Any]) -> Encoding:
    def number(key: str, base: int = 0) -> int:
        return int(str(entry.get(key) or "0").split(",")[0], base)

    return Encoding(
        number("EventCode", 16),
        number("UMask", 16) | number("UMaskExt", 16) << 8,
        number("CounterMask"),
        number("Invert"),
    )


def is_plain(entry: dict[str, Any]) -> bool:
    """Whether Encoding says all of it, and it counts without PEBS."""
    extras = (str(entry.get(key) or "0") for key in ("EdgeDetect", "AnyThread", "MSRValue", "Equal"))
    return not any(int(extra, 0) for extra in extras) and entry.get("PEBS") != "2"


def x86_ids(cpu: Cpu) -> list[str]:
    stem = f"{cpu.vendor}-{cpu.family}-{cpu.model:X}"
    return [stem] + [f"{stem}-{stepping:X}" for stepping in cpu.steppings]


class Source:
    title = ""

    def lists_of(self, cpu: Cpu, pmu: Optional[str]) -> Iterable[EventList]:
        raise NotImplementedError

    def architectural(self, table: str) -> Iterable[EventList]:
        return []

    def lists(self, tables: Tables, table: Table) -> list[EventList]:
        found = [events for cpu, pmu in tables.uses(table) for events in self.lists_of(cpu, pmu)]
        return list({events.name: events for events in found or self.architectural(table.name)}.values())


class IntelLists(Source):
    """A copy of github.com/intel/perfmon, whole or in part."""

    title = "Intel"
    ROLES = {None: "", "cpu_core": "Core", "cpu_atom": "Atom", "cpu_lowpower": "LowPower_Atom"}

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with open(folder / "mapfile.csv", encoding="utf-8-sig") as file:
            self.map = [row for row in csv.DictReader(file) if row["EventType"] in ("core", "hybridcore")]

    def files_of(self, cpu: Cpu, pmu: Optional[str]) -> list[str]:
        return [
            row["Filename"]
            for row in self.map
            if row["Core Role Name"] == self.ROLES[pmu]
            and any(re.fullmatch(row["Family-model"], name) for name in x86_ids(cpu))
        ]

    def lists_of(self, cpu: Cpu, pmu: Optional[str]) -> Iterable[EventList]:
        paths = (self.folder / name.lstrip("/") for name in self.files_of(cpu, pmu))
        return [intel_list(path) for path in paths if path.exists()]

    def architectural(self, table: str) -> Iterable[EventList]:
        paths = sorted(self.folder.glob("*/events/*_core.json")) if table == "intel-architectural" else []
        return map(intel_list, paths)


@cache
def intel_list(path: Path) -> EventList:
    events = {}
    for entry in filter(is_plain, json.loads(path.read_text())["Events"]):
        errata = frozenset(re.findall(r"[A-Z]+\d+", entry.get("Errata") or ""))
        events[entry["EventName"]] = Listed(encoding_of(entry), frozenset(entry["Counter"].split(",")), errata)
    return EventList(path.name, events)


class LinuxLists(Source):
    """tools/perf/pmu-events in a Linux source tree."""

    title = "Linux"

    def __init__(self, tree: Path) -> None:
        self.tree = tree
        self.arch = tree / "tools/perf/pmu-events/arch"
        self.maps = {
            arch: re.findall(r"^([^#,]+),[^,]*,([^,]+),core$", (self.arch / arch / "mapfile.csv").read_text(), re.M)
            for arch in ("x86", "arm64", "powerpc")
        }

    def folder_of(self, cpu: Cpu) -> Optional[Path]:
        if cpu.vendor in ("GenuineIntel", "AuthenticAMD"):
            # The map's wildcard gives Trento to Zen 4. arch/x86/kernel/cpu/amd.c and libpfm4 say Zen 3.
            if (cpu.family, cpu.model >> 4) == (0x19, 3):
                return self.arch / "x86/amdzen3"
            for pattern, folder in self.maps["x86"]:
                if any(re.fullmatch(pattern.replace("[:xdigit:]", "0-9A-F"), name) for name in x86_ids(cpu)):
                    return self.arch / "x86" / str(folder)
        for pattern, folder in self.maps["powerpc"] if cpu.vendor == "IBM" else []:
            if re.fullmatch(pattern.replace("[:xdigit:]", "0-9a-f"), f"0x{cpu.model:04x}0200"):
                return self.arch / "powerpc" / str(folder)
        for midr, folder in self.maps["arm64"]:
            if int(midr, 16) == cpu.family << 24 | 0xF << 16 | cpu.model << 4:
                return self.arch / "arm64" / str(folder)
        return None

    def lists_of(self, cpu: Cpu, pmu: Optional[str]) -> Iterable[EventList]:
        folder, arm = self.folder_of(cpu), self.arch / "arm64"
        lists = [linux_list(folder, pmu, arm)] if folder else []
        # These two lists leave out events that the core has under Arm's standard numbers.
        is_partial = folder.name in ("cortex-a53", "thunderx2") if folder else cpu.vendor == "Fujitsu"
        return lists + [linux_list(arm, None, arm)] * is_partial

    def architectural(self, table: str) -> Iterable[EventList]:
        if table != "arm-common":
            return []
        header = (self.tree / "include/linux/perf/arm_pmuv3.h").read_text()
        numbers = re.findall(r"#define ARMV8_(?:PMUV3|AMU)_PERFCTR_(\w+)\s+(0x\w+)", header)
        return [EventList("arm_pmuv3.h", {name: Listed(Encoding(int(code, 16))) for name, code in numbers})]


@cache
def json_entries(folder: Path) -> list[dict[str, Any]]:
    files = (json.loads(path.read_text()) for path in sorted(folder.glob("*.json")))
    return [entry for file in files if isinstance(file, list) for entry in file]


@cache
def linux_list(folder: Path, pmu: Optional[str], arm: Path) -> EventList:
    standard = {entry["EventName"].upper(): entry for entry in json_entries(arm) if "EventName" in entry}
    events = {}
    for entry in json_entries(folder):
        entry = standard.get(entry.get("ArchStdEvent", "").upper(), entry)
        if "EventName" in entry and entry.get("Unit") == pmu and is_plain(entry):
            events[entry["EventName"].upper()] = Listed(encoding_of(entry))
    return EventList(f"pmu-events/{folder.name}" + (f":{pmu}" if pmu else ""), events)


class Libpfm(Source):
    """libpfm4, which on x86-64 encodes for any x86 PMU."""

    title = "libpfm4"

    def __init__(self, path: str) -> None:
        os.environ["LIBPFM_ENCODE_INACTIVE"] = "1"
        os.environ.pop("LIBPFM_FORCE_PMU", None)
        self.library = ctypes.CDLL(path)
        self.library.pfm_initialize()

    @cache
    def encode(self, name: str) -> Optional[Encoding]:
        codes = (ctypes.c_uint64 * 8)()
        pointer, count = ctypes.pointer(codes), ctypes.c_int(len(codes))
        user_level = 8
        if self.library.pfm_get_event_encoding(
            name.encode(), user_level, None, None, ctypes.byref(pointer), ctypes.byref(count)
        ):
            return None
        code = codes[0]
        return Encoding(code & 0xFF | code >> 24 & 0xF00, code >> 8 & 0xFF, code >> 24 & 0xFF, code >> 23 & 1)

    def lists_of(self, cpu: Cpu, pmu: Optional[str]) -> Iterable[EventList]:
        names = cpu.libpfm[1:2] if pmu == "cpu_atom" else cpu.libpfm[:1]
        kind = LibpfmAmdList if cpu.vendor == "AuthenticAMD" else LibpfmList
        return [kind(self, name) for name in names]


class LibpfmList(EventList):
    def __init__(self, source: Libpfm, pmu: str) -> None:
        super().__init__(pmu, {})
        self.source = source

    def find_one(self, name: str) -> Optional[Listed]:
        # libpfm4 gives reference cycles on a fixed counter no name of Intel's.
        name = {"CPU_CLK_UNHALTED.REF_TSC": "UNHALTED_REFERENCE_CYCLES"}.get(name, name)
        encoding = self.source.encode(f"{self.name}::{name.replace('.', ':')}")
        return Listed(encoding) if encoding else None


class LibpfmAmdList(LibpfmList):
    """libpfm4 has its own names for AMD's events. These are the ones that match one for one."""

    NAMES = {
        "ls_not_halted_cyc": "CYCLES_NOT_IN_HALT",
        "ls_not_halted_p0_cyc.p0_freq_cyc": "P0_FREQ_CYCLES_NOT_IN_HALT:P0_FREQ_CYCLES",
        "ex_ret_instr": "RETIRED_INSTRUCTIONS",
        "ex_ret_cops": "RETIRED_UOPS",
        "ex_ret_ops": "RETIRED_OPS",
        "ex_ret_brn": "RETIRED_BRANCH_INSTRUCTIONS",
        "ex_ret_cond": "RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS",
        "ex_ret_brn_tkn": "RETIRED_TAKEN_BRANCH_INSTRUCTIONS",
        "ex_ret_brn_misp": "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED",
        "ex_ret_brn_ind_misp": "RETIRED_INDIRECT_BRANCH_INSTRUCTIONS_MISPREDICTED",
        "l2_request_g1": "REQUESTS_TO_L2_GROUP1",
        "l2_cache_req_stat": "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS",
        "fp_ops_retired_by_type": "RETIRED_FP_OPS_BY_TYPE",
    }

    def find_one(self, name: str) -> Optional[Listed]:
        event, dot, mask = name.partition(".")
        return super().find_one(self.NAMES.get(name) or self.NAMES.get(event, event) + dot + mask)
