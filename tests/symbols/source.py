"""tally report --source and --asm."""

from __future__ import annotations

import json
import platform
import re
import unittest

from support import INLINING, Case

SOURCE = """\
static volatile long sink;
static inline __attribute__((always_inline)) void inner(void)
{
\tsink = 1;
}
void callee(void) { sink = 2; }
void work(int n)
{
    inner();
    callee();
    if (n > 0 && n < 9)
        work(n - 1);
""" + "\n" * 30 + """\
    sink = 3;
}
int main(void) { work(3); }
"""


class Views(Case):
    def build(self, tools: str = "") -> None:
        self.write("src/w.c", SOURCE)
        self.shell(f"{tools}gcc -g -Wl,--build-id src/w.c -o w")
        table = self.shell("readelf -W --debug-dump=decodedline w").stdout
        self.at = at = {}
        for line, address in re.findall(r"w\.c +(\d+) +0x([0-9a-f]+)", table):
            at.setdefault(int(line), int(address, 16))
        recursion = [at[12], at[12], at[45]]
        self.profile("w", [[at[4], at[45]]] * 4 + [[at[6], at[10], *recursion]] * 3
                     + [[at[43], *recursion]] * 2 + [at[45]])

    def values(self, arguments: str, *keys: str) -> set[tuple[str, ...]]:
        return {(*(row[key] for key in keys), row["hits total"], row["hits self"])
                for row in self.rows(f"{arguments} p.pb") if row["hits total"] != "0"}

    def test_each_line_has_its_own_and_its_callees_samples_once(self) -> None:
        self.build()
        self.assertEqual(self.values("--source work", "inlined", "line", "text"), {
            ("", "9", "    inner();", "4", "0"),
            ("", "10", "    callee();", "3", "0"),
            ("", "12", "        work(n - 1);", "5", "0"),
            ("", "43", "    sink = 3;", "2", "2"),
            ("inner", "4", "        sink = 1;", "4", "4"),
        })
        self.assertEqual(self.values("--source inner", "line"), {("4", "4", "4")})
        text = self.shell("tally report --source work p.pb").stdout
        self.assertIn("work in w: 90.0% in total, 60.0% in its own and inlined code", text)
        self.assertRegex(text, r"(?s) \.\.\.\n.*20\.0% +20\.0% +43 +sink = 3;.*inner, inlined from \S+/src/w\.c:")
        self.assertNotIn("sink = 3", self.shell("tally report --source work --min 25 p.pb").stdout)

    def test_each_form(self) -> None:
        self.build()
        self.assertIn("n &gt; 0 &amp;&amp; n &lt; 9", self.shell("tally report --source work --html - p.pb").stdout)
        for view, key in (("source", "lines"), ("asm", "instructions")):
            rows = json.loads(self.shell(f"tally report --{view} work --json p.pb").stdout)[key]
            self.assertEqual(sum(row["events"]["hits"]["self"] for row in rows), 6)
        for options in ("--folded", "--top-down", "--split thread", "--depth 2", "--asm work"):
            self.assertIn("--source and --asm", self.shell(f"tally report --source work {options} p.pb", 2).stderr)

    def check_instructions(self, tools: str) -> None:
        self.build(tools)
        self.assertEqual(self.values("--asm work", "address", "inlined", "line"), {
            (hex(self.at[4]), "inner", "4", "4", "4"),
            (hex(self.at[10]), "", "10", "3", "0"),
            (hex(self.at[12]), "", "12", "5", "0"),
            (hex(self.at[43]), "", "43", "2", "2"),
        })
        listing = self.shell(f"{tools}objdump --no-show-raw-insn --disassemble=work w").stdout
        self.assertEqual([row["address"][2:] for row in self.rows("--asm work p.pb")],
                         re.findall(r"(?m)^ +([0-9a-f]+):\t", listing))
        self.assertRegex(self.shell("tally report --asm work p.pb").stdout,
                         r"(callq?|bl) +#?0x\w+ <callee> +w\.c:10 +callee\(\);")
        self.assertEqual({row["line"] for row in self.rows("--asm inner p.pb")} - {"5"}, {"4"})

    def test_instructions_are_objdumps(self) -> None:
        self.check_instructions("")

    def test_instructions_on_arm64(self) -> None:
        tools = "aarch64-linux-gnu-" if platform.machine() != "aarch64" else ""
        self.require(f"{tools}gcc")
        self.check_instructions(tools)

    def test_paths_are_mapped(self) -> None:
        self.build()
        self.shell("mkdir moved; mv src moved")
        self.assertRegex(self.notes("--source work p.pb"), r"Cannot read \S+/src/w\.c: No such file.*--source-path")
        self.assertIn(("43", "2", "2"), self.values("--source work", "line"))
        for rule in ("moved", "moved/src", f"{self.folder}=moved", f"{self.folder}/src/=moved/src"):
            self.assertIn("sink = 3", self.shell(f"tally report --source work --source-path {rule} p.pb").stdout, rule)
        self.assertIn("Cannot read", self.notes(f"--source work --source-path {self.folder}/sr=moved/sr p.pb"))

    def test_what_cannot_be_shown_is_refused_with_the_reason(self) -> None:
        self.build()
        self.assertIn("did you mean 'work'?", self.shell("tally report --source wrok p.pb", 1).stderr)
        self.assertIn("did you mean 'callee'?", self.shell("tally report --asm LLE p.pb", 1).stderr)
        self.shell("objcopy --strip-debug w")
        self.assertIn("work has no source lines", self.shell("tally report --source work p.pb", 1).stderr)
        self.assertIn("<callee>", self.shell("tally report --asm work p.pb").stdout)

    def test_a_name_needs_no_scope_or_parameters(self) -> None:
        self.write("n.cc", "namespace n { int f(int) { return 1; } int f(long) { return 2; } int ff() { return 3; }\n"
                   "template <class T> T t(T x) { return x; } struct f2 {}; int g(f2) { return t(4); } }\n"
                   "int main() {}\n")
        self.shell("g++ -g n.cc -o n")
        self.profile("n", self.code_of("n", "_ZN1n.*"))
        cases = {"f": {"n::f(int)", "n::f(long)"}, "'n::f(long)'": {"n::f(long)"}, "n::t": {"int n::t<int>(int)"}}
        for typed, expected in cases.items():
            self.assertEqual({row["function"] for row in self.rows(f"--source {typed} p.pb")}, expected)
        self.shell("tally report --source f2 p.pb", 1)


