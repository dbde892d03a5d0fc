"""The preset tables: their rules as the library reads them, and their headings from the files."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Optional

ROOT = Path(__file__).resolve().parents[2]


class Encoding(NamedTuple):
    event: int
    umask: int = 0
    cmask: int = 0
    inv: int = 0

    def __str__(self) -> str:
        return f"event={self.event:#x},umask={self.umask:#x},cmask={self.cmask},inv={self.inv}"


class Term(NamedTuple):
    weight: int
    name: str
    encoding: Encoding
    generic: str
    needs: str
    errata: frozenset[str]


class Cpu(NamedTuple):
    vendor: str
    family: int
    model: int
    steppings: tuple[int, ...]
    libpfm: tuple[str, ...]


@dataclass
class Table:
    name: str
    text: str
    rules: dict[str, list[list[Term]]] = field(default_factory=dict)
    omitted: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    malformed: list[str] = field(default_factory=list)

    def lines(self, key: str) -> list[list[str]]:
        return [line.split() for line in re.findall(rf"^{key} +(.*)", self.text, re.M)]

    @property
    def title(self) -> str:
        return " ".join(self.lines("title")[0])

    @cached_property
    def cores(self) -> dict[str, str]:
        return {pmu: table for pmu, table in self.lines("core")}

    @cached_property
    def cpus(self) -> list[Cpu]:
        cpus = []
        for vendor, *words in self.lines("cpu"):
            given = dict(word.split("=") for word in words)
            steppings = tuple(ranges(given.get("steppings", "0-15")))
            libpfm = tuple(given["libpfm"].split(",")) if "libpfm" in given else ()
            cpus += [Cpu(vendor, int(given["family"], 0), m, steppings, libpfm) for m in ranges(given["models"])]
        return cpus

    @cached_property
    def terms(self) -> list[Term]:
        """Each event once."""
        found = {term.name: term for rules in self.rules.values() for rule in rules for term in rule}
        return list(found.values())


def ranges(text: str) -> Iterator[int]:
    for part in text.split(","):
        first, _, last = part.partition("-")
        yield from range(int(first, 0), int(last or first, 0) + 1)


class Tables(dict[str, Table]):
    def __init__(self, dump: str) -> None:
        super().__init__()
        self.presets: list[str] = []
        for line in subprocess.check_output([dump], text=True).splitlines():
            kind, *values = line.split("\t")
            if kind == "preset":
                self.presets.append(values[0])
            elif kind == "table":
                table = Table(values[0], (ROOT / "data/presets" / f"{values[0]}.txt").read_text())
                self[table.name] = table
            elif kind == "rule":
                rule: list[Term] = []
                table.rules.setdefault(values[0], []).append(rule)
                table.notes[values[0]] = values[1]
            elif kind == "term":
                weight, name, fields, generic, needs, errata = values
                encoding = Encoding(**{key: int(value, 0) for key, value in re.findall(r"(\w+)=(\w+)", fields)})
                rule.append(Term(int(weight), name, encoding, generic, needs, frozenset(re.findall(r"\w+", errata))))
            elif kind == "omit":
                table.omitted[values[0]] = values[1]
            else:
                table.malformed.append(values[0])

    def uses(self, table: Table) -> list[tuple[Cpu, Optional[str]]]:
        """Each CPU that counts with this table, and on a hybrid one the PMU that does."""
        uses: list[tuple[Cpu, Optional[str]]] = [] if table.cores else [(cpu, None) for cpu in table.cpus]
        for hybrid in self.values():
            uses += [(cpu, pmu) for pmu, core in hybrid.cores.items() if core == table.name for cpu in hybrid.cpus]
        return uses

    def offered(self, table: Table) -> set[str]:
        if not table.cores:
            return set(table.rules)
        return set.intersection(*(set(self[core].rules) for core in table.cores.values())) - set(table.omitted)
