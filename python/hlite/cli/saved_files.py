"""A .hlite file as the commands see it: a module that has its weights as constants."""

from collections.abc import Sequence

from hlite.ir import Module, Shape
from hlite.ir.open_module import OpenModule
from hlite.passes.encodings import with_weights
from hlite.plan.saved.container import MappedFile
from hlite.plan.saved.manifest import read_manifest


class SavedTemplate:
    def __init__(self, file: MappedFile) -> None:
        self.file = file
        self.contents = read_manifest(file)
        positions = range(len(self.contents.module.parameter_names))
        self._inputs = [each for each in positions if each not in self.contents.weights]

    def module(self) -> OpenModule:
        """It takes only the parameters that are not bound."""
        whole = self.contents.module
        return OpenModule(
            whole.name,
            self,
            [whole.parameter_types[position] for position in self._inputs],
            whole.result_types,
            parameter_names=[whole.parameter_names[position] for position in self._inputs],
            op_names=[whole.op_names[position] for position in self._inputs],
            result_names=whole.result_names,
            dynamic_bindings=whole.dynamic_bindings,
        )

    def specialize(self, shapes: Sequence[Shape], in_layers: bool) -> Module:
        whole, weights = self.contents.module, self.contents.weights
        settled = whole.narrowed({}, dict(zip(self._inputs, shapes)))
        module = settled.specialize(settled.shapes(), in_layers)
        return with_weights(module, weights) if weights else module

    def __str__(self) -> str:
        """The text that the file holds, in which the weights are parameters."""
        return str(self.contents.module.template)
