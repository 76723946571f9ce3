"""Runs the application on Granian: in this process, or in several that share the port."""

import asyncio
import ctypes
import gc
import multiprocessing
import platform
import resource
import signal
import sys
from collections.abc import Buffer, Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass

import uvloop
from granian.constants import HTTPModes, Interfaces, SSLProtocols
from granian.log import LogLevels
from granian.server.embed.asyncio import Server
from starlette.routing import BaseRoute

from rowkeep.client.local import open_engine
from rowkeep.engine.engine import Engine
from rowkeep.model.errors import RowkeepError, Unavailable
from rowkeep.server.app import OPEN_REQUESTS, App
from rowkeep.server.delivery import deliver_forever
from rowkeep.server.handover import Handover
from rowkeep.server.listening import Listener
from rowkeep.server.logs import LogLevel, configure_logs, log
from rowkeep.server.metrics import NUMBERS_PER_WORKER, Metrics

_DRAIN_SECONDS = 10
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_M_ARENA_MAX = -8  # from glibc's malloc.h


@dataclass(frozen=True)
class Settings:
    target: str
    listener: Listener
    log_level: LogLevel
    more_routes: Callable[[Engine], Sequence[BaseRoute]]  # from the layers above


def run(engine: Engine, settings: Settings, workers: int, on_ready: Callable[[], None]) -> None:
    """Serves until a signal. This process is the first worker, and the others stop with it."""
    context = multiprocessing.get_context("spawn")
    counts = context.RawArray("d", workers * NUMBERS_PER_WORKER) if workers > 1 else None
    others = [context.Process(target=_work, args=(settings, counts, n)) for n in range(1, workers)]

    def stop_others() -> None:
        for worker in others:
            worker.terminate()

    try:
        for worker in others:
            worker.start()
        sentinels = [worker.sentinel for worker in others]
        _run_loop(_serve(engine, settings, Metrics(counts), sentinels, on_ready, stop_others))
    finally:
        stop_others()
        for worker in others:
            worker.join()
    if any(worker.exitcode not in (0, -signal.SIGTERM) for worker in others):
        raise Unavailable("a worker process died, so the server has stopped")


def _work(settings: Settings, counts: Buffer, number: int) -> None:
    configure_logs(settings.log_level)
    parent = multiprocessing.parent_process()
    assert parent
    with open_engine(settings.target) as engine:
        _run_loop(_serve(engine, settings, Metrics(counts, number), [parent.sentinel]))


def _run_loop(main: Coroutine[None, None, None]) -> None:
    # The usual limit of 1,024 open files is too few for a server's connections.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536) if most > 0 else 65_536, most))
    # A request takes the interpreter several times, and each time waits this long behind a scan's thread.
    sys.setswitchinterval(0.001)
    if platform.libc_ver()[0] == "glibc":
        # With a heap for each thread, what one frees is of no use to the others, and memory creeps up.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    try:
        uvloop.run(main)
    except* RowkeepError as errors:
        raise errors.exceptions[0] from None


async def _serve(
    engine: Engine,
    settings: Settings,
    metrics: Metrics,
    sentinels: Sequence[int],
    on_ready: Callable[[], None] = lambda: None,
    on_stop: Callable[[], None] = lambda: None,
) -> None:
    """One worker. It stops on a signal, or when a process behind one of `sentinels` ends."""
    loop = asyncio.get_running_loop()
    app = App(engine, metrics, settings.more_routes(engine))
    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, app.traffic.stop)
    for sentinel in sentinels:
        loop.add_reader(sentinel, app.traffic.stop)
    Handover(app).install()
    server = _granian(app, settings.listener)
    engine.watcher.serve()
    gc.freeze()  # what is loaded by now lives for ever, so collections need not look at it
    async with asyncio.TaskGroup() as group:
        serving = group.create_task(server.serve())
        serving.add_done_callback(lambda _: app.traffic.stop())
        delivering = group.create_task(deliver_forever(engine))
        await settings.listener.accepting()
        log.info("serving", extra={"fields": {"url": settings.listener.url}})
        on_ready()
        await app.traffic.stopping
        for sentinel in sentinels:
            loop.remove_reader(sentinel)
        on_stop()
        server.stop()  # type: ignore[no-untyped-call]
        delivering.cancel()
        await asyncio.wait([serving], timeout=_DRAIN_SECONDS)  # it ends with the last request
        serving.cancel()
    log.info("stopped")


def _granian(app: App, listener: Listener) -> Server:
    return Server(
        app,
        address=listener.address,
        port=listener.port,
        interface=Interfaces.RSGI,
        http=HTTPModes.http1,
        websockets=False,
        backlog=4096,
        backpressure=2 * OPEN_REQUESTS,  # so that the application, which can explain itself, refuses first
        log_level=LogLevels.error,
        log_dictconfig={"loggers": {"_granian": {"propagate": True}}},
        ssl_cert=listener.certificate,
        ssl_key=listener.key,
        ssl_protocol_min=SSLProtocols.tls12,
    )
