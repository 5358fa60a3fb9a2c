"""`hlite.open`, which maps a .hlite file."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from hlite.api.any_shape import AnyShapeExecutable
from hlite.api.executable import Executable, make_settings
from hlite.api.settings import Program, Settings
from hlite.host.handlers import Handler
from hlite.ir import Shape
from hlite.ir.open_module import OpenModule
from hlite.plan.saved.cache import read_plan
from hlite.plan.saved.container import MappedFile
from hlite.plan.saved.manifest import Contents, read_manifest
from hlite.support.core import core
from hlite.support.errors import ArgumentError, Error, within_memory


@within_memory()
def open(
    path: str | os.PathLike[str],
    *,
    device: str = "cpu",
    threads: int | None = None,
    timeout: float | None = None,
    donate: Iterable[int | str] | None = None,
    custom_calls: Mapping[str, Handler] | None = None,
    tf32: bool = False,
    communicator: Any = None,
    structured: bool | None = None,
) -> Executable:
    """The executable that `save` or `hlite pack` wrote. Its weights are mapped, and not read.

    The options are those of `compile`, but `donate` and `structured` are by default as they were
    saved. A shape that the file has no current plan for is compiled at its first call.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        raise ArgumentError(f"open takes a path, but got {type(path).__name__}")
    file = MappedFile.at(os.fsdecode(path))
    contents = read_manifest(file)
    module = contents.module

    def settings_with(threads: int | None) -> Settings:
        keys = contents.donated if donate is None else donate
        settings = make_settings(module, True, device, threads, timeout, keys, custom_calls)
        if bound := settings.donated & contents.weights.keys():
            name = module.parameter_names[min(bound)]
            raise ArgumentError(f"parameter {name} is bound, so it cannot be donated")
        is_structured = contents.structured if structured is None else structured
        return settings._replace(
            weights=contents.weights, tf32=bool(tf32), structured=is_structured
        )

    if communicator is not None:
        from hlite.api.replicas import compile_on_communicator

        whole = module.specialize(module.shapes())
        return compile_on_communicator(whole, communicator, threads, settings_with)
    return AnyShapeExecutable(module, settings_with(threads), SavedPlans(file, contents))


class SavedPlans:
    """The shapes that a file was packed for, and their plans."""

    def __init__(self, file: MappedFile, contents: Contents) -> None:
        self._file, self._donated = file, contents.donated
        self._positions = {choice: position for position, choice in enumerate(contents.choices)}
        self.shapes = saved_shapes(contents)

    def load(
        self, choice: tuple[Shape, ...], module: OpenModule, settings: Settings
    ) -> Program | None:
        """None unless the file has the very plan that compiling would give."""
        is_as_saved = settings.donated == self._donated and not settings.custom_calls
        if settings.device == "cpu" and is_as_saved and choice in self._positions:
            with suppress(Error):  # A damaged plan is only a cache, too.
                takes = [x for at, x in enumerate(module.shapes()) if at not in settings.weights]
                if found := read_plan(self._file, self._positions[choice], takes):
                    loaded = core().Executable(
                        *found[0], settings.threads, settings.timeout, settings.stream
                    )
                    return Program(loaded.run, found[1])
        return None


def saved_shapes(contents: Contents) -> list[dict[str, Shape]]:
    """The `shapes` of `save` that give the same plans."""
    named = zip(contents.module.parameter_names, contents.module.parameter_types)
    names = [name for name, each in named if not isinstance(each, Shape)]
    return [dict(zip(names, choice)) for choice in contents.choices]
