"""Turns an operation into a method: typed from its constructor, and awaitable on an async handle."""

from collections.abc import Callable, Coroutine
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Concatenate, overload

from rowkeep.client.transport import Transport
from rowkeep.model.errors import Invalid
from rowkeep.model.operations import Operation, parse
from rowkeep.model.operations.base import Key
from rowkeep.model.operations.keyed import Get
from rowkeep.model.rows import Row

type Pending[R] = Coroutine[Any, Any, R]

# Operations check these whatever their type, so a call that gives no others can do without `parse`.
_SELF_CHECKED = ("key", "data")


class Handle:
    def __init__(self, transport: Transport, store: str = "") -> None:
        self.transport = transport
        self._store = store

    @cached_property
    def _reader(self) -> Callable[[Key], Row | None] | None:
        return self.transport.reader(self._store)


class SyncHandle(Handle):
    def __init_subclass__(cls) -> None:
        _install(cls, Method.sync_function)


class AsyncHandle(Handle):
    def __init_subclass__(cls) -> None:
        _install(cls, Method.async_function)


def _install(handle: type, make: Callable[[Method[..., Any]], Any]) -> None:
    """Puts a plain function in the place of each inherited `Method`."""
    for name in dir(handle):
        if isinstance(method := getattr(handle, name), Method):
            function = make(method)
            function.__name__, function.__qualname__ = name, f"{handle.__name__}.{name}"
            function.__doc__ = method.kind.__doc__
            setattr(handle, name, function)


class Method[**P, R]:
    """Declares a method once for both kinds of handle. To the type checker it is a descriptor."""

    def __init__(self, kind: Any, *, on_store: bool, unwrap: Callable[[Any], R] | None = None) -> None:
        self.kind = kind
        self._unwrap = unwrap
        self._positional: tuple[str, ...] = kind.__match_args__[on_store:]
        self._plain = -1
        if on_store:
            leading = len(list(takewhile(_SELF_CHECKED.__contains__, self._positional)))
            required = len(kind.__struct_fields__) - len(kind.__struct_defaults__) - 1
            self._plain = leading if leading >= required else -1

    def build(self, store: str, positional: tuple[Any, ...], named: dict[str, Any]) -> Operation[Any]:
        arguments = dict(zip(self._positional, positional, strict=False), **named)
        if store:
            arguments["store"] = store
        if len(arguments) != bool(store) + len(positional) + len(named):
            raise Invalid(f"{self.kind.op} got too many arguments, or one of them twice")
        operation: Operation[Any] = parse(self.kind, arguments)
        return operation

    def sync_function(self) -> Callable[..., Any]:
        kind, plain, build, unwrap = self.kind, self._plain, self.build, self._unwrap

        def call(handle: Handle, /, *positional: Any, **named: Any) -> Any:
            if named or len(positional) != plain:
                result = handle.transport.execute(build(handle._store, positional, named))
            else:
                result = handle.transport.execute(kind(handle._store, *positional))
            return unwrap(result) if unwrap else result

        def get(handle: Handle, /, *positional: Any, **named: Any) -> Any:
            if not named and len(positional) == 1 and (read := handle._reader):
                return read(positional[0])
            return call(handle, *positional, **named)

        return get if kind is Get else call

    def async_function(self) -> Callable[..., Pending[Any]]:
        async def call(handle: Handle, /, *positional: Any, **named: Any) -> Any:
            result = await handle.transport.execute_async(self.build(handle._store, positional, named))
            return self._unwrap(result) if self._unwrap else result

        return call

    if TYPE_CHECKING:

        @overload
        def __get__(self, handle: SyncHandle, owner: type) -> Callable[P, R]: ...
        @overload
        def __get__(self, handle: AsyncHandle, owner: type) -> Callable[P, Pending[R]]: ...
        def __get__(self, handle: Handle, owner: type) -> Any: ...


def database_method[**P, R](kind: Callable[P, Operation[R]]) -> Method[P, R]:
    return Method(kind, on_store=False)


def database_listing[**P, R, T](kind: Callable[P, Operation[R]], unwrap: Callable[[R], T]) -> Method[P, T]:
    return Method(kind, on_store=False, unwrap=unwrap)


def store_method[**P, R](kind: Callable[Concatenate[str, P], Operation[R]]) -> Method[P, R]:
    return Method(kind, on_store=True)


def store_lookup[**P, R, T](
    kind: Callable[Concatenate[str, P], Operation[R]], unwrap: Callable[[R], T]
) -> Method[P, T]:
    return Method(kind, on_store=True, unwrap=unwrap)
