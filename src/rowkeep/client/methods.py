"""Turns an operation into a method: typed from its constructor, and awaitable on an async handle."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, overload

from rowkeep.client.transport import Transport
from rowkeep.model.errors import Invalid
from rowkeep.model.operations import Operation, parse

type Pending[R] = Coroutine[Any, Any, R]


class Handle:
    def __init__(self, transport: Transport, **fixed: str) -> None:
        self.transport = transport
        self._fixed = fixed  # the arguments that the handle stands for


class SyncHandle(Handle):
    def _call(self, method: Method[..., Any], positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        result = self.transport.execute(method.build(self._fixed, positional, named))
        return result if method.unwrap is None else method.unwrap(result)


class AsyncHandle(Handle):
    async def _call(
        self, method: Method[..., Any], positional: tuple[Any, ...], named: dict[str, Any]
    ) -> Any:
        result = await self.transport.execute_async(method.build(self._fixed, positional, named))
        return result if method.unwrap is None else method.unwrap(result)


class Method[**P, R]:
    """A descriptor to the type checker. At run time it leaves a quicker plain function in its place."""

    def __init__(self, kind: Any, fixed: int, unwrap: Callable[[Any], R] | None) -> None:
        self.kind = kind
        self.unwrap = unwrap
        self._positional: tuple[str, ...] = kind.__match_args__[fixed:]

    def build(
        self, fixed: dict[str, str], positional: tuple[Any, ...], named: dict[str, Any]
    ) -> Operation[Any]:
        arguments = dict(zip(self._positional, positional, strict=False), **fixed)
        arguments.update(named)
        if len(arguments) != len(fixed) + len(positional) + len(named):
            raise Invalid(f"{self.kind.op} got too many arguments, or one of them twice")
        operation: Operation[Any] = parse(self.kind, arguments)
        return operation

    def __set_name__(self, owner: type, name: str) -> None:
        def call(handle: SyncHandle, /, *positional: Any, **named: Any) -> Any:
            return handle._call(self, positional, named)

        call.__name__ = call.__qualname__ = name
        call.__doc__ = self.kind.__doc__
        setattr(owner, name, call)

    if TYPE_CHECKING:

        @overload
        def __get__(self, handle: SyncHandle, owner: type) -> Callable[P, R]: ...
        @overload
        def __get__(self, handle: AsyncHandle, owner: type) -> Callable[P, Pending[R]]: ...
        def __get__(self, handle: Handle, owner: type) -> Any: ...


def database_method[**P, R](kind: Callable[P, Operation[R]]) -> Method[P, R]:
    return Method(kind, 0, None)


def database_listing[**P, R, T](kind: Callable[P, Operation[R]], unwrap: Callable[[R], T]) -> Method[P, T]:
    return Method(kind, 0, unwrap)


def store_method[**P, R](kind: Callable[Concatenate[str, P], Operation[R]]) -> Method[P, R]:
    return Method(kind, 1, None)


def store_lookup[**P, R, T](
    kind: Callable[Concatenate[str, P], Operation[R]], unwrap: Callable[[R], T]
) -> Method[P, T]:
    return Method(kind, 1, unwrap)
