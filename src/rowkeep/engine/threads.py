"""A pool of threads that starts on first use, and again in a forked child."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from rowkeep.storage.forks import ForkAware

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor


class Threads(ForkAware):
    def __init__(self, name: str, size: int = 32) -> None:
        self._name, self._size = name, size
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._mutex = threading.Lock()
        self._pool: ThreadPoolExecutor | None = None

    def start[*A, R](self, function: Callable[[*A], R], *arguments: *A) -> Future[R]:
        with self._mutex:
            if self._pool is None:
                from concurrent.futures import ThreadPoolExecutor

                self._pool = ThreadPoolExecutor(self._size, self._name)
            return self._pool.submit(function, *arguments)

    async def run[*A, R](self, function: Callable[[*A], R], *arguments: *A) -> R:
        import asyncio

        return await asyncio.wrap_future(self.start(function, *arguments))

    def close(self) -> None:
        """Waits for the work that has been started."""
        with self._mutex:
            pool, self._pool = self._pool, None
        if pool:
            pool.shutdown()
