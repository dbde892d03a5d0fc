"""Count CPU events, mark regions, and read what Tally has measured.

    with tally.count("page-faults", "task-clock") as counts:
        work()
    print(counts["page-faults"])

    with tally.region("solve"):  # also a decorator
        solve()

    pandas.DataFrame(tally.load("papi_hl_output"))
"""

from ._errors import Error, Note
from ._errors import import_failure as _import_failure

try:
    from ._native import region
    from ._native import version as __version__
except ImportError as error:
    raise _import_failure(error) from error

from ._count import count
from ._events import Event, events
from ._load import Row, load
from ._workers import join_parents_run as _join_parents_run

__all__ = ["Error", "Event", "Note", "Row", "__version__", "count", "events", "load", "region"]

_join_parents_run()
