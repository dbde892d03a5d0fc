#!/usr/bin/env python3
"""Opens the pages of made-up profiles and regions in a browser, where pages.js uses them as a user would.

pages.py TALLY chromium|firefox-esr
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from browser import verdict_of
from made_up import on, profile_write

TALLY = os.path.abspath(sys.argv[1])
BROWSER = sys.argv[2] if shutil.which(sys.argv[2]) else sys.argv[2].replace("-esr", "")
HERE = Path(__file__).resolve().parent
HOSTILE = "</script><img src=x onerror=\"document.title='run'\">&amp;"
LONG = "ns::" + "Template<" * 30 + "int>::"


def page_make(name, *words, status=0):
    done = subprocess.run([TALLY, *words, "--html", f"{name}.html"], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    # The page's policy lets in no script from elsewhere, so the test's goes inside it.
    with open(f"{name}.html", "a", encoding="utf-8") as page:
        page.write(f"<script>{(HERE / 'pages.js').read_text()}</script>")


def pages_make():
    usual = [
        (["main", "a", "leaf@7"], (500, 1), on(0)),
        (["main", "b", "leaf@9"], (200, 9), on(2, 1)),
        (["main", "b"], (100, 0), on(2, 1)),
        (["main", *["r"] * 100], (150, 0), on(3, 1, 2, thread_name="worker")),
        (["main", "r"], (50, 0), on(3, 1)),
        ([HOSTILE], (250, 0), on(0)),
    ]
    os.mkdir("p")
    os.mkdir("src")
    Path("src/a.c").write_text("".join(f"line<{i}>\n" for i in range(1, 11)))
    profile_write("p/usual.pb.gz", usual)
    Path("p/cut.pb.gz").write_bytes(b"")
    page_make("usual", "report", "p", status=1)
    page_make("inverted", "report", "--bottom-up", "--lines", "p/usual.pb.gz")

    # The costliest function is spread too thin to draw, and the ranks differ by 0.7%.
    profile_write(
        "thin.pb.gz",
        [(["main", f"caller{i}", "calloc"], (1, 0), on(0)) for i in range(2000)]
        + [
            (["main", "my_calloc"], (1000, 0), on(2)),
            (["main", LONG + "one"], (1000, 0), on(2)),
            (["main", LONG + "two"], (1021, 0), on(3)),
            (["main", "rest"], (1000, 0), on(3)),
        ],
    )
    page_make("thin", "report", "thin.pb.gz")

    profile_write(
        "many.pb.gz",
        [
            (["main", name], (900 if (rank, name) == (3000, "solve") else 100, 0), on(rank))
            for rank in range(4096)
            for name in ("solve", "MPI_Wait")
        ],
    )
    page_make("many", "report", "many.pb.gz")

    profile_write(
        "after.pb.gz", [(["main", "a", "leaf@8"], (250, 1), on(0)), (["main", "fresh"], (400, 0), on(0)), *usual[1:3]]
    )
    page_make("diff", "diff", "p/usual.pb.gz", "after.pb.gz")
    profile_write("empty.pb.gz", [])
    page_make("empty", "report", "empty.pb.gz")

    os.mkdir("o")
    for rank in (0, 2, 3, 5):
        calls = [("solve", -1, 1000 + rank), ("halo", 0, 400)] + [("checkpoint", -1, 100)] * (rank == 2)
        regions = {
            i: {"name": name, "parent_region_id": parent, "real_time_nsec": time}
            for i, (name, parent, time) in enumerate(calls)
        }
        Path(f"o/rank_{rank}.json").write_text(json.dumps({"threads": {"0": {"regions": regions}}}))
    page_make("regions", "report", "o")


def main():
    if not shutil.which(BROWSER):
        print(f"skipped: {sys.argv[2]} is not installed")
        sys.exit(77)
    folder = tempfile.mkdtemp()
    try:
        os.chdir(folder)
        pages_make()
        # Between them, the two browsers see both schemes.
        scheme = "dark" if BROWSER == "chromium" else "light"
        # Each page goes on to the next, and the last one or the first to fail gives the verdict.
        verdict = verdict_of(BROWSER, scheme, "usual.html")
        print(verdict)
        sys.exit(f"verdict: passed in {scheme}" not in verdict)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


main()
