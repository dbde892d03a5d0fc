#!/usr/bin/env python3
"""`tally stat` with the options and event names that people bring from `perf stat`, on known answers.

perf_habits.py TALLY
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TALLY = os.path.abspath(sys.argv.pop(1))
TOUCH = """
import mmap, os, sys, time
def touch(pages):
    memory = mmap.mmap(-1, pages * mmap.PAGESIZE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    for page in range(pages):
        memory[page * mmap.PAGESIZE] = 1
"""
TELL = """
def tell(word):
    os.write(control, word)
    assert os.read(ack, 5) == b"ack\\n\\0"
control, ack = os.open("control", os.O_WRONLY), os.open("ack", os.O_RDONLY)
"""


def tally(*words, **options):
    return subprocess.run([TALLY, *words], capture_output=True, text=True, check=False, timeout=60, **options)


def python(program):
    return ["--", sys.executable, "-S", "-c", TOUCH + program]


class Habits(unittest.TestCase):
    def setUp(self):
        self.folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, self.folder)
        os.chdir(self.folder)

    def report(self, *words):
        result = tally("stat", "--json", "-o", "-", *words)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def counts(self, *words):
        return {event["name"]: event["value"] for event in self.report(*words)["events"]}

    def refusal(self, *words):
        result = tally("stat", *words, "--", "touch", "ran")
        self.assertNotEqual(result.returncode, 0)
        self.assertFalse(Path("ran").exists())
        return result.stderr


class Spellings(Habits):
    def test_groups_labels_and_modifiers(self):
        counts = self.counts(
            "-e",
            "{task-clock,page-faults}:W,faults:P,minor-faults/name=minor/,page-faults/name='a,b'/,faults//",
            *python("touch(3000)"),
        )
        self.assertEqual(list(counts), ["task-clock", "page-faults", "faults:P", "minor", "a,b", "faults//"])
        self.assertGreater(counts["minor"], 3000)
        self.assertEqual({counts["faults:P"], counts["a,b"], counts["faults//"]}, {counts["page-faults"]})

    def test_times_are_events(self):
        report = self.report("-e", "duration_time:u,user_time,system_time", *python("touch(3000)"))
        for event, name in zip(report["events"], ["elapsed", "user", "system"]):
            self.assertAlmostEqual(event["value"] / 1e9, report["seconds"][name]["value"], places=6)
        self.assertIn("whole run", self.refusal("-I", "10", "-e", "user_time"))

    def test_mistakes(self):
        self.assertIn("is not a group", self.refusal("-e", "{cs,faults"))
        self.assertIn("empty name", self.refusal("-e", "{cs,}"))
        self.assertIn("already the name", self.refusal("-e", "faults/name=x/,task-clock/name=x/"))
        self.assertIn("with -p", self.refusal("-t", "1"))
        self.assertIn("no way", self.refusal("--td-level=2"))
        self.assertIn("breakpoint", self.refusal("-e", "mem:0x1000"))
        self.assertIn("no tracepoint matches", self.refusal("-e", "nothing:like_this*"))
        self.assertIn("one process", self.refusal("-p", "1,2"))
        self.assertIn("--json -o FILE", self.refusal("record"))
        self.assertIn("0-3,8", self.refusal("-C", "1-"))
        self.assertIn("no CPU 16000", self.refusal("-C", "16000"))
        self.assertIn("needs --control", self.refusal("-D", "-1"))

    def test_details_and_metrics(self):
        for words, name in ((["-d"], "LLC-loads"), (["-ddd"], "L1-dcache-prefetches"), (["-M", "CPI"], "IPC")):
            report = self.report("-e", "page-faults", *words, "true")
            self.assertIn(name, [event["name"] for event in report["events"] + report["skipped"]])


class Layouts(Habits):
    def test_fields(self):
        text = tally("stat", "-x;", "--repeat", "2", "--event", "task-clock,faults", *python("touch(3000)")).stderr
        clock, faults = [line.split(";") for line in text.splitlines() if not line.startswith("#")]
        self.assertEqual((clock[1:3], faults[1:3], faults[5]), (["msec", "task-clock"], ["", "faults"], "100.00"))
        self.assertAlmostEqual(float(clock[0]), int(clock[4]) / 1e6, delta=0.006)
        self.assertRegex(faults[3], r"^\d+\.\d\d%$")
        self.assertGreater(int(faults[0]), 3000)

    def test_objects(self):
        row = json.loads(tally("stat", "-j", "-o", "out", "-e", "faults", "true").stdout + Path("out").read_text())
        self.assertEqual((row["event"], row["pcnt-running"]), ("faults", 100))
        self.assertGreater(int(row["counter-value"]), 10)
        self.assertIn("`perf stat -j`", tally("report", "out").stderr)

    def test_files_of_other_tools(self):
        for start, name in (("PERFILE2h", "perf report"), ("# callgrind format\n", "KCachegrind"), ("gmon", "gprof")):
            Path("file").write_text(start)
            self.assertIn(name, tally("report", "file").stderr)
        Path("file").write_text("main;solve 12\n")
        self.assertIn("folded stacks", tally("report", "file").stderr)
        tally("stat", "-x,", "-o", "file", "-e", "faults", "true")
        self.assertIn("`perf stat -x`", tally("report", "file").stderr)
        subprocess.run([sys.executable, "-m", "cProfile", "-o", "file", os.devnull], check=True)
        self.assertIn("cProfile", tally("report", "file").stderr)


class Ranks(Habits):
    def ranks_run(self, name):
        for rank in range(3):
            variables = {**os.environ, "PMI_RANK": str(rank), "PMI_SIZE": "3"}
            tally("stat", "--json", "-o", name.format(rank), "-e", "faults", "true", env=variables)
        return sorted(os.listdir())

    def test_one_name(self):
        files = self.ranks_run("s.json")
        self.assertEqual(files, ["s.rank0.json", "s.rank1.json", "s.rank2.json"])
        total = sum(json.loads(Path(file).read_text())["events"][0]["value"] for file in files)
        self.assertEqual(json.loads(tally("report", "--json", "s.json").stdout)["events"][0]["value"], total)

    def test_one_name_that_holds_ranks(self):
        self.assertEqual(len(self.ranks_run("run1-2.json")), 3)

    def test_names_of_their_own(self):
        self.assertEqual(self.ranks_run("run1-{}.json"), ["run1-0.json", "run1-1.json", "run1-2.json"])


class Pauses(Habits):
    def test_control(self):
        os.mkfifo("control")
        os.mkfifo("ack")
        steps = "touch(4000); tell(b'enable\\n'); touch(1000); tell(b'disable'); touch(4000); "
        steps += "tell(b'ping\\n'); tell(b'enable\\n'); touch(2000); tell(b'disable\\n'); touch(4000)"
        counts = self.counts(
            "-D", "-1", "--control", "fifo:control,ack", "-e", "faults,x=2*faults", *python(TELL + steps)
        )
        self.assertAlmostEqual(counts["faults"], 3020, delta=20)
        self.assertEqual(counts["x"], 2 * counts["faults"])

    def test_delay(self):
        self.assertEqual(self.counts("-D", "50000", "-e", "faults", *python("touch(1000)")), {"faults": 0})
        report = self.report("-D", "1", "-e", "faults", *python("time.sleep(0.5); touch(3000)"))
        self.assertGreater(report["events"][0]["value"], 3000)
        self.assertNotIn("user", report["seconds"])


class Machine(Habits):
    def test_cpus(self):
        cpu = min(os.sched_getaffinity(0))
        for words, cpus in ((["-a"], os.cpu_count()), (["-C", str(cpu)], 1)):
            report = self.report(
                *words, "-e", "cpu-clock,faults", *python(f"os.sched_setaffinity(0, [{cpu}]); touch(3000)")
            )
            clock, faults = report["events"]
            self.assertGreaterEqual(clock["value"], 0.99e9 * cpus * report["seconds"]["elapsed"]["value"])
            self.assertNotIn("CPUs busy", str(clock))
            self.assertGreater(faults["value"], 3000)

    def test_control_group_must_exist(self):
        self.assertIn("control group", self.refusal("-G", "no-such-group"))


class SetUid(Habits):
    def test_missing_work_is_told(self):
        shutil.copy(shutil.which("dash") or "/bin/sh", "shell")
        loop = "./shell -c 'i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done'; true"
        self.assertNotIn("set-uid", str(self.report("-e", "faults", "sh", "-c", loop)["notes"]))
        self.assertNotIn("set-uid", str(self.report(*python("touch(50000); os._exit(0)"))["notes"]))
        os.chown("shell", 65534, -1)
        os.chmod("shell", 0o4755)
        report = self.report("-e", "faults", "sh", "-c", loop)
        self.assertIn("set-uid", str(report["notes"]))
        self.assertEqual(report["events"][0]["note"], "some work is missing")


def why_skipped(name):
    if "getrusage" in tally("stat", "-e", "faults", "true").stderr:
        return "this needs perf_event"
    if name == "Machine" and tally("stat", "-a", "-e", "cpu-clock", "true").returncode:
        paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
        return paranoid > 0 and "perf_event_paranoid keeps this user from counting whole CPUs"
    if name == "SetUid" and os.getuid():
        return "only root can make a set-uid program"
    is_confined = "NoNewPrivs:\t1" in Path("/proc/self/status").read_text()
    if name == "SetUid" and (is_confined or os.statvfs(tempfile.gettempdir()).f_flag & os.ST_NOSUID):
        return "set-uid has no effect here"
    return None


if __name__ == "__main__":
    if why_skipped(sys.argv[1]):
        print("skipped:", why_skipped(sys.argv[1]))
        sys.exit(77)
    unittest.main()
