"""Work whose counts are known, and a way to run a program with regions and read its results."""

import mmap
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
import warnings
from pathlib import Path

import tally

PAGES = 2000
STRAY_FAULTS = 400  # the interpreter's own
TALLY = str(Path(sys.executable).with_name("tally"))
PRELUDE = "import tally\nfrom support import PAGES, touch\n"


def touch(pages=PAGES):
    """Takes one page fault for each page."""
    with mmap.mmap(-1, pages * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def assert_faults(self, faults, times=1):
        """`faults` is what that many calls of touch() take."""
        self.assertGreaterEqual(faults, times * PAGES)
        self.assertLessEqual(faults, times * PAGES + max(times, 1) * STRAY_FAULTS)

    def command(self, *words, status=0, **variables):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "PAPI_EVENTS": "page-faults"} | variables
        result = subprocess.run(words, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=200)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def program(self, text, under=(), **options):
        (self.folder / "program.py").write_text(PRELUDE + textwrap.dedent(text))
        return self.command(*under, sys.executable, "program.py", **options)

    def regions(self, text=None):
        """Runs a program that must say nothing, and gives the row of page faults for each path of regions."""
        if text:
            self.assertEqual(self.program(text).stderr, "")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tally.Note)
            rows = tally.load(self.folder / "papi_hl_output")
        return {row["path"]: row for row in rows if row["metric"] == "page-faults"}
