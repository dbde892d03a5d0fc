"""Runs the `tally` command that is inside the package."""

from __future__ import annotations

import os
from typing import Any

from . import _native
from ._errors import Error

PATH = os.path.join(os.path.dirname(os.path.abspath(_native.__file__)), "bin", "tally")


def ask(subcommand: str, *arguments: str) -> Any:
    """The subcommand's JSON. It may fail and still give some, as for damaged files; its notes then say so."""
    # These take longer to import than the whole package, and a program that only measures needs neither.
    import json
    import subprocess

    result = subprocess.run([PATH, subcommand, "--json", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    try:
        return json.loads(result.stdout)
    except ValueError:
        pass
    lines = result.stderr.decode(errors="replace").splitlines()
    prefix = f"tally {subcommand}: "
    own = [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]
    if own and result.returncode > 0:
        raise Error("\n".join(own), "bad-input")
    raise Error("\n".join([f"{PATH} ended with status {result.returncode}", *lines]), "system")
