#!/usr/bin/env python3
"""Opens the pages of made-up profiles and regions in a browser, where pages.js uses them as a user would.

pages.py TALLY chromium|firefox-esr
"""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

TALLY = os.path.abspath(sys.argv[1])
BROWSER = sys.argv[2] if shutil.which(sys.argv[2]) else sys.argv[2].replace("-esr", "")
HERE = Path(__file__).resolve().parent
HOSTILE = "</script><img src=x onerror=\"document.title='run'\">&amp;"
LONG = "ns::" + "Template<" * 30 + "int>::"
SECOND = 10**9


def field(number, value):
    """One field of a protocol buffer."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return (
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
    )


def profile_write(path, samples):
    """Each sample is a path of "function" or "function@line", its time and misses, and its labels."""
    strings, places = {"": 0}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    parts = [field(1, field(1, text(name)) + field(2, text("count"))) for name in ("time", "misses")] + [
        field(14, text("time"))
    ]
    for frames, values, labels in samples:
        parts.append(
            field(
                2,
                b"".join(
                    [field(1, places.setdefault(frame, len(places) + 1)) for frame in reversed(frames)]
                    + [field(2, value) for value in values]
                    + [field(3, field(1, text(key)) + field(2, text(str(value)))) for key, value in labels.items()]
                ),
            )
        )
    for frame, number in places.items():
        name, _, line = frame.partition("@")
        parts += [
            field(5, field(1, number) + field(2, text(name)) + field(4, text("src/a.c"))),
            field(4, field(1, number) + field(4, field(1, number) + field(2, int(line or 0)))),
        ]
    Path(path).write_bytes(gzip.compress(b"".join(parts + [field(6, string.encode()) for string in strings])))


def on(rank, second=0, thread=1, **more):
    return {
        "rank": rank,
        "pid": 100 + rank,
        "thread": thread,
        "host": "near",
        "command": "made",
        "start_ns": (1 + second) * SECOND,
        "end_ns": (2 + second) * SECOND,
        **more,
    }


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


def browser_command(scheme):
    """Neither may use the network."""
    os.mkdir(scheme)
    if BROWSER == "chromium":
        return [
            BROWSER,
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            f"--user-data-dir={scheme}",
            "--window-size=1200,800",
            "--enable-logging=stderr",
            "--remote-debugging-pipe",
            f"--blink-settings=preferredColorScheme={int(scheme == 'light')}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
    settings = {
        "devtools.console.stdout.content": True,
        "network.dns.disabled": True,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "layout.css.prefers-color-scheme.content-override": int(scheme == "light"),
    }
    Path(f"{scheme}/user.js").write_text(
        "".join(f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in settings.items())
    )
    return [BROWSER, "--headless", "--offline", "--no-remote", "--profile", scheme, "--window-size=1200,800"]


def verdict_of(scheme):
    """Each page goes on to the next, and the last one or the first to fail gives the verdict."""
    command = [*browser_command(scheme), f"file://{os.getcwd()}/usual.html"]
    # Chromium stays open while it has descriptors 3 and 4 to take orders on.
    with subprocess.Popen(
        ["sh", "-c", 'exec "$@" 3<&0 4>/dev/null', "sh", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "HOME": os.getcwd()},
        start_new_session=True,
    ) as browser:
        timer = threading.Timer(200, os.killpg, (browser.pid, signal.SIGKILL))
        timer.start()
        verdict = next((line for line in browser.stdout if "verdict: " in line), "verdict: none came")
        timer.cancel()
        os.killpg(browser.pid, signal.SIGKILL)
    return verdict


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
        verdict = verdict_of(scheme)
        print(verdict)
        sys.exit(f"verdict: passed in {scheme}" not in verdict)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


main()