class Changes(Case):
    def test_a_changed_file_is_said_to_be_and_a_copied_one_is_not(self) -> None:
        self.write("w.c", INLINING)
        self.shell("gcc -O2 -g -Wl,--build-id w.c -o w")
        self.record("./w")
        self.shell("mkdir copy; cp w.c w copy; touch -d tomorrow w.c copy/w.c")
        self.assertNotIn("changed", self.notes("--source leaf p"))
        self.shell("sed -i 's/sink += i/sink -= i/' w.c; touch -d yesterday w.c; gcc -O2 -g w.c -o w")
        self.assertIn("w.c (changed since the build)", self.shell("tally report --source leaf p").stdout)
        self.assertNotIn("changed", self.notes("--source leaf --source-path copy p"))
        self.assertIn("w has been rebuilt", self.shell("tally report --asm leaf p", 1).stderr)
        self.assertIn("w.c has changed", self.shell("tally report --asm leaf --symbols copy p").stdout)

    def test_a_file_that_was_edited_before_the_run_is_doubted(self) -> None:
        self.write("w.c", INLINING)
        self.shell("gcc -O2 -g w.c -o w; touch -d tomorrow w.c")
        self.record("./w")
        self.assertIn("w.c is newer than the program", self.notes("--source leaf p"))


if __name__ == "__main__":
    unittest.main()
