"""A region as a decorator.

Calling a generator or an async function runs none of its body. So the region goes around each step of the body,
from a resumption to the next suspension, and leaves out what the thread does in between.
"""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._native import region

Function = Callable[..., Any]


@types.coroutine
def _steps(part: region, body: Any) -> Generator[Any, Any, Any]:
    """Does what `yield from body` or `await body` does, with each step in the region."""
    resume, argument = body.send, None
    while True:
        try:
            with part:
                yielded = resume(argument)
        except StopIteration as end:
            return end.value
        try:
            resume, argument = body.send, (yield yielded)
        except GeneratorExit:
            with part:
                body.close()
            raise
        except BaseException as error:
            resume, argument = body.throw, error


def _first_step(body: AsyncGenerator[Any, Any]) -> Any:
    """Hides `body` from the event loop, which would otherwise close both it and its wrapper at once."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return body.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def decorate(part: region, function: Function) -> Function:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(part, function.__func__))
    if not callable(function) or inspect.isclass(function):
        raise TypeError(f"{part!r} can decorate a function or a method, but not {function!r}")

    def plain(*arguments: Any, **keywords: Any) -> Any:
        with part:
            return function(*arguments, **keywords)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        return (yield from _steps(part, function(*arguments, **keywords)))

    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        return await _steps(part, function(*arguments, **keywords))

    async def async_generator(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        body = function(*arguments, **keywords)
        step = _first_step(body)
        while True:
            try:
                yielded = await _steps(part, step)
            except StopAsyncIteration:
                return
            try:
                step = body.asend((yield yielded))
            except GeneratorExit:
                await _steps(part, body.aclose())
                raise
            except BaseException as error:
                step = body.athrow(error)

    wrapper: Function = plain
    if inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return functools.wraps(function)(wrapper)
