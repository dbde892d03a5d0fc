"""Writes a profile for each of many ranks, which spend 20 seconds on 200 call paths.

ranks.py FOLDER RANKS
"""

import gzip
import random
import sys
from pathlib import Path

from made_up import on, profile_write  # type: ignore

folder, ranks = Path(sys.argv[1]), int(sys.argv[2])
folder.mkdir()
chance = random.Random(1)
paths = [
    ["main", "step", f"phase{i % 8}", f"solve{i % 40}@{i}", f"kernel{i}" if i % 10 else "MPI_Wait"]
    for i in range(200)
]
models = []
for _ in range(16):
    samples = [
        (path, (chance.randrange(10**7, 10**8),) * 2, {**on(0, second), "rank": "RRRRRR", "pid": "1RRRRRR"})
        for second in range(20)
        for path in chance.sample(paths, 25)
    ]
    profile_write(folder / "0.pb.gz", samples, ("task-clock", "wall"), "nanoseconds")
    models.append(gzip.decompress((folder / "0.pb.gz").read_bytes()))
for rank in range(ranks):
    (folder / f"{rank}.pb.gz").write_bytes(gzip.compress(chance.choice(models).replace(b"RRRRRR", b"%06d" % rank), 1))
