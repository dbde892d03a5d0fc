"""Names and lines for what compilers and linkers make, and a note wherever they cannot be had."""

from __future__ import annotations

import platform
import re
import unittest

from support import INLINING, Case

ARM64 = "aarch64-linux-gnu-" if platform.machine() != "aarch64" else ""


class Mangling(Case):
    def names_of(self, *symbols: str) -> list[str]:
        """What each symbol is shown as, in a program with no DWARF."""
        self.write("a.c", "".join(f'int f{i}(void) __asm__("{symbol}");\nint f{i}(void) {{ return {i}; }}\n'
                                  for i, symbol in enumerate(symbols)) + "int main(void) {}\n")
        self.shell("gcc a.c -o a")
        table = self.symbols("a")
        self.profile("a", [[table[symbol].start for symbol in reversed(symbols)]])
        return [row["function"] for row in self.rows("--top-down p.pb")]

    def test_each_scheme_is_demangled(self) -> None:
        cases = {
            "_ZN6shapes3BoxIiE4failEi": "shapes::Box<int>::fail(int)",
            "_ZN34_$LT$two..Aa$u20$as$u20$two..W$GT$2go17h5a1c0e3b9d2f7a41E": "<two::Aa as two::W>::go",
            "_ZN3two4work17h5a1c0e3b9d2f7a41E.llvm.8812": "two::work",
            "_RNvCs1234_7mycrate3foo": "mycrate::foo",
            "_D4demo5countFiZi": "demo.count(int)",
            "__solver_MOD_step": "solver::step",
            "_Rx": "_Rx",
        }
        self.assertEqual(self.names_of(*cases), list(cases.values()))

    def test_an_optimisers_copies_are_the_function_and_outlined_regions_are_not(self) -> None:
        cases = {
            "_Z3onei.constprop.0.isra.0": "one(int)",
            "_Z3twoi.cold": "two(int)",
            "three.part.0": "three",
            "_Z4workl._omp_fn.0": "work(long) [clone ._omp_fn.0]",
            "_Z4workl._omp_fn.1.cold": "work(long) [clone ._omp_fn.1]",
            "work._omp_fn.2": "work._omp_fn.2",
            "_Z3sumv.avx2": "sum() [clone .avx2]",
        }
        self.assertEqual(self.names_of(*cases), list(cases.values()))

    def test_a_name_that_cannot_be_demangled_has_a_note(self) -> None:
        self.assertEqual(self.names_of("_Z99short"), ["_Z99short"])
        self.assertIn("cannot demangle", self.notes())

    def test_openmp_regions_and_cold_parts_as_gcc_makes_them(self) -> None:
        self.write("o.cc", "volatile int v; void rare() __attribute__((cold, noinline)); void rare() { v++; }\n"
                   "void work(long n) {\n#pragma omp parallel\nv += n;\n#pragma omp parallel\nv -= n;\n}\n"
                   'extern "C" void split(int n) { if (n) { rare(); v++; } v--; }\nint main() {}\n')
        for debug in ("-g", "-g0"):
            self.shell(f"g++ -O2 {debug} -fopenmp o.cc -o o")
            self.profile("o", self.code_of("o", "(_Z4workl|split).*"))
            self.assertEqual(set(self.paths()), {"work(long)", "work(long) [clone ._omp_fn.0]",
                                                 "work(long) [clone ._omp_fn.1]", "split"}, debug)

    def test_fortran_procedures_of_one_name_in_two_modules(self) -> None:
        self.require("gfortran")
        module = "module {}\ncontains\nsubroutine step(x)\nx = x + 1\nend subroutine\nend module\n"
        self.write("m.f90", module.format("a") + module.format("b") + "end\n")
        for debug, expected in (("-g", {"step [m.f90:3]", "step [m.f90:9]"}), ("", {"a::step", "b::step"})):
            self.shell(f"gfortran {debug} m.f90 -o m")
            self.profile("m", self.code_of("m", ".*step"))
            self.assertEqual(set(self.paths()), expected)

    def test_go_has_the_same_names_and_lines_when_stripped(self) -> None:
        self.require("go")
        self.write("m.go", "package main\n\n//go:noinline\nfunc cold(n int) int {\n\treturn n * n\n}\n\n"
                   "func main() {\n\tprintln(cold(3))\n}\n")
        self.shell("GOCACHE=$PWD/cache GOPATH=$PWD/go CGO_ENABLED=0 go build -o m m.go; "
                   "objcopy -R '.debug*' -R '.zdebug*' m plain; strip m -o stripped")
        # Later versions of Go leave the address of the code out of the table.
        table = re.search(r"\.gopclntab +PROGBITS +\S+ (\S+)", self.shell("readelf -SW stripped").stdout)
        assert table
        content, field = (self.folder / "stripped").read_bytes(), int(table[1], 16) + 24
        (self.folder / "unplaced").write_bytes(content[:field] + bytes(8) + content[field + 8:])
        addresses = self.code_of("m", r"main\.(cold|main)")
        found = []
        for binary in ("m", "plain", "stripped", "unplaced"):
            self.profile(binary, addresses)
            found.append(self.paths("--lines p.pb"))
        self.assertIn("main.cold m.go:5", found[0])
        self.assertEqual(found, [found[0]] * 4)


