#!/usr/bin/env python3
"""Counts, regions and profiles go through one merge, one set of derived metrics and one comparison.

one_model.py TALLY
"""

import csv
import gzip
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TALLY = os.path.abspath(sys.argv.pop(1))
SAMPLES = Path(__file__).resolve().parent / "released"
INPUTS = {
    "counts": f"{SAMPLES}/counts-user.json",
    "regions": f"{SAMPLES}/regions-ranks",
    "profile": f"{SAMPLES}/profile",
}


def facts(scope="thread", aggregation="sum", role="none", **more):
    return {"scope": scope, "aggregation": aggregation, "role": role, "basis": "counted", **more}


def regions_write(path, events, threads, notes=(), **stamp):
    """Each thread is a list of calls of the region `r`, which take a second, and each call a dict of counts."""
    types = {"sum": "delta", "level": "instant", "ratio": "ratio"}
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(
        json.dumps(
            {
                "tally": {"format": "1", **stamp},
                "notes": notes,
                "event_definitions": {name: {"type": types[it["aggregation"]], **it} for name, it in events.items()},
                "threads": {
                    str(t): {
                        "regions": {
                            str(i): {"name": "r", "real_time_nsec": 10**9, **call} for i, call in enumerate(calls)
                        }
                    }
                    for t, calls in enumerate(threads)
                },
            }
        )
    )


def counts_write(path, events, elapsed=1, **fields):
    """Each event is a value and its facts."""
    Path(path).write_text(
        json.dumps(
            {
                "version": 1,
                "runs": 1,
                "seconds": {"elapsed": {"value": elapsed}},
                "notes": [],
                **fields,
                "events": [{"name": name, "value": value, "unit": "", **it} for name, (value, it) in events.items()],
            }
        )
    )


