"""The transport between threads of one process. A receiver copies straight from the sender."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hlite.host.collectives.transport import Message, PeerError, Transport
from hlite.support.errors import Error, LimitError

_LONGEST_PAUSE_SECONDS = 0.05


class Hub:
    """What the threads share. `transports` has one for each."""

    def __init__(self, size: int) -> None:
        self.lock = threading.Lock()
        self.idle: set[int] = set()  # Those that wait, and have had no news since they looked.
        self.is_stuck = False
        self.transports = [_ThreadTransport(self, rank, size) for rank in range(size)]

    def stop(self) -> None:
        """Makes every thread fail when it next waits for another."""
        self.is_stuck = True

    def restart(self) -> None:
        """For another call, when all threads have left the last."""
        self.is_stuck = False
        self.idle.clear()


class _ThreadTransport(Transport):
    def __init__(self, hub: Hub, rank: int, size: int) -> None:
        super().__init__(rank, size)
        self._hub = hub
        self._inbox: defaultdict[int, deque[Message]] = defaultdict(deque)
        self._news = threading.Event()
        self._unread = 0

    def send(self, target: int, tag: int, array: np.ndarray) -> None:
        def read(into: np.ndarray) -> None:
            is_alike = (into.shape, into.dtype) == (array.shape, array.dtype)
            into[...] = array if is_alike else array.ravel().view(into.dtype).reshape(into.shape)
            with self._hub.lock:
                self._unread -= 1
                self._wake()

        receiver = self._hub.transports[target]
        with self._hub.lock:
            self._unread += 1
            receiver._inbox[self.rank].append(Message(tag, array.nbytes, read))
            receiver._wake()

    def is_all_sent(self) -> bool:
        return not self._unread

    def poll(self, source: int) -> Message | None:
        with self._hub.lock:
            inbox = self._inbox[source]
            return inbox.popleft() if inbox else None

    def pause(self, seconds_waited: float) -> bool:
        hub = self._hub
        with hub.lock:
            if not self._news.is_set():
                hub.idle.add(self.rank)
                hub.is_stuck |= len(hub.idle) == self.size
        self._news.wait(_LONGEST_PAUSE_SECONDS)
        with hub.lock:
            self._news.clear()
        return not hub.is_stuck

    def _wake(self) -> None:
        self._hub.idle.discard(self.rank)
        self._news.set()


def run_together(tasks: Sequence[Callable[[], Any]], hub: Hub, outlast: bool = False) -> list[Any]:
    """Runs each on a thread. Raises the error of the first that failed for a reason of its own.

    Ctrl-C stops the hub. With `outlast`, it is raised only when the tasks have noticed that.
    """
    results: list[Any] = [None] * len(tasks)
    errors: dict[int, BaseException] = {}
    decided, all_started = threading.Event(), False

    def run(rank: int) -> None:
        decided.wait()  # A task that began would wait for ever on one that never does.
        if not all_started:
            return
        try:
            results[rank] = tasks[rank]()
        except BaseException as error:
            errors[rank] = error

    # Daemons, so that Ctrl-C ends the process even while a replica computes.
    workers = [threading.Thread(target=run, args=[rank], daemon=True) for rank in range(len(tasks))]
    try:
        for worker in workers:
            worker.start()
        all_started = True
    except (RuntimeError, MemoryError):
        raise LimitError(
            f"the system cannot start a thread for each of {len(tasks)} replicas",
            fix="run fewer, or raise the limits on threads and memory (ulimit -u, -v and -s)",
        ) from None
    finally:
        decided.set()
    try:
        for worker in workers:
            worker.join()
    except BaseException:
        hub.stop()
        for worker in workers if outlast else ():
            worker.join()
        raise
    if not errors:
        return results
    rank = min(errors, key=lambda rank: (isinstance(errors[rank], PeerError), rank))
    if isinstance(error := errors[rank], Error):
        error.place = ", ".join(filter(None, [f"rank {rank}", error.place]))
    raise error