class Stubs(Case):
    SOURCE = ("#include <stdlib.h>\n#include <string.h>\nvoid *volatile kept;\n"
              "int main(int c, char **v)\n"
              "{ kept = (void *)free; free(v[1]); return strlen(*v) + atoi(v[c]) + rand(); }\n")

    def check(self, tools: str, flags: str) -> None:
        """The stub that each call goes to, by objdump, has the name of the function in the source."""
        self.write("s.c", self.SOURCE)
        self.shell(f"{tools}gcc -fno-builtin {flags} s.c -o s")
        listing = self.shell(f"{tools}objdump --disassemble=main s").stdout
        targets = [int(target, 16) for target in re.findall(r"\t(?:callq?|bl)\s+([0-9a-f]+) ", listing)]
        self.profile("s", [[target + 4 for target in reversed(targets)], targets[::-1]])
        static = "-static" in flags
        self.assertRegex("".join(self.paths()), "^[^;]+;strlen@plt;atoi;rand$" if static else
                         "^free@plt;strlen@plt;atoi@plt;rand@plt$", flags)

    def test_each_layout_of_this_machines_linkers(self) -> None:
        self.require("ld.lld")
        layouts = ["", "-Wl,-z,now -no-pie", "-fuse-ld=lld", "-fuse-ld=gold", "-static"]
        if platform.machine() == "x86_64":
            layouts += ["-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld -Wl,-z,force-ibt"]
        for flags in layouts:
            self.check("", flags)

    def test_arm64(self) -> None:
        self.require(f"{ARM64}gcc")
        for flags in ("", "-no-pie -Wl,-z,force-bti", "-static"):
            self.check(ARM64, flags)

    def test_labels_in_assembly_reach_to_the_next_symbol(self) -> None:
        self.write("l.s", ".text\n.globl main\nmain: nop\nnop\nsecond: nop\nnop\n.type sized, %function\n"
                   "sized: nop\ninside: nop\n.size sized, . - sized\n")
        self.shell("gcc l.s -o l")
        table = self.symbols("l")
        self.profile("l", range(table["main"].start, table["sized"].stop))
        self.assertEqual(self.paths(), dict.fromkeys(("main", "second", "sized"), len(table["sized"])))


