"""Runs a module on several processes: threads of this one, or the ranks of an MPI job."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from hlite.api.executable import Executable, make_settings
from hlite.api.settings import Settings
from hlite.host.collectives.grid import grid_for
from hlite.host.collectives.manual import device_program
from hlite.host.collectives.mpi import transport_for
from hlite.host.collectives.partitioning import check_partitioned
from hlite.host.collectives.threads import Hub, run_together
from hlite.host.collectives.transport import Transport
from hlite.host.handlers import Handler
from hlite.ir import Module
from hlite.support import limits
from hlite.support.core import default_threads
from hlite.support.errors import ArgumentError, LimitError, UnsupportedError


class RankExecutable(Executable):
    """One process's part of a program. All must call theirs together; if one fails, all do."""

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        assert self._settings.transport is not None
        with self._settings.transport.call(self._settings.timeout):
            return super().__call__(*arguments, **keywords)

    def __reduce__(self) -> tuple:
        raise UnsupportedError(
            "an executable with a communicator cannot be pickled", fix="pickle its module"
        )


def run_replicas(
    module: Module,
    arguments: Sequence[Sequence[Any]],
    *,
    device: str = "cpu",
    threads: int | None = None,
    timeout: float | None = None,
    custom_calls: Mapping[str, Handler] | None = None,
) -> list[Any]:
    """Runs each replica or partition of `module` on a thread, and returns each one's result.

    Args:
        arguments: A list of arguments for each process, by `replica * partitions + partition`.
        threads: The most that each uses. By default they share the processors evenly.
    """
    if not (_is_list(arguments) and arguments and all(map(_is_list, arguments))):
        raise ArgumentError(
            "run_replicas takes a list of arguments for each replica",
            fix="call it like run_replicas(module, [[x0, w], [x1, w]])",
        )
    if (count := len(arguments)) > limits.MAX_REPLICA_THREADS:
        raise LimitError(
            f"{count} replicas are past the limit of {limits.MAX_REPLICA_THREADS} in one process"
        )
    if threads is None:
        threads = max(1, default_threads() // count)
    settings = make_settings(module, True, device, threads, timeout, (), custom_calls)
    hub = Hub(count)
    executables = [_compile_rank(module, settings, transport) for transport in hub.transports]
    return run_together([partial(run, *own) for run, own in zip(executables, arguments)], hub)


def compile_on_communicator(
    module: Module,
    communicator: Any,
    threads: int | None,
    settings_with: Callable[[int], Settings],
) -> Executable:
    """Unless `threads` or OMP_NUM_THREADS says otherwise, ranks share their processors evenly."""
    transport = transport_for(communicator)
    if threads is None:
        sharers = 1 if "OMP_NUM_THREADS" in os.environ else transport.neighbours
        threads = max(1, default_threads() // sharers)
    with transport.call():
        return _compile_rank(module, settings_with(threads), transport)


def _compile_rank(module: Module, settings: Settings, transport: Transport) -> Executable:
    if settings.device != "cpu":
        raise UnsupportedError("replicas run only on the CPU", fix='use device="cpu"')
    module = device_program(module) or module
    check_partitioned(module, transport.size)
    grid_for(module, transport.size)
    return RankExecutable(module, settings._replace(transport=transport))


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple)
