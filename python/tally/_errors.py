"""The package's exception and its warning."""

from __future__ import annotations

import os

PAPI_EINVAL = -1


class Error(Exception):
    """A failure, whose text gives its cause and its remedy.

    `kind` is a word to act on, such as "unknown-event", "no-pmu" or "permission". `cause` says why, `remedy` says
    what to do or is empty, and `code` is the PAPI_E* result.
    """

    __module__ = "tally"

    # Pickle calls this with the sentence alone, and then restores the attributes.
    def __init__(self, sentence: str, kind: str = "system", cause: str = "", remedy: str = "", code: int = PAPI_EINVAL):
        super().__init__(sentence)
        self.kind = kind
        self.cause = cause or sentence
        self.remedy = remedy
        self.code = code


class Note(UserWarning):
    """Something that is missing from a result, or doubtful in it."""

    __module__ = "tally"


def failure(kind: str, cause: str, remedy: str) -> Error:
    """An error that the package finds itself, in the form of the library's."""
    return Error(f"{cause}; {remedy}", kind, cause, remedy)


def import_failure(error: ImportError) -> ImportError:
    """Explains why the extension module did not load."""
    package = os.path.dirname(os.path.realpath(__file__))
    if isinstance(error, ModuleNotFoundError):
        return ImportError(f"{package} is only the package's source; build it with `pip install CHECKOUT`")
    with open("/proc/self/maps", errors="replace") as maps:
        files = {line.split(maxsplit=5)[-1].strip() for line in maps}
    others = sorted(file for file in files if "/libpapi." in file and not file.startswith(package + "/"))
    if not others:
        return ImportError(f"tally cannot use its library: {error}")
    return ImportError(
        f"this process has loaded another PAPI, {others[0]}, which would take Tally's calls; import tally before "
        "the module that loads it, or take it out of LD_PRELOAD"
    )
