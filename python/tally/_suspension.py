"""Refuses a `with` block that may yield or await.

Counters follow a thread. While such a block is suspended the thread runs other code, which would be counted as
the block's. Python tells a context manager nothing of a suspension, so this looks for one in the bytecode.
"""

from __future__ import annotations

import contextlib
import dis
import sys
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FrameType

from ._errors import failure

_CAN_SUSPEND = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_CONTEXT_MANAGER_ENTRY = contextlib._GeneratorContextManager.__enter__.__code__
_VERDICTS_MAX = 4096

# By the code's id, since hashing code is slow. Each entry holds its code, so that the id is not reused.
_verdicts: dict[tuple[int, int], tuple[bool, CodeType]] = {}

if sys.version_info >= (3, 11):

    def _block(code: CodeType, entry: int) -> list[dis.Instruction]:
        """The instructions from which an exception would reach the handler of the `with` that starts at `entry`."""
        bytecode = dis.Bytecode(code)
        instructions = list(bytecode)
        handlers = {
            offset: covered.target
            for covered in bytecode.exception_entries  # type: ignore[attr-defined]
            for offset in range(covered.start, covered.end)
        }
        own = handlers.get(next(it.offset for it in instructions if it.offset > entry))
        if own is None or [it.opname for it in instructions if it.offset > own][0] != "WITH_EXCEPT_START":
            return []

        def is_inside(offset: int | None) -> bool:
            while offset is not None and offset != own:
                offset = handlers.get(offset)
            return offset == own

        return [it for it in instructions if is_inside(it.offset)]

else:

    def _block(code: CodeType, entry: int) -> list[dis.Instruction]:
        """The instructions between the `with` that starts at `entry` and its handler."""
        instructions = list(dis.get_instructions(code))
        setup = next(it for it in instructions if it.offset >= entry and it.opname != "EXTENDED_ARG")
        return [it for it in instructions if setup.opname == "SETUP_WITH" and entry < it.offset < setup.argval]


def _block_suspends(frame: FrameType) -> bool:
    code = frame.f_code
    key = (id(code), frame.f_lasti)
    verdict = _verdicts.get(key)
    if verdict is None:
        if len(_verdicts) >= _VERDICTS_MAX:
            _verdicts.clear()
        suspends = any(it.opname in ("YIELD_VALUE", "YIELD_FROM") for it in _block(code, frame.f_lasti))
        verdict = _verdicts[key] = (suspends, code)
    return verdict[0]


def refuse_suspension(frame: FrameType | None) -> None:
    """Raises Error if the `with` block that `frame` is entering may yield or await."""
    while frame and frame.f_code.co_flags & _CAN_SUSPEND and _block_suspends(frame):
        caller = frame.f_back
        if not caller or caller.f_code is not _CONTEXT_MANAGER_ENTRY:
            raise failure(
                "wrong-state",
                f"the `with` block in {frame.f_code.co_name}() yields or awaits, so it would also count whatever "
                "this thread runs while it waits",
                "decorate the function with @tally.region(NAME), which leaves that out, or move the yield or await "
                "out of the block; to count it all, call start() and stop() in place of `with`",
            )
        # A @contextmanager yields to its user's block, which is the one to be measured.
        frame = caller.f_back
