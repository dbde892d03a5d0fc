"""Writes made-up profiles, as pprof files."""

import gzip
from pathlib import Path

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


def profile_write(path, samples, events=("time", "misses"), unit="count", comments=()):
    """Each sample is a path of "function" or "function@line", its value of each event, and its labels."""
    strings, places = {"": 0}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    parts = [field(1, field(1, text(name)) + field(2, text(unit))) for name in events]
    parts += [field(14, text(events[0])), *(field(13, text(comment)) for comment in comments)]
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