class DebuggingInformation(Case):
    def build(self, flags: str = "-g", then: str = ":") -> None:
        self.write("w.c", INLINING)
        self.shell(f"gcc -O2 -Wl,--build-id {flags} w.c -o w")
        addresses = self.code_of("w", "leaf")
        self.shell(then)
        self.profile("w", addresses)

    def assert_whole(self, options: str = "") -> None:
        self.assertIn("leaf w.c:6;inner w.c:4", self.paths(f"--lines {options} p.pb"))
        self.assertEqual(self.notes(f"--lines {options} p.pb"), "")

    def test_every_version_split_or_compressed(self) -> None:
        for flags in ("-gdwarf-2", "-gdwarf-4", "-gdwarf-5", "-gdwarf-4 -gsplit-dwarf", "-gdwarf-5 -gsplit-dwarf",
                      "-g -gz=zlib", "-g -flto -fno-inline-functions-called-once -Wl,--export-dynamic"):
            with self.subTest(flags):
                self.build(flags)
                self.assert_whole()

    def test_zstd(self) -> None:
        self.write("w.c", INLINING)
        if "zstd" not in self.shell("objcopy --help").stdout:
            self.skip("this objcopy cannot compress with zstd")
        self.build(then="objcopy --compress-debug-sections=zstd w")
        self.assert_whole()
        # The first bytes of each frame that zstd wrote.
        binary = self.folder / "w"
        binary.write_bytes(binary.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"\0\0\0\0"))
        self.assertEqual(set(self.paths()), {"leaf"})
        self.assertRegex(self.notes(), "w has debugging information that cannot be read .*zstd")

    def test_zlib(self) -> None:
        self.write("w.c", INLINING)
        self.build(then="objcopy --compress-debug-sections=zlib w")
        self.assert_whole()
        # Each stream follows a header that ends with an alignment of 1.
        binary, header = self.folder / "w", (1).to_bytes(8, "little")
        binary.write_bytes(binary.read_bytes().replace(header + b"\x78", header + b"\0"))
        self.assertEqual(set(self.paths()), {"leaf"})
        self.assertRegex(self.notes(), "w has debugging information that cannot be read")

    def test_a_supplement_is_found_by_its_path_or_is_named(self) -> None:
        self.require("dwz")
        kinds = ["none", "zlib"] + ["zstd"] * ("zstd" in self.shell("objcopy --help").stdout)
        for kind in kinds:
            with self.subTest(kind):
                self.build(then="cp w other; mkdir -p common; dwz -r -m common/dwz w other; "
                                f"objcopy --compress-debug-sections={kind} common/dwz")
                self.assert_whole()
        (self.folder / "common/dwz").unlink()
        self.assertIn("in common/dwz, which is missing", self.notes())

    def test_a_missing_split_file_is_named(self) -> None:
        self.build("-g -gsplit-dwarf", then="rm *.dwo")
        self.assertIn("leaf w.c:4", self.paths("--lines p.pb"))
        self.assertRegex(self.notes(), r"w\.dwo is missing")

    def test_a_linked_file_is_used_only_if_it_belongs(self) -> None:
        for build_id in ("sha1", "none"):
            self.build(f"-g -Wl,--build-id={build_id}",
                       then="objcopy --only-keep-debug w w.debug; strip w; objcopy --add-gnu-debuglink=w.debug w")
            self.assert_whole()
            self.shell("gcc -g -O1 w.c -o w.debug")
            self.assertRegex("".join(self.paths()), r"^w\+0x[0-9a-f]+$")
            self.assertIn("w is stripped", self.notes())

    def test_a_stripped_function_does_not_take_the_label_before_it(self) -> None:
        self.write("l.s", ".text\n.globl label\n.type label, %function\nlabel: nop\n"
                          ".type hidden, %function\nhidden: nop\n.size hidden, .-hidden\n")
        self.shell("gcc -shared -nostdlib l.s -o whole; strip whole -o stripped")
        self.profile("stripped", self.code_of("whole", "hidden"))
        self.assertRegex(" ".join(self.paths()), r"^(stripped\+0x[0-9a-f]+ ?)+$")

    def test_minidebuginfo(self) -> None:
        self.build(then="objcopy --only-keep-debug w mini; objcopy -S -K leaf mini; xz mini; strip w; "
                   "objcopy --add-section .gnu_debugdata=mini.xz w")
        self.assertEqual(set(self.paths()), {"leaf"})

    def test_missing_lines_have_a_note_only_where_lines_are_shown(self) -> None:
        self.build("-g0")
        self.assertEqual(self.notes(), "")
        self.assertIn("compile it with -g", self.notes("--lines p.pb"))

    def test_symbols_finds_files_by_build_id(self) -> None:
        self.build(then="mkdir -p whole/deep/er debug other; cp w whole/deep/er/renamed; echo text > whole/notes; "
                   "objcopy --only-keep-debug w debug/x; gcc -g w.c -o other/w; strip w")
        self.assertIn("w is stripped", self.notes())
        self.assert_whole("--symbols debug")
        for change, note in (("cp other/w w", "w has been rebuilt"), ("rm w", "w is gone")):
            self.shell(change)
            self.assertIn(note, self.notes("--symbols other p.pb"))
            self.assertNotIn("leaf", "".join(self.paths("--symbols other p.pb")))
            self.assert_whole("--symbols whole")
            self.assert_whole("--symbols other --symbols debug")
        self.assertIn("inner", self.shell("tally diff --symbols whole --csv p.pb p.pb").stdout)
        self.assertIn("nowhere: No such file", self.shell("tally report --symbols nowhere p.pb", 2).stderr)


class Recording(Case):
    def test_symbols_improves_a_profile_of_a_stripped_program(self) -> None:
        self.write("w.c", INLINING)
        self.shell("mkdir d; gcc -O2 -g -Wl,--build-id w.c -o d/w; strip d/w -o w")
        self.record("./w")
        self.shell("rm w")
        self.assertIn("w is stripped", self.notes("p"))
        self.assertIn("main;leaf;inner", "".join(self.paths("--symbols d p")))
        self.assertNotIn("w is stripped", self.notes("--symbols d p"))

    def test_namesakes_that_ran_in_different_processes_are_told_apart(self) -> None:
        for name in "ab":
            self.write(f"{name}.c", "static __attribute__((noinline)) void helper(void) "
                       f"{{ for (volatile int i = 0; i < 40000000; i++); }}\nvoid {name}(void) {{ helper(); }}\n")
        self.write("m.c", "void a(void), b(void);\nint main(int argc, char **v) { (void)v; (argc > 1 ? b : a)(); }\n")
        self.shell("gcc -g m.c a.c b.c -o m")
        self.record("sh -c './m; ./m b'")
        self.shell("rm m; tally report --pprof all.pb.gz p")
        for source in ("p", "all.pb.gz", "all.pb.gz p"):
            helpers = {row["function"] for row in self.rows(source) if row["function"].startswith("helper")}
            self.assertEqual(helpers, {"helper [a.c]", "helper [b.c]"}, source)


if __name__ == "__main__":
    unittest.main()
