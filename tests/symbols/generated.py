"""Names for code that is made at run time, from perf maps and jitdumps."""

from __future__ import annotations

import os
import platform
import struct
import time
import unittest
from pathlib import Path

from support import Case, Mapping, pprof

BASE = 0x7F0000000000
LOAD, MOVE, LINES, UNWINDING = 0, 1, 2, 4


def jitdump(*records: tuple[int, bytes], reserved: int = 0) -> bytes:
    return struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, reserved, 1, 0, 0) + b"".join(
        struct.pack("<2IQ", kind, 16 + len(body), 0) + body for kind, body in records)


def load(address: int, size: int, index: int, name: str) -> tuple[int, bytes]:
    return LOAD, struct.pack("<2I4Q", 1, 1, address, address, size, index) + name.encode() + bytes(1 + size)


def lines(address: int, *rows: tuple[int, int, bytes]) -> tuple[int, bytes]:
    return LINES, struct.pack("<2Q", address, len(rows)) + b"".join(
        struct.pack("<Q2I", address + offset, line, 0) + file + b"\0" for offset, line, file in rows)


class Files(Case):
    """The profiles are of this process, so that no other has a use for its files in /tmp."""

    def setUp(self) -> None:
        super().setUp()
        self.map = Path(f"/tmp/perf-{os.getpid()}.map")
        self.dump = self.folder / f"jit-{os.getpid()}.dump"
        self.addCleanup(self.map.unlink, missing_ok=True)

    def sample(self, *offsets: int, host: str = platform.node()) -> None:
        comments = [f"host={host}", f"pid={os.getpid()}", "command=vm"]
        (self.folder / "p.pb").write_bytes(pprof(Mapping("[anonymous]", BASE, 1 << 20, BASE),
                                                 ([BASE + offset] for offset in offsets), comments, time.time_ns()))

    def test_a_map_names_just_its_ranges(self) -> None:
        self.sample(0x0F, 0x10, 0x1F, 0x20, 0x40, 0x60)
        self.map.write_text(f"{BASE + 0x40:#x} 0x1 _Z3fooi\r\n{BASE + 0x10:x} 10 int A.b(int, long)\n{BASE + 0x60:x} 8")
        self.assertEqual(self.paths(), {"[generated code]": 3, "int A.b(int, long)": 2, "foo(int)": 1})
        self.assertIn("which vm left out", self.notes())

    def test_the_last_name_of_an_address_stands_with_a_note(self) -> None:
        self.sample(8)
        self.map.write_text(f"{BASE:x} 10 same\n{BASE:x} 20 same\n")
        self.assertEqual(self.notes(), "")
        self.map.write_text(f"{BASE:x} 10 old\n{BASE + 4:x} 10 new\n")
        self.assertEqual(self.paths(), {"new": 1})
        self.assertIn("took the place of earlier code", self.notes())

    def assert_refused(self, reason: str) -> None:
        self.assertEqual(self.paths(), {"[generated code]": 1})
        self.assertIn(reason, self.notes())

    def test_files_that_are_not_the_processs_own_are_refused(self) -> None:
        self.sample(0)
        self.assert_refused("vm wrote no /tmp/perf-PID.map")
        self.write("real", f"{BASE:x} 10 name\n")
        self.map.symlink_to(self.folder / "real")
        self.assert_refused("is a symbolic link")
        self.map.unlink()
        os.mkfifo(self.map)
        self.assert_refused("is not a regular file")
        self.map.unlink()
        self.map.write_text("what?\n")
        self.assert_refused("not START SIZE NAME")
        self.map.write_text(f"{BASE:x} 10 name\n")
        self.assertEqual(self.paths(), {"name": 1})
        os.utime(self.map, (1, 1))
        self.assert_refused("is older than the process")
        self.map.touch()
        self.sample(0, host="elsewhere")
        self.assert_refused("not saved on the host")

    def test_another_users_file_is_refused(self) -> None:
        if os.geteuid() != 0:
            self.skip("only root can act as another user")
        self.sample(0)
        self.map.write_text(f"{BASE:x} 10 name\n")
        os.chown(self.map, 65534, 65534)
        self.assert_refused("belongs to another user")

    def test_a_jitdump_gives_lines_and_follows_moves(self) -> None:
        self.sample(0, 7, 8, 0x108, 0x200)
        expected = {"f a.js:3": 2, "f a.js:4": 2, "g": 1}
        move = MOVE, struct.pack("<2I5Q", 1, 1, BASE + 0x100, BASE, BASE + 0x100, 16, 7)
        for shift, reserved in ((0, 0), (64, 0), (64, 0xDEADBEEF)):
            records = [lines(BASE, (shift, 3, b"a.js"), (shift + 8, 4, b"\xff")), (UNWINDING, b"?" * 9),
                       load(BASE, 16, 7, "f"), load(BASE + 0x200, 4, 8, "g"), move]
            self.dump.write_bytes(jitdump(*records, reserved=reserved))
            self.assertEqual(self.paths("--lines p.pb"), expected)

    def test_lines_with_a_garbled_file_are_left_out(self) -> None:
        self.sample(0, 8)
        for count in (1, 2):
            rows = [(8 * i, 3, b"\xa9\xe9\x01\0\0\0\0\0sj\x02j-x/app.js") for i in range(count)]
            self.dump.write_bytes(jitdump(lines(BASE, *rows), load(BASE, 16, 1, "f")))
            self.assertEqual(self.paths("--lines p.pb"), {"f": 2})

    def test_a_jitdump_that_is_cut_or_damaged(self) -> None:
        self.sample(0, 0x200)
        whole = jitdump(load(BASE, 16, 1, "first"), load(BASE + 0x200, 0, 2, "second"))
        self.dump.write_bytes(whole[:-3])
        self.assertEqual(self.paths(), {"first": 1, "[generated code]": 1})
        self.dump.write_bytes(whole + bytes(16))
        self.assertIn("is damaged", self.notes())
        self.dump.write_bytes(b"x" * 100)
        self.assertIn("is not a jitdump", self.notes())


class Runtimes(Case):
    SCRIPT = ("function inner(n) { let s = 0; for (let i = 0; i < n; i++) s += Math.sqrt(i); return s }\n"
              "function outer() { for (let i = 0; i < 30; i++) inner(2e6) }\nouter(); console.log(process.pid)\n")

    def test_root_names_the_code_of_a_process_that_became_another_user(self) -> None:
        self.require("node", "setpriv")
        if os.geteuid() != 0:
            self.skip("only root can act as another user")
        self.write("app.js", self.SCRIPT)
        self.folder.chmod(0o777)
        pid = self.record("setpriv --reuid 65534 --regid 65534 --clear-groups env PATH=/usr/bin:/usr/local/bin "
                          "node --perf-basic-prof app.js")
        self.shell(f"rm /tmp/perf-{int(pid)}.map")
        self.assertRegex("\n".join(self.paths("p")), "inner [^;]*app.js")

    def test_node_keeps_its_names_after_its_files_are_gone(self) -> None:
        self.require("node")
        self.write("app.js", self.SCRIPT)
        for option in ("--perf-basic-prof", "--perf-prof"):
            pid = self.record(f"node {option} --interpreted-frames-native-stack --no-turbo-inlining app.js", option[2:])
            self.shell(f"rm -f /tmp/perf-{int(pid)}.map jit-*.dump")
            self.assertRegex("\n".join(self.paths(option[2:])), r";node::Start.*outer[^;]*;[^;]*inner", option)


if __name__ == "__main__":
    unittest.main()
