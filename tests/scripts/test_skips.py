"""scripts/run-tests and scripts/check-skips, on real runs of CTest."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


def cmocka_skip(case: str, reason: str = "") -> str:
    """A script that prints what cmocka does when a case skips, and succeeds as cmocka does."""
    lines = [f"[ RUN      ] {case}", f"skipped: {reason}" if reason else "", f"[  SKIPPED ] {case}"]
    return "".join(f"echo '{line}'\n" for line in [*lines, "[  SKIPPED ] 1 test(s), listed below:", lines[-1]])


class Skips(unittest.TestCase):
    def setUp(self) -> None:
        self.build = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.build)
        (self.build / "tests").mkdir()

    def run_test(self, script: str, kinds: str = "", strict: str = "") -> subprocess.CompletedProcess[str]:
        (self.build / "tests" / "build-kinds.txt").write_text(kinds)
        (self.build / "test.sh").write_text(script)
        (self.build / "CTestTestfile.cmake").write_text(
            "add_test(some_test sh test.sh)\nset_tests_properties(some_test PROPERTIES SKIP_RETURN_CODE 77)\n"
        )
        return self.call("run-tests", str(self.build), strict=strict)

    def call(self, script: str, *arguments: str, strict: str = "") -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"STRICT_SKIPS": strict}
        command = [str(SCRIPTS / script), *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)

    def judge(self, allowed: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        path = self.build / "allowed.txt"
        path.write_text(allowed)
        return self.call("check-skips", "--strict", "--allowed", str(path), *(arguments or [str(self.build)]))

    def test_a_run_without_skips_passes(self) -> None:
        result = self.run_test("true", strict="1")
        self.assertEqual(result.returncode, 0)
        self.assertNotIn("Not checked", result.stdout)

    def test_a_failure_stays_a_failure(self) -> None:
        self.assertEqual(self.run_test("false").returncode, 1)

    def test_each_way_of_skipping_fails_a_strict_run_and_is_listed_in_any(self) -> None:
        for script, line in [
            ("echo 'skipped: no moon'; exit 77", "some_test: no moon"),
            ("echo 'skipped: no moon'", "some_test: no moon"),
            ("exit 77", "some_test: (it gave no reason)"),
            (cmocka_skip("tides", "no moon"), "some_test/tides: no moon"),
            (cmocka_skip("tides"), "some_test/tides: (it gave no reason)"),
        ]:
            for strict, status in ("", 0), ("1", 1):
                with self.subTest(script=script, strict=strict):
                    result = self.run_test(script, strict=strict)
                    self.assertEqual(result.returncode, status)
                    self.assertIn(f"UNEXPECTED {line}\n", result.stdout)
                    self.assertEqual(result.stdout.count("UNEXPECTED"), 1)

    def test_an_allowance_must_match_the_machine_the_test_the_case_and_the_reason(self) -> None:
        self.run_test(cmocka_skip("tides", "there is no moon"), kinds="sanitizer")
        me = "root" if os.geteuid() == 0 else "no-root"
        for allowed, status in [
            ("[any]\nsome_test no moon", 0),
            (f"[sanitizer no-emulated {me}]\nsome_*/tides *", 0),
            ("[no-sanitizer]\nsome_test no moon", 1),
            ("[sanitizer emulated]\nsome_test no moon", 1),
            ("[any]\nother_test no moon", 1),
            ("[any]\nsome_test/waves no moon", 1),
            ("[any]\nsome_test no sun", 1),
        ]:
            with self.subTest(allowed=allowed):
                result = self.judge(allowed)
                self.assertEqual((result.returncode, result.stderr), (status, ""))

    def test_nothing_allows_a_skip_without_a_reason(self) -> None:
        self.run_test("exit 77")
        self.assertEqual(self.judge("[any]\n* *").returncode, 1)

    def test_a_stage_is_judged_by_its_log(self) -> None:
        log = self.build / "log"
        log.write_text("skipped: no moon\n")
        self.assertEqual(self.judge("[any]\nstage_tides no moon", "--stage", "tides", str(log)).returncode, 0)
        self.assertEqual(self.judge("[any]\nstage_tides no moon", "--stage", "waves", str(log)).returncode, 1)

    def test_a_fault_in_the_list_is_named_with_its_line(self) -> None:
        self.run_test("true")
        self.assertIn("allowed.txt:2: no-pnu is not one of", self.judge("\n[no-pnu]").stderr)
        self.assertIn("allowed.txt:2: expected", self.judge("[any]\nsome_test").stderr)


if __name__ == "__main__":
    unittest.main()
