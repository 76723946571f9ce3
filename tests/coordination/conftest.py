"""A database whose clock the test moves, webhook receivers, and delivery in this process."""

import asyncio
from contextlib import ExitStack, contextmanager

import pytest
from anyio.from_thread import start_blocking_portal

import rowkeep
from rowkeep.client.local import open_engine
from rowkeep.server.delivery import deliver_forever
from tests.coordination.receiver import Receiver


@pytest.fixture
def timed(target, clock, secret_key):
    with rowkeep.open(target, clock=clock, secret_key=secret_key) as db:
        yield db


@pytest.fixture
def new_receiver():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Receiver())


@pytest.fixture
def receiver(new_receiver):
    return new_receiver().start()


@pytest.fixture
def delivering(target, clock, secret_key):
    """`with delivering():` does a server's share of delivery on the `timed` database."""

    async def start(engine):
        return asyncio.create_task(deliver_forever(engine))

    async def stop(task):
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled(), task.exception()

    @contextmanager
    def run():
        with (
            open_engine(target, clock=clock, secret_key=secret_key) as engine,
            start_blocking_portal() as portal,
        ):
            task = portal.call(start, engine)
            try:
                yield
            finally:
                portal.call(stop, task)

    return run
