"""What the tests of symbols share: building small programs, and making profiles of them without sampling.

A made profile has just the samples that a test asks for, so its figures are exact on any machine.
$TALLY is the command.
"""

from __future__ import annotations

import csv
import io
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

Fields = Iterable[tuple[int, "int | bytes"]]


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(fields: Fields) -> bytes:
    return b"".join(varint(n << 3) + varint(v) if isinstance(v, int) else varint(n << 3 | 2) + varint(len(v)) + v
                    for n, v in fields)


class Mapping(NamedTuple):
    path: str
    start: int
    size: int
    offset: int
    build_id: str = ""


def pprof(mapping: Mapping, stacks: Iterable[list[int]], comments: Iterable[str] = (), started: int = 0) -> bytes:
    """One sample for each stack of addresses, leaf first, with no names."""
    strings = ["", "hits", "count", mapping.path, mapping.build_id, *comments]
    stacks = list(stacks)
    ids = {address: i + 1 for i, address in enumerate(sorted({address for stack in stacks for address in stack}))}
    place = [(2, mapping.start), (3, mapping.start + mapping.size), (4, mapping.offset)]
    return message([
        (1, message([(1, 1), (2, 2)])),
        *((2, message([*((1, ids[address]) for address in stack), (2, 1)])) for stack in stacks),
        (3, message([(1, 1), *place, (5, 3), (6, 4)])),
        *((4, message([(1, number), (2, 1), (3, address)])) for address, number in ids.items()),
        *((6, text.encode()) for text in strings),
        (9, started),
        *((13, i) for i in range(5, len(strings))),
    ])


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.folder)

    def skip(self, reason: str) -> None:
        print(f"skipped: {reason}", flush=True)
        self.skipTest(reason)

    def require(self, *programs: str) -> None:
        for program in programs:
            if not shutil.which(program):
                self.skip(f"{program} is not installed")

    def shell(self, command: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        path = f"{Path(os.environ['TALLY']).parent}:{os.environ['PATH']}"
        result = subprocess.run(["bash", "-ec", command], cwd=self.folder, env={**os.environ, "PATH": path},
                                capture_output=True, text=True, errors="replace", check=False)
        self.assertEqual(result.returncode, status, f"{command}\n{result.stdout}{result.stderr}")
        return result

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def record(self, command: str, folder: str = "p") -> str:
        """Returns what the command printed."""
        result = self.shell(f"tally record -o {folder} -- {command} || echo NOT RECORDED")
        if "perf_event_paranoid" in result.stderr and "NOT RECORDED" in result.stdout:
            self.skip("this user may not count")
        self.assertNotIn("NOT RECORDED", result.stdout, result.stderr)
        return result.stdout

    def symbols(self, binary: str) -> dict[str, range]:
        rows = [line.split() for line in self.shell(f"readelf -sW {binary}").stdout.splitlines()]
        return {row[7]: range(int(row[1], 16), int(row[1], 16) + max(int(row[2], 0), 1))
                for row in rows if len(row) > 7 and row[0][:-1].isdigit() and row[6] != "UND"}

    def code_of(self, binary: str, pattern: str) -> list[int]:
        """Every address under the symbols that match."""
        found = [a for name, span in self.symbols(binary).items() if re.fullmatch(pattern, name) for a in span]
        self.assertTrue(found, f"{binary} has no {pattern}")
        return found

    def profile(self, binary: str, stacks: Iterable[int | list[int]], name: str = "p.pb") -> None:
        """Writes a profile in which the binary lies at its own addresses."""
        headers = self.shell(f"readelf -lnW {binary}").stdout
        segment = re.search(r"LOAD +(\S+) (\S+) \S+ \S+ (\S+) R E", headers)
        assert segment
        offset, address, size = (int(field, 16) for field in segment.groups())
        build_id = re.search(r"Build ID: ([0-9a-f]+)\n", headers)
        start, end = address & -4096, (address + size + 4095) & -4096
        path = self.folder / binary
        mapping = Mapping(str(path), start, end - start, offset & -4096, build_id[1] if build_id else "")
        status = path.stat()
        comments = [] if build_id else [f"file=1 {status.st_size} {status.st_mtime_ns}"]
        (self.folder / name).write_bytes(pprof(mapping, ([s] if isinstance(s, int) else s for s in stacks), comments))

    def paths(self, arguments: str = "p.pb") -> dict[str, int]:
        lines = self.shell(f"tally report --folded {arguments}").stdout.splitlines()
        return {path: int(count) for path, count in (line.rsplit(" ", 1) for line in lines)}

    def rows(self, arguments: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self.shell(f"tally report --csv {arguments}").stdout)))

    def notes(self, arguments: str = "p.pb") -> str:
        return self.shell(f"tally report --csv {arguments}").stderr


# Its loop is on line 4, inlined at line 6.
INLINING = """\
static volatile long sink;
static inline __attribute__((always_inline)) void inner(long n)
{
    for (long i = 0; i < n; i++) sink += i;
}
__attribute__((noinline)) void leaf(long n) { inner(n); sink++; }
int main(int argc, char **argv) { (void)argv; leaf(argc * 60000000L); return 0; }
"""
