"""tally.load, on each kind of result."""

import json
import warnings

import pandas
import tally
from support import PAGES, TALLY, Case

SPINNER = """
#include <time.h>
__attribute__((noinline)) void spin(void) { for (volatile long i = 0; i < 1000000; i++); }
int main(void) { while (clock() < CLOCKS_PER_SEC / 5) spin(); }
"""


class Load(Case):
    def table(self, *names, **options):
        rows = tally.load(*(self.folder / name for name in names), **options)
        self.assertEqual(len({tuple(row) for row in rows}), 1, "every row has the same columns")
        self.assertFalse([value for row in rows for value in row.values() if isinstance(value, (dict, list))])
        return pandas.DataFrame(rows)

    def test_counts(self):
        stat = [TALLY, "stat", "--json", "-o", "-counts.json", "-r", "2", "-e", "page-faults,task-clock", "--"]
        self.program("touch()", under=stat)
        table = self.table("-counts.json").set_index("metric")
        written = json.loads((self.folder / "-counts.json").read_text())["events"][0]
        self.assertEqual(table.value["page-faults"], written["value"])
        self.assertGreater(table.value["page-faults"], PAGES)
        self.assertEqual((table.unit["task-clock"], table.unit["elapsed"], table.runs["page-faults"]), ("ns", "s", 2))
        self.assertLessEqual(table["min"]["page-faults"], table["max"]["page-faults"])

    def test_regions_and_their_notes(self):
        text = """
            with tally.region("outer"), tally.region("inner"):
                touch()
            """
        self.program(text, PAPI_EVENTS="page-faults,misspelt")
        with self.assertWarnsRegex(tally.Note, "misspelt") as caught:
            table = self.table("papi_hl_output").pivot(index="path", columns="metric", values="value")
        self.assertEqual(caught.filename, __file__)
        self.assert_faults(table["page-faults"]["outer/inner"])
        self.assertEqual(table["self time"].sum(), table["time"]["outer"])

    def test_a_damaged_file_costs_only_itself(self):
        self.program('tally.region("work")(touch)()')
        (self.folder / "papi_hl_output/rank_000001.json").write_text('{"papi_version": "7.2.0.0", "thr')
        with self.assertWarnsRegex(tally.Note, "rank_000001.json"):
            self.assertEqual(set(self.table("papi_hl_output").path), {"work"})

    def test_a_profile(self):
        (self.folder / "spinner.c").write_text(SPINNER)
        self.command("cc", "-g", "spinner.c", "-o", "spinner")
        self.command(TALLY, "record", "-e", "task-clock", "--", "./spinner")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tally.Note)
            flat = self.table("tally-profile").query("metric == 'task-clock'").set_index("function")
            tree = self.table("tally-profile", top_down=True, split="thread").query("metric == 'task-clock'")
            lines = self.table("tally-profile", lines=True).query("function == 'spin'")
        self.assertEqual(flat["self"].idxmax(), "spin")
        self.assertGreaterEqual(flat.value["main"], flat.value["spin"])
        self.assertEqual(tree["self"].sum(), flat["self"].sum())
        self.assertRegex(tree.path[tree["self"].idxmax()], "^_start;.*main;spin$")
        self.assertRegex(tree.thread.iloc[0], "spinner")
        self.assertEqual(set(lines.line), {3})

    def test_what_cannot_be_read_is_an_error(self):
        (self.folder / "text").write_text("no results")
        for name, words in (("absent", "absent: No such file"), ("text", "text")):
            with self.assertRaisesRegex(tally.Error, words) as caught:
                tally.load(self.folder / name)
            self.assertEqual(caught.exception.kind, "bad-input")
