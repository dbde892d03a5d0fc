"""What is installed: the command, the library among other PAPIs, the types, and the guide's code."""

import importlib.metadata
import os
import re
import sys
import warnings
from pathlib import Path

import tally
from support import TALLY, Case

TOP = Path(__file__).resolve().parents[2]
PACKAGE = Path(tally.__file__).parent
WORK = """
    with tally.count("page-faults") as counts, tally.region("work"):
        touch()
    print(counts["page-faults"], len(tally.events("task-clock")) > 0)
    """


class Package(Case):
    def test_the_command_is_of_the_same_release(self):
        self.assertEqual(tally.__version__, importlib.metadata.version("tally"))
        self.assertIn(tally.__version__, self.command(TALLY, "--version").stdout)
        self.assertIn(tally.__version__, self.command(sys.executable, "-m", "tally", "--version").stdout)

    def test_the_command_passes_on_nothing_of_pythons(self):
        show = ["sh", "-c", "grep SigIgn /proc/self/status; env | grep ^LC_CTYPE; exit 3"]
        bare = ["env", "-i", "PATH=/usr/bin:/bin"]
        alone = self.command(*bare, *show, status=3).stdout
        self.assertEqual(self.command(*bare, TALLY, "stat", "--", *show, status=3).stdout, alone)

    def test_another_papi_on_the_library_path_is_left_alone(self):
        faults, has_events = self.program(WORK, LD_LIBRARY_PATH=os.environ["PAPI_REFERENCE"] + "/lib").stdout.split()
        self.assert_faults(int(faults))
        self.assertEqual(has_events, "True")

    def test_another_papi_in_the_process_is_an_error(self):
        (self.folder / "other.c").write_text("int PAPI_start(int set) { return set; }")
        self.command("cc", "-shared", "-fPIC", "other.c", "-o", "libpapi.so.6")
        for library in (os.environ["PAPI_REFERENCE"] + "/lib/libpapi.so", str(self.folder / "libpapi.so.6")):
            last_line = self.program(WORK, status=1, LD_PRELOAD=library).stderr.splitlines()[-1]
            self.assertRegex(last_line, f"^ImportError: .*another PAPI, {re.escape(os.path.realpath(library))}")

    def test_regions_of_c_code_nest_in_pythons(self):
        (self.folder / "kernel.c").write_text(
            '#include <papi.h>\nvoid kernel(void) { PAPI_hl_region_begin("c"); PAPI_hl_region_end("c"); }'
        )
        self.command("cc", "-shared", "-fPIC", f"-I{PACKAGE}/include", "kernel.c", f"-L{PACKAGE}/lib", "-lpapi")
        rows = self.regions("""
            import ctypes
            with tally.region("python"):
                ctypes.CDLL("./a.out").kernel()
            """)
        self.assertEqual(rows.keys(), {"python", "python/c"})

    def test_it_counts_instructions_under_tally_instrument(self):
        text = """
            for size in (0, 100_000, 200_000):
                with tally.count("instructions") as counts, tally.region(str(size)):
                    sum(range(size))
                print(counts["instructions"])
            assert "instructions" in {event["role"] for event in tally.events()}
            """
        result = self.program(text, under=[TALLY, "instrument", "--"], PAPI_EVENTS="instructions")
        _, once, twice = map(int, result.stdout.split())
        self.assertAlmostEqual(twice / once, 2, delta=0.02)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tally.Note)
            rows = tally.load(self.folder / "papi_hl_output")
        in_region = next(row["value"] for row in rows if (row["path"], row["metric"]) == ("200000", "instructions"))
        self.assertAlmostEqual(in_region / twice, 1, delta=0.01)

    def test_a_type_checker_sees_the_types(self):
        (self.folder / "typed.py").write_text(
            "import tally\n"
            "@tally.region('f')\n"
            "def f(number: int) -> str: return ''\n"
            "with tally.count('task-clock') as counts, tally.region('r'):\n"
            "    reveal_type((f(1), counts['task-clock'], tally.events()[0]['modes']))\n"
        )
        (self.folder / "site").mkdir()
        (self.folder / "site/tally").symlink_to(PACKAGE)
        result = self.command("mypy", "--strict", "typed.py", PYTHONPATH=str(self.folder / "site"))
        self.assertRegex(result.stdout.replace("builtins.", ""), r"uple\[str, float, list\[str\]\]")

    def test_the_guide_runs(self):
        blocks = re.findall(r"^```python\n(.*?)^```", (TOP / "docs/python.md").read_text(), re.DOTALL | re.MULTILINE)
        self.assertGreater(len(blocks), 3)
        for block in blocks:
            (self.folder / "guide.py").write_text(block)
            self.command(sys.executable, "guide.py", PAPI_EVENTS="task-clock,page-faults")
