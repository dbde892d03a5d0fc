"""Keeps the workers of `multiprocessing` in one run."""

import os
import sys


def join_parents_run() -> None:
    """Otherwise a spawned worker would take an earlier pool's regions for another run's, and move them aside."""
    process = sys.modules.get("multiprocessing.process")
    # A worker has no parent_process() yet while it imports the main module.
    if process and (process.parent_process() or getattr(process.current_process(), "_inheriting", False)):
        with open("/proc/self/cmdline", "rb") as command:
            has_server = b"from multiprocessing.forkserver import" in command.read()
        os.environ.setdefault("TALLY_RUN", "grandparent" if has_server else "parent")