class OneModel(unittest.TestCase):
    def setUp(self):
        folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, folder)
        os.chdir(folder)

    def tally(self, *words, status=0):
        done = subprocess.run([TALLY, *words], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def reported(self, *words):
        return json.loads(self.tally("report", "--json", *words).stdout)

    def test_each_scope_adds_up_as_far_as_it_may(self):
        """The names say nothing, so only the facts can. The sums are worked out again here."""
        events = {
            "a": facts("thread"),
            "b": facts("process"),
            "c": facts("package"),
            "d": facts("machine"),
            "e": facts("device"),
            "f": facts("machine", "level"),
        }
        for seed in range(20):
            chance = random.Random(seed)
            seen = []
            for rank in range(chance.randint(1, 5)):
                host = f"node{chance.randint(1, 3)}"
                for pid in range(chance.randint(1, 3)):
                    threads = [
                        [{name: chance.randint(1, 1000) for name in events} for _ in range(chance.randint(1, 3))]
                        for _ in range(chance.randint(1, 4))
                    ]
                    regions_write(f"{seed}/rank_{rank}_{pid}.json", events, threads, rank=rank, pid=pid, host=host)
                    seen += [(host, (rank, pid), calls) for calls in threads]

            def total(name, key, seen=seen):
                most = {}
                for i, (host, process, calls) in enumerate(seen):
                    where = (i, process, host)[key]
                    most[where] = max(most.get(where, 0), sum(call[name] for call in calls))
                return sum(most.values())

            got = self.reported(str(seed))["regions"][0]["events"]
            self.assertEqual(
                [got[name]["value"] for name in "abcde"],
                [total("a", 0), total("b", 1), total("c", 2), total("d", 2), total("e", 2)],
                seed,
            )
            levels = [call["f"] for _, _, calls in seen for call in calls]
            self.assertAlmostEqual(got["f"]["value"], sum(levels) / len(levels))

    def test_runs_on_one_host_each_used_their_own_energy(self):
        for job in ("1", "2"):
            regions_write(f"{job}/rank_0.json", {"E": facts("package")}, [[{"E": 5}]], rank=0, host="h", job=job)
            counts_write(f"{job}.json", {"E": (5, facts("package"))}, host="h")
        self.assertEqual(self.reported("1", "2")["regions"][0]["events"]["E"]["value"], 10)
        self.assertEqual(self.reported("1.json", "2.json")["events"][0]["value"], 10)
        self.assertEqual(self.reported("1.json", "2.json")["seconds"]["elapsed"]["value"], 2)

    def test_the_counts_of_ranks_are_merged_by_scope(self):
        for rank, host in enumerate("aab"):
            counts_write(
                f"{rank}.json",
                {"work": (100 + rank, facts("process")), "E": (10 + rank, facts("package"))},
                elapsed=1 + rank,
                rank=rank,
                ranks=4,
                host=host,
                job="7",
            )
        merged = self.reported("0.json", "1.json", "2.json")
        self.assertEqual([event["value"] for event in merged["events"]], [303, 11 + 12])
        self.assertEqual(merged["seconds"]["elapsed"]["value"], 3)
        self.assertIn("the first missing is rank 3", merged["notes"][0])

    def test_a_ratio_is_worked_out_from_its_terms(self):
        events = {
            "R": facts(aggregation="ratio", formula="{x} / {y}"),
            "term:x": facts(term="x"),
            "term:y": facts(term="y"),
        }
        regions_write(
            "o/rank_0.json",
            events,
            [
                [{"R": 9, "term:x": 9, "term:y": 1}, {"R": 1, "term:x": 1, "term:y": 1}],
                [{"R": 1, "term:x": 98, "term:y": 98}],
            ],
        )
        shown = self.reported("o")["regions"][0]["events"]
        self.assertEqual(list(shown), ["R"])
        self.assertEqual((shown["R"]["value"], shown["R"]["threads"]["max"]), (1.08, 5))

    def test_derived_metrics_follow_roles_and_modes(self):
        for modes, expected in ((["user", "kernel"], {"IPC": 1.5, "clock": 2}), (["user"], {"IPC": 1.5})):
            events = {
                "i": (3e9, facts(role="instructions", modes=modes)),
                "c": (2e9, facts(role="cycles", modes=modes)),
                "t": (1e9, facts(role="clock", modes=["user", "kernel"])),
                "PAPI_TOT_CYC": (7, facts(role="cycles", modes=["kernel"])),
            }
            counts_write("c.json", events)
            regions_write(
                "o/rank_0.json",
                {name: it for name, (_, it) in events.items()},
                [[{name: value for name, (value, _) in events.items()}]],
            )
            expected["CPU use"] = 100
            self.assertEqual(self.reported("o")["regions"][0]["derived"], expected)
            self.assertEqual({name: it["value"] for name, it in self.reported("c.json")["derived"].items()}, expected)

    def test_unlike_events_are_neither_added_nor_compared(self):
        counts_write("user.json", {"c": (1, facts(modes=["user"]))})
        counts_write("all.json", {"c": (1, facts(modes=["user", "kernel"]))})
        self.assertIn("different modes", self.tally("report", "user.json", "all.json", status=1).stderr)
        self.assertIn("different modes", self.tally("diff", "--fail-above=5", "user.json", "all.json", status=2).stderr)
        counts_write("later.json", {"c": (1, facts("rack"))})
        self.assertIn("use a newer one", self.tally("report", "later.json", status=1).stderr)

    def test_whole_numbers_may_be_written_as_reals(self):
        self.tally("stat", "--json", "-o", "ints.json", "-r", "2", "-e", "page-faults", "--", "true")
        Path("reals.json").write_text(json.dumps(json.loads(Path("ints.json").read_text(), parse_int=float)))
        self.assertEqual(self.reported("reals.json"), self.reported("ints.json"))

    def test_notes_reach_every_view(self):
        shutil.copytree(INPUTS["profile"], "p")
        Path("p/cut.pb.gz").write_bytes(b"")
        regions_write("o/rank_0.json", {}, [[{}]], notes=["Mind the gap."])
        counts_write("c.json", {}, notes=["Mind the gap."])
        for path, note, status in (
            ("p", "cut.pb.gz is left out", 1),
            ("o", "Mind the gap.", 0),
            ("c.json", "Mind the gap.", 0),
        ):
            for form in ([], ["--json"], ["--html", "-"]):
                self.assertIn(note, self.tally("report", *form, path, status=status).stdout)
                self.assertIn(note, self.tally("diff", *form, path, path).stdout)
            self.assertIn(note, self.tally("report", "--csv", path, status=status).stderr)
        self.tally("report", "--pprof", "merged.pb.gz", "p", status=1)
        self.assertIn("cut.pb.gz is left out", self.tally("report", "merged.pb.gz").stdout)
        self.assertIn("missing from a run", self.tally("diff", "--fail-above=5", "p", "p", status=2).stderr)

    def test_a_merge_that_lacked_a_part_passes_no_gate(self):
        shutil.copytree(INPUTS["profile"], "p")
        self.tally("report", "--pprof", "whole.pb.gz", "p")
        Path("p/cut.pb.gz").write_bytes(b"")
        self.tally("report", "--pprof", "part.pb.gz", "p", status=1)
        for rank in range(3):
            counts_write(str(rank), {"n": (1, facts())}, rank=rank, ranks=3)
        self.tally("report", "--json", "-o", "whole.json", *"012")
        self.tally("report", "--json", "-o", "part.json", *"01")
        for kind in ("pb.gz", "json"):
            self.tally("diff", "--fail-above=5", f"whole.{kind}", f"whole.{kind}")
            done = self.tally("diff", "--fail-above=5", f"whole.{kind}", f"part.{kind}", status=2)
            self.assertIn("missing from a run", done.stderr)

    def test_every_kind_has_every_form(self):
        for kind, path in INPUTS.items():
            self.assertIn("TASK-CLOCK", self.tally("report", path).stdout.upper(), kind)
            rows = list(csv.reader(io.StringIO(self.tally("report", "--csv", path).stdout)))
            self.assertEqual({len(row) for row in rows[1:]}, {len(rows[0])}, kind)
            self.assertIn("notes", self.reported(path))
            self.assertEqual(self.tally("report", "--html", "page.html", path).stdout, "")
            self.assertIn("<table>", Path("page.html").read_text())
            self.tally("report", "--json", "-o", "out.json", path)
            self.assertEqual(json.loads(Path("out.json").read_text()), self.reported(path))

    def test_an_option_means_the_same_or_is_refused(self):
        regions = self.reported(INPUTS["regions"])["regions"]
        solve, step = (region["time_ns"]["value"] for region in regions[1:])
        self.assertEqual(
            self.tally("report", "--folded", INPUTS["regions"]).stdout, f"solve {solve - step}\nsolve;step {step}\n"
        )
        self.assertEqual(self.tally("report", "--folded", "--depth", "1", INPUTS["regions"]).stdout, f"solve {solve}\n")
        self.assertEqual(
            [it["name"] for it in self.reported("--depth", "1", INPUTS["regions"])["regions"]], ["output", "solve"]
        )
        self.assertEqual(self.reported("--flat", INPUTS["regions"])["functions"][0]["events"]["time"]["self"], step)
        for option, kind, reason in (
            ("--lines", "regions", "keep no code"),
            ("--split=rank", "counts", "is for profiles"),
            ("--top-down", "counts", "no call paths"),
            ("--min=5", "counts", "no call paths"),
        ):
            self.assertIn(reason, self.tally("report", option, INPUTS[kind], status=2).stderr)
        self.assertIn(
            "cannot be shared out", self.tally("report", "--flat", "-e", "my_ipc", INPUTS["regions"], status=2).stderr
        )

    def test_diff_takes_two_of_any_one_kind(self):
        counts_write("a.json", {"n": (100, facts())}, exit_status=0)
        counts_write("b.json", {"n": (110, facts())}, exit_status=0)
        counts_write("crashed.json", {"n": (1, facts())}, signal=11)
        self.tally("diff", "--fail-above=10", "a.json", "b.json")
        self.assertIn(
            "run,n,,,,100,110,10,fail",
            self.tally("diff", "--csv", "--fail-above=9", "a.json", "b.json", status=1).stdout,
        )
        self.assertIn(
            "ended differently", self.tally("diff", "--fail-above=9", "a.json", "crashed.json", status=2).stderr
        )
        self.assertIn("two of one kind", self.tally("diff", "a.json", INPUTS["profile"], status=2).stderr)

        os.mkdir("twice")
        for name in "ab":
            shutil.copy(SAMPLES / "profile-merged.pb.gz", f"twice/{name}.pb.gz")
        changes = json.loads(self.tally("diff", "--json", "-e", "task-clock", "twice/a.pb.gz", "twice").stdout)[
            "functions"
        ]
        self.assertEqual(
            [(it["path"], it["change_percent"]) for it in changes[:2]], [("[whole profile]", 100), ("spin", 100)]
        )

    def test_intervals_are_added_up(self):
        lines = []
        for time, value in enumerate((10, None, 0, 30)):
            counts_write("line", {"n": (value, facts(share=0 if value is None else 1))}, time=time + 1)
            lines.append(Path("line").read_text())
        Path("log").write_text("\n".join(lines))
        total = self.reported("log")
        self.assertEqual((total["events"][0]["value"], total["seconds"]["elapsed"]["value"]), (60, 4))

    def test_a_file_is_known_by_what_it_holds(self):
        for path in (INPUTS["counts"], INPUTS["regions"] + "/rank_000000.json"):
            expected, text = self.reported(path), Path(path).read_text()
            forms = {
                "zipped": gzip.compress(text.encode()),
                "windows": b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
                "sorted": json.dumps(json.loads(text), sort_keys=True).encode(),
            }
            for name, data in forms.items():
                Path(name).write_bytes(data)
                self.assertEqual(self.reported(name), expected, name)
            Path("cut").write_bytes(forms["zipped"][:-20])
            self.assertIn("cut short", self.tally("report", "cut", status=1).stderr)

    def test_a_page_is_not_poured_onto_a_terminal(self):
        ends = os.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        words = [TALLY, "report", INPUTS["counts"], "--html"]
        done = subprocess.run(words, stdout=ends[1], stderr=subprocess.PIPE, text=True, check=False, timeout=60)
        self.assertEqual((done.returncode, "name a file" in done.stderr), (1, True))

    def test_a_dash_is_standard_input(self):
        regions = json.loads(next(Path(INPUTS["regions"]).glob("*.json")).read_text())
        inputs = {
            "counts": Path(INPUTS["counts"]).read_bytes(),
            "sorted": json.dumps({"threads": regions.pop("threads"), "padding": "." * 200000, **regions}).encode(),
            "profile": (SAMPLES / "profile-merged.pb.gz").read_bytes(),
        }
        for name, data in inputs.items():
            Path(name).write_bytes(data)
            piped, named = (
                subprocess.run([TALLY, "report", "--csv", path], input=data, capture_output=True, check=True).stdout
                for path in ("-", name)
            )
            self.assertEqual(piped, named)
            subprocess.run([TALLY, "diff", name, "-"], input=data, capture_output=True, check=True)
        empty = subprocess.run([TALLY, "report", "-"], input="", capture_output=True, text=True, check=False)
        self.assertIn("empty", empty.stderr)

    def test_the_order_of_keys_changes_nothing(self):
        counts_write("c.json", {"n": (1, facts())}, notes=['"cpu": a note'], host="h")
        counts = json.loads(Path("c.json").read_text())
        for first in counts:
            Path("moved").write_text(json.dumps({first: counts[first], **counts}))
            self.assertEqual(self.reported("moved")["events"][0]["value"], 1, first)
        regions_write("o/rank_0.json", {"n": facts()}, [[{"n": 9 if thread == 10 else 1}] for thread in range(12)])
        Path("sorted").write_text(json.dumps(json.loads(Path("o/rank_0.json").read_text()), sort_keys=True))
        for path in ("o", "sorted"):
            self.assertRegex(self.tally("report", "-e", "n", path).stdout, r"thread 10\n")

    def test_a_region_keeps_its_finished_calls_when_one_never_ended(self):
        def call(name, time, parent=-1):
            return {"name": name, "parent_region_id": parent, "real_time_nsec": time}

        thread = {
            "open_regions": {"3": {"name": "step", "parent_region_id": -1}},
            "regions": {"0": call("init", 5), "1": call("step", 100), "2": call("halo", 30, 1)},
        }
        Path("rank_0.json").write_text(json.dumps({"tally": {}, "event_definitions": {}, "threads": {"0": thread}}))
        self.assertEqual(self.tally("report", "--folded", "rank_0.json").stdout, "step 70\nstep;halo 30\ninit 5\n")
        for view in ("--flat", "--top-down", "--bottom-up"):
            self.assertIn("step (open)", self.tally("report", view, "rank_0.json").stdout)

    def test_a_doubtful_sum_has_a_note(self):
        for folder, stamp in (("nameless", {}), ("named", {"host": "h"})):
            for rank in range(2):
                regions_write(f"{folder}/rank_{rank}.json", {"E": facts("package")}, [[{"E": 5}]], rank=rank, **stamp)
            self.assertEqual("name no host" in self.tally("report", folder).stdout, not stamp)
        for name, command in (("a", ["x", "1"]), ("b", ["x", "1"]), ("c", ["x", "2"]), ("d", ["x"])):
            counts_write(name, {}, command=command)
        for pair in ("ab", "ac", "ad", "da"):
            self.assertEqual("different commands" in self.tally("report", *pair).stdout, pair != "ab", pair)

    def test_no_output_replaces_a_measurement(self):
        shutil.copy(SAMPLES / "profile-merged.pb.gz", "merged.pb.gz")
        counts_write("counts", {})
        for path in ("merged.pb.gz", "counts"):
            kept = Path(path).read_bytes()
            self.assertIn("would write over", self.tally("report", "--html", path, INPUTS["profile"], status=2).stderr)
            self.assertEqual(Path(path).read_bytes(), kept)
        self.assertIn("two outputs", self.tally("report", "-o", "x", "--pprof", "x", "merged.pb.gz", status=2).stderr)
        shutil.copytree(INPUTS["regions"], "o")
        counts_write("c.json", {})
        self.assertIn("would write over", self.tally("report", "-o", "o/rank_000000.json", "o", status=2).stderr)
        self.assertIn("would write over", self.tally("report", "-o", "c.json", "./c.json", status=2).stderr)
        self.assertIn("would write over", self.tally("diff", "-o", "c.json", "c.json", "c.json", status=2).stderr)


unittest.main()
