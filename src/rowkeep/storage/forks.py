"""Keeps connections, locks and threads from leaking into a forked child."""

import os
from weakref import WeakSet


class ForkAware:
    """Override the hooks that matter, and call `watch_forks` once the object is ready for them."""

    def watch_forks(self) -> None:
        _watched.add(self)

    def before_fork(self) -> None:
        """Runs in the parent."""

    def after_fork_in_parent(self) -> None:
        """Undoes `before_fork`."""

    def after_fork_in_child(self) -> None:
        """Runs in the child, where every other thread is gone and its locks stay held."""


_watched: WeakSet[ForkAware] = WeakSet()
_forking: list[ForkAware] = []


def _before() -> None:
    for each in list(_watched):
        each.before_fork()
        _forking.append(each)


def _after_in_parent() -> None:
    while _forking:
        _forking.pop().after_fork_in_parent()


def _after_in_child() -> None:
    _forking.clear()
    for each in list(_watched):
        each.after_fork_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after_in_parent, after_in_child=_after_in_child)
