"""scripts/check-layers, on small trees."""

import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check-layers"

SOUND = {
    "src/os/file.h": "struct file {\n};",
    "src/os/file.c": '#include "os/file.h"\n#include <stdio.h>',
    "src/os/launcher.h": "",
    "src/sets/set.h": '#include "os/file.h"\nstruct file *file;',
    "tools/common/table.h": "",
    "tools/model/model.h": '#include "common/table.h"\n#include <papi.h>',
    "tools/tally/main.c": '#include "model/model.h"\n#include "os/launcher.h"',
}


def check(changes: dict[str, str]) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as top:
        for name, text in (SOUND | changes).items():
            path = Path(top, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        return subprocess.run([SCRIPT, top], capture_output=True, text=True, check=False)


class Layers(unittest.TestCase):
    def assert_sound(self, changes: dict[str, str]) -> None:
        result = check(changes)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def assert_fault(self, changes: dict[str, str], words: str) -> None:
        result = check(changes)
        self.assertEqual(result.returncode, 1)
        self.assertIn(words, result.stdout)
        self.assertRegex(result.stdout, r"\nfaults: 1,")

    def test_a_sound_tree_passes(self) -> None:
        self.assert_sound({})

    def test_a_higher_layer_is_refused_however_it_is_spelt(self) -> None:
        for spelling in '"sets/set.h"', "<sets/set.h>", '"../sets/set.h"':
            self.assert_fault(
                {"src/os/clock.c": f"/* two\nlines */\n#  include {spelling}"},
                "src/os/clock.c:3: includes src/sets/set.h, of a higher layer",
            )
        self.assert_fault({"tools/common/text.c": '#include "model/model.h"'}, "model.h, of a higher layer")

    def test_the_library_may_not_use_the_tools(self) -> None:
        self.assert_fault({"src/sets/set.c": '#include "common/table.h"'}, "table.h, of a higher layer")

    def test_the_tools_may_use_only_the_shared_files(self) -> None:
        self.assert_fault({"tools/tally/list.c": '#include "os/file.h"'}, "which is private to the library")

    def test_a_new_folder_needs_a_layer(self) -> None:
        self.assert_fault({"tools/misc/a.c": ""}, "tools/misc/a.c: is in no layer")

    def test_a_cycle_is_found_through_headers_and_sources(self) -> None:
        ring = {f"src/os/{name}.h": "" for name in "abc"} | {
            "src/os/a.c": '#include "os/a.h"\n#include "os/b.h"',
            "src/os/b.h": '#include "c.h"',
        }
        self.assert_sound(ring)
        self.assert_fault(ring | {"src/os/c.c": '#include "os/a.h"'}, "src/os/c.c:1: includes src/os/a.h")

    def test_a_tag_may_be_defined_once(self) -> None:
        for text in "struct file { int fd; };", "typedef struct file\n{ int fd; } file_t;":
            self.assert_fault(
                {"tools/common/table.c": text}, "struct file is defined in src/os/file.h:1 and tools/common/table.c:1"
            )

    def test_a_use_of_a_tag_is_no_definition(self) -> None:
        uses = '/* struct file { */ const char *s = "struct file {"; struct file f = (struct file){0};'
        self.assert_sound({"src/sets/set.c": uses + '\n// #include "common/table.h"'})

    def test_a_folder_within_a_layer_is_held_to_it(self) -> None:
        self.assert_fault({"tools/collect/sampler/a.c": '#include "sets/set.h"'}, "private to the library")


if __name__ == "__main__":
    unittest.main()
