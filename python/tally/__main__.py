"""The `tally` command, and `python -m tally`: both become the program that is inside the package."""

import os
import signal
import sys

from ._command import PATH


def main() -> None:
    # Python ignores these signals and may set LC_CTYPE. A measured program would inherit both changes.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:
        variables = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    os.execve(PATH, ["tally", *sys.argv[1:]], {name: value for name, _, value in variables if name})


if __name__ == "__main__":
    main()
