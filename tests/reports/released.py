#!/usr/bin/env python3
"""Files that release 0.1 wrote open with the figures that it gave for them.

    released.py TALLY

Beside each sample in released/ lies what that release printed. A file of counts is its own expectation.
A later release may add columns, rows and fields, and may reword notes.
"""

import csv
import io
import json
import math
import subprocess
import sys
import unittest
from pathlib import Path

TALLY = sys.argv.pop(1)
SAMPLES = Path(__file__).parent / "released"


def report(sample, *options):
    return subprocess.run(
        [TALLY, "report", *options, sample], cwd=SAMPLES, capture_output=True, text=True, check=True
    ).stdout


def as_value(text):
    try:
        return float(text)
    except ValueError:
        return text


class Released(unittest.TestCase):
    def assert_holds(self, new, old, where):
        if isinstance(old, dict):
            for key in old.keys() - {"notes"}:
                self.assertIn(key, new, where)
                self.assert_holds(new[key], old[key], f"{where}/{key}")
        elif isinstance(old, list):
            self.assertEqual(len(new), len(old), where)
            for i, item in enumerate(old):
                self.assert_holds(new[i], item, f"{where}/{i}")
        elif isinstance(old, float):
            # The files hold 15 digits.
            self.assertTrue(math.isclose(new, old, rel_tol=1e-12), f"{where}: {new} is not {old}")
        else:
            self.assertEqual(new, old, where)

    def assert_same_csv(self, sample, *options):
        tables = [
            [{key: as_value(text) for key, text in row.items()} for row in csv.DictReader(io.StringIO(table))]
            for table in (report(sample, "--csv", *options), (SAMPLES / f"{sample}.expected.csv").read_text())
        ]
        self.assertTrue(tables[1])
        self.assert_holds(*tables, sample)

    def test_counts(self):
        for sample in ("counts-runs.json", "counts-pmu.json", "counts-user.json"):
            self.assert_holds(json.loads(report(sample, "--json")), json.loads((SAMPLES / sample).read_text()), sample)
        self.assertIn("exited with status 3", report("counts-user.json"))
        self.assertNotIn("GHz", report("counts-user.json"))

    def test_regions(self):
        for sample in ("regions-ranks", "regions-totals"):
            self.assert_same_csv(sample)
            self.assert_holds(
                json.loads(report(sample, "--json")),
                json.loads((SAMPLES / f"{sample}.expected.json").read_text()),
                sample,
            )

    def test_profiles(self):
        self.assert_same_csv("profile-merged.pb.gz", "--top-down")
        # Their program is gone, and their C library may be, so only their threads have names everywhere.
        for sample in ("profile", "solver.journal"):
            self.assert_same_csv(sample, "--split", "thread", "--top-down", "--depth", "1")


unittest.main()
