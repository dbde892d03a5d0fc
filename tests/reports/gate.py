#!/usr/bin/env python3
"""The intervals and the gate of `tally diff`, on seeded runs whose true difference is known.

gate.py TALLY
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from made_up import SECOND, on, profile_write

TALLY = os.path.abspath(sys.argv.pop(1))
SAMPLE = Path(__file__).resolve().parent / "released/profile-merged.pb.gz"
TRIALS = 200


def batch_write(path, events, unit="ns"):
    """Each event is one trial, with the values of its runs."""
    items = [
        {
            "name": name,
            "value": statistics.mean(runs),
            "unit": unit,
            "aggregation": "sum",
            "stddev": statistics.stdev(runs),
            "min": min(runs),
            "max": max(runs),
            "values": runs,
        }
        for name, runs in events.items()
    ]
    Path(path).write_text(
        json.dumps(
            {"version": 1, "seconds": {"elapsed": {"value": 1}}, "runs": len(items[0]["values"]), "events": items}
        )
    )


def regions_write(path, *calls):
    regions = {
        i: {"name": name, "parent_region_id": parent, "real_time_nsec": time}
        for i, (name, parent, time) in enumerate(calls)
    }
    Path(path).write_text(json.dumps({"threads": {"0": {"regions": regions}}}))


class Gate(unittest.TestCase):
    def setUp(self):
        folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, folder)
        os.chdir(folder)

    def diff(self, *words, status=None):
        done = subprocess.run([TALLY, "diff", "--json", *words], capture_output=True, text=True, check=False)
        self.assertIn(done.returncode, (0, 1) if status is None else (status,), done.stderr)
        self.report = json.loads(done.stdout)
        return [
            row
            for key in ("counts", "regions", "functions")
            for row in self.report.get(key, [])
            if row["metric"] != "elapsed"
        ]

    def trials(self, rise, noise, drift, runs=10):
        chance = random.Random(f"{rise} {noise} {drift} {runs}")
        for path, level in (("a.json", 1e9), ("b.json", 1e9 * (1 + rise))):
            speeds = [level * chance.gauss(1, drift) for _ in range(TRIALS)]
            batch_write(
                path,
                {
                    f"t{i}": [speed * chance.lognormvariate(0, noise) for _ in range(runs)]
                    for i, speed in enumerate(speeds)
                },
            )
        return self.diff("--fail-above=2", "a.json", "b.json")

    def test_equal_runs_seldom_fail_and_a_real_rise_does(self):
        for noise, drift in ((0.01, 0.02), (0.05, 0.03), (0.2, 0.05)):
            self.assertLessEqual(sum(row["status"] == "fail" for row in self.trials(0, noise, drift)), TRIALS / 20)
        self.assertGreaterEqual(sum(row["status"] == "fail" for row in self.trials(0.3, 0.05, 0.02)), 0.95 * TRIALS)

    def test_a_shared_machine_may_change_speed_between_steady_batches(self):
        self.assertLessEqual(sum(row["status"] == "fail" for row in self.trials(0, 0.02, 0.06)), TRIALS / 20)
        self.assertTrue(all(row["status"] == "fail" for row in self.trials(0.1, 0.003, 0)))

    def test_intervals_hold_the_true_change(self):
        for runs in (2, 3, 10):
            rows = self.trials(0.1, 0.05, 0.02, runs)
            self.assertGreaterEqual(sum(row["low_percent"] <= 10 <= row["high_percent"] for row in rows), 0.92 * TRIALS)

    def test_verdicts(self):
        batch_write("a.json", {"up": [100, 102], "down": [100, 102], "same": [7, 7], "unsure": [90, 110]}, unit="")
        batch_write("b.json", {"up": [200, 202], "down": [50, 52], "same": [7, 7], "unsure": [100, 120]}, unit="")
        rows = self.diff("--fail-above=5", "-e", "down,same,unsure", "a.json", "b.json", status=0)
        self.assertEqual(
            [(row["verdict"], row["runs_needed"]) for row in rows],
            [("better", None), ("same", None), ("cannot tell", 34)],
        )
        self.assertIn("not by more than noise explains", self.report["notes"][-1])
        self.assertEqual(self.diff("--fail-above=5", "a.json", "b.json", status=1)[0]["verdict"], "worse")

    def test_repeats_of_regions_give_an_interval(self):
        for i, time in enumerate((1000, 1010, 990, 1040, 1060, 1050)):
            regions_write(f"{i}.json", ("solve", -1, time))
        self.assertIsNone(self.diff("--fail-above=2", "0.json", "3.json", status=1)[0]["verdict"])
        self.assertIn("cannot tell a change from noise", self.report["notes"][-1])
        row = self.diff("--fail-above=2", "0.json", "1.json", "2.json", "vs", "3.json", "4.json", "5.json", status=0)[0]
        self.assertEqual((row["before"], row["after"], row["verdict"]), (1000, 1050, "cannot tell"))

    def test_no_region_slips_through(self):
        regions_write("old.json", ("solve", -1, 100), ("step", 0, 90), ("write", -1, 50), ("step", 2, 10))
        regions_write("moved.json", ("write", -1, 50), ("step", 0, 10), ("solve", 0, 100), ("step", 2, 900))
        regions_write("fewer.json", ("solve", -1, 100), ("step", 0, 90))
        rows = self.diff("--fail-above=50", "old.json", "moved.json", status=1)
        self.assertEqual([row["path"] for row in rows if row["status"] != "ok"], ["write/solve/step"])
        self.diff("--fail-above=50", "old.json", "fewer.json", status=2)
        self.diff("--fail-above=50", "fewer.json", "old.json", status=2)
        self.diff("--fail-above=50", "--min-time=6e-8", "fewer.json", "old.json", status=0)

    def test_a_profile_is_judged_by_its_samples(self):
        sample = SAMPLE
        for folder, copies in (("few", 1), ("twice", 2), ("many", 50), ("double", 100)):
            os.mkdir(folder)
            for i in range(copies):
                shutil.copy(sample, f"{folder}/{i}.pb.gz")
        self.assertEqual(
            self.diff("-e", "task-clock", "--fail-above=10", "few", "twice", status=0)[0]["verdict"], "cannot tell"
        )
        rows = self.diff("-e", "task-clock", "--fail-above=50", "--top-down", "many", "double", status=1)
        self.assertEqual((rows[1]["verdict"], rows[1]["path"][-10:]), ("worse", "/work/spin"))

    def test_waits_that_the_machine_may_have_caused_are_no_verdict(self):
        def wall_verdict(name, running, ready, waiting):
            """A parent waits for a child, which runs, is ready to run, and waits, for so many seconds."""
            samples = [
                (["work"], (running * SECOND, running * SECOND), on(0, state="user")),
                (["work", "[ready to run]"], (0, ready * SECOND), on(0, state="ready")),
                (["read"], (0, waiting * SECOND), on(0, state="waiting")),
                (["wait4"], (0, (running + ready + waiting) * SECOND), on(0, thread=2, state="waiting")),
            ]
            profile_write(name, samples, ("task-clock", "wall"), "nanoseconds", ["threshold.0=1000000"])
            return self.diff("-e", "wall", "usual.pb.gz", name)

        wall_verdict("usual.pb.gz", 10, 0, 2)
        for rows in (wall_verdict("busy.pb.gz", 10, 30, 2), wall_verdict("disk.pb.gz", 10, 0, 3)):
            self.assertEqual({row["verdict"] for row in rows}, {"cannot tell"})
        self.assertEqual(wall_verdict("more.pb.gz", 30, 0, 2)[0]["verdict"], "worse")
        rows = wall_verdict("asleep.pb.gz", 10, 0, 20)
        self.assertIn(("read", "worse"), [(row["path"], row["verdict"]) for row in rows])


unittest.main()
