"""Opens a page in Chromium or Firefox, with no window."""

import json
import os
import signal
import subprocess
import threading
from pathlib import Path


def browser_command(program, scheme):
    """Neither may use the network."""
    os.makedirs(scheme, exist_ok=True)
    if program == "chromium":
        return [
            program,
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
    return [program, "--headless", "--offline", "--no-remote", "--profile", scheme, "--window-size=1200,800"]


def verdict_of(program, scheme, page):
    """The first line with "verdict: " that the page logs. The browser keeps its files in the working folder."""
    command = [*browser_command(program, scheme), f"file://{os.getcwd()}/{page}"]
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
