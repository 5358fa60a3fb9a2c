"""Runs a program for a mesh of devices in one process.

All of it runs once, on whole arrays, but for the body of each manual computation. A small one is
written out for each device. Any other is a host step, which runs a replica for each.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from hlite.api.pipeline import load_schedule, schedule_module
from hlite.api.settings import Settings
from hlite.host.collectives.grid import grid_for
from hlite.host.collectives.lockstep import in_lockstep
from hlite.host.collectives.manual import body_module
from hlite.host.collectives.threads import Hub, run_together
from hlite.host.collectives.transport import PeerError
from hlite.host.handlers import Handler, OwnHandler
from hlite.ir import Computation, Instruction, Module, Shape, ops, post_order
from hlite.ir.copying import edited_copy
from hlite.ir.sharding import Sharding, is_manual, manual_shardings
from hlite.support import limits
from hlite.support.errors import LimitError, UnsupportedError

_SECONDS_TO_START_A_THREAD = 1e-4


def on_one_mesh(module: Module, settings: Settings) -> tuple[Module, Handler]:
    """The module to compile, and the handler of the manual computations that are left in it."""
    devices = module.partition_count
    outermost = set(_manual_computations(module))

    def write_out(original: Instruction, copy: Instruction) -> None:
        if original not in outermost or _calls_back(copy.op):
            return
        if body := in_lockstep(copy, devices):
            copy.op = ops.Call(body)

    module = edited_copy(module, write_out)
    steps = {x.op: _ManualStep(x.op, devices, settings) for x in _manual_computations(module)}
    return module, OwnHandler(lambda instruction: steps[instruction.op])


def _calls_back(op: ops.Op) -> bool:
    """Whether it calls Python for values, which JAX takes to be the same on every device."""
    return any(
        isinstance(x.op, ops.CustomCall)
        and x.op.target == "xla_ffi_python_cpu_callback"
        and any(leaf.is_array for leaf in x.shape.leaves())
        for each in post_order(op.computations, lambda each: each.callees)
        for x in each.instructions
    )


def _manual_computations(module: Module) -> list[Any]:
    """Those that are inside no other."""

    def callees(computation: Computation) -> Iterator[Computation]:
        outside = (each.op for each in computation.instructions if not is_manual(each.op))
        return (callee for op in outside for callee in op.computations)

    computations = post_order([module.entry], callees)
    return [x for each in computations for x in each.instructions if is_manual(x.op)]


class _ManualStep:
    """Called with the whole operands and then the whole results, which it fills."""

    def __init__(self, op: ops.CustomCall, devices: int, settings: Settings) -> None:
        if settings.device != "cpu":
            raise UnsupportedError("replicas run only on the CPU", fix='use device="cpu"')
        if devices > limits.MAX_REPLICA_THREADS:
            raise LimitError(
                f"{devices} replicas are past the limit of {limits.MAX_REPLICA_THREADS} threads"
            )
        module = body_module(op, devices)
        grid_for(module, devices)
        settings = settings._replace(
            threads=max(1, settings.threads // devices), donated=frozenset(), weights={}
        )
        schedule = schedule_module(module, settings)
        self._hub, self._one_call = Hub(devices), threading.Lock()
        self._timeout = settings.timeout
        self._replicas = [
            load_schedule(module, schedule, settings._replace(transport=transport))
            for transport in self._hub.transports
        ]
        given, made = manual_shardings(op, devices)
        self._operands = list(map(_Tiles, module.entry.parameter_shapes, given))
        self._results = list(map(_Tiles, module.entry.root.shape.leaves(), made))
        inside = [x.op for each in module.computations for x in each.instructions]
        self._talks = any(isinstance(op, ops.Collective) and op.has_side_effect for op in inside)
        self._may_wait = any(op.has_side_effect for op in inside)
        self._is_brief = True
        self._may_differ = _calls_back(op)

    def __call__(self, *arrays: np.ndarray) -> None:
        count, devices = len(self._operands), range(len(self._replicas))
        tiles = [[x.cut(array, d) for x, array in zip(self._operands, arrays)] for d in devices]
        results = self._run(list(map(tuple, tiles)))
        for index, (each, whole) in enumerate(zip(self._results, arrays[count:])):
            own_tiles = [own[index] for own in results]
            if self._may_differ and not each.are_copies_alike(own_tiles):
                raise UnsupportedError(
                    "a callback gave devices different values for a result that is declared "
                    "replicated, and hlite keeps only one copy of such an array",
                    fix="in out_specs, name every axis along which its results differ",
                )
            each.join(own_tiles, whole)

    def _run(self, arguments: Sequence[tuple[np.ndarray, ...]]) -> list[Any]:
        """Replicas that need no thread get none until they prove slow."""
        done: list[Any] = []
        if self._is_brief and not self._may_wait:
            try:
                return self._run_in_turn(arguments, done)
            except _Slow:
                self._is_brief = False
        tasks = [partial(self._run_one, *each) for each in enumerate(arguments)]
        with self._one_call:
            self._hub.restart()
            return done + run_together(tasks[len(done) :], self._hub, outlast=True)

    def _run_in_turn(self, arguments: Sequence[tuple], done: list[Any]) -> list[Any]:
        def give_up() -> None:
            raise _Slow

        began = time.thread_time()
        for replica, own in zip(self._replicas, arguments):
            if time.thread_time() - began > 10 * _SECONDS_TO_START_A_THREAD * len(arguments):
                give_up()
            done.append(replica.run_polling(own, give_up))
        return done

    def _run_one(self, rank: int, arguments: tuple[np.ndarray, ...]) -> Any:
        run = partial(self._replicas[rank].run_polling, arguments, self._check_stop)
        if not self._talks:
            return run()
        with self._hub.transports[rank].call(self._timeout):
            return run()

    def _check_stop(self) -> None:
        if self._hub.is_stuck:
            raise PeerError("the run was stopped")


class _Slow(Exception):
    pass


class _Tiles:
    """Where each device's tile of one array is."""

    def __init__(self, tile: Shape, sharding: Sharding) -> None:
        self._places = sharding.places(tile.dims)
        self._terms = sharding.numbers(sharding.unreduced).tolist()
        keys = list(zip(self._terms, sharding.tiles().tolist()))
        self._sources = [keys.index(key) for key in sorted(set(keys))]
        self._originals = list(map(keys.index, keys))

    def are_copies_alike(self, tiles: Sequence[np.ndarray]) -> bool:
        return all(x.tobytes() == tiles[at].tobytes() for x, at in zip(tiles, self._originals))

    def cut(self, whole: np.ndarray, device: int) -> np.ndarray:
        tile = whole[self._places[device]]
        return (
            np.zeros(tile.shape, tile.dtype) if self._terms[device] else np.asarray(tile, order="C")
        )

    def join(self, tiles: Sequence[np.ndarray], whole: np.ndarray) -> None:
        for device in self._sources:
            place = self._places[device]
            whole[place] = whole[place] + tiles[device] if self._terms[device] else tiles[device]
