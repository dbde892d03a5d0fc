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
_verdicts: dict[tuple[int, int], tuple[bool | None, CodeType]] = {}

if sys.version_info >= (3, 11):

    def _block(code: CodeType, offset: int) -> list[dis.Instruction]:
        """The `with` block that starts at `offset` or holds it: all that would pass an exception to its handler."""
        bytecode = dis.Bytecode(code)
        instructions = list(bytecode)
        handlers = {
            covered: entry.target
            for entry in bytecode.exception_entries  # type: ignore[attr-defined]
            for covered in range(entry.start, entry.end)
        }
        exits = {it.offset for it, then in zip(instructions, instructions[1:]) if then.opname == "WITH_EXCEPT_START"}

        def exits_around(at: int) -> list[int]:
            handler = handlers.get(at)
            return [] if handler is None else [handler] * (handler in exits) + exits_around(handler)

        around = exits_around(next(it.offset for it in instructions if it.offset > offset))
        return [it for it in instructions if around and around[0] in exits_around(it.offset)]

else:

    def _block(code: CodeType, offset: int) -> list[dis.Instruction]:
        """The `with` block that starts at `offset` or holds it: all between its set-up and its handler."""
        instructions = list(dis.get_instructions(code))
        at = next(it.offset for it in instructions if it.offset >= offset and it.opname != "EXTENDED_ARG")
        setups = [it for it in instructions if it.opname in ("SETUP_WITH", "SETUP_ASYNC_WITH")]
        around = [it for it in setups if it.offset <= at < it.argval]
        return [it for it in instructions if around and around[-1].offset < it.offset < around[-1].argval]


def _block_suspends(frame: FrameType) -> bool | None:
    """None if the frame is in no `with` statement."""
    code = frame.f_code
    key = (id(code), frame.f_lasti)
    verdict = _verdicts.get(key)
    if verdict is None:
        if len(_verdicts) >= _VERDICTS_MAX:
            _verdicts.clear()
        block = _block(code, frame.f_lasti)
        suspends = any(it.opname in ("YIELD_VALUE", "YIELD_FROM") for it in block) if block else None
        verdict = _verdicts[key] = (suspends, code)
    return verdict[0]


def refuse_suspension(frame: FrameType) -> bool:
    """Raises Error if the block that `frame` is entering may yield or await.

    Returns whether that place in the code is safe whoever calls it.
    """
    current: FrameType | None = frame
    while current:
        code, caller = current.f_code, current.f_back
        # These enter on behalf of their caller's block.
        may_delegate = code.co_name in ("__enter__", "enter_context")
        suspends = _block_suspends(current) if may_delegate or code.co_flags & _CAN_SUSPEND else False
        # A @contextmanager yields to its user's block, which is the one to be measured.
        if suspends and not (caller and caller.f_code is _CONTEXT_MANAGER_ENTRY):
            raise failure(
                "wrong-state",
                f"the `with` block in {code.co_name}() yields or awaits, so it would also count whatever this "
                "thread runs while it waits",
                "decorate the function with @tally.region(NAME), which leaves that out, or move the yield or await "
                "out of the block; to count it all, call start() and stop() in place of `with`",
            )
        if not (suspends or (suspends is None and may_delegate)):
            break
        current = caller
    return current is frame
