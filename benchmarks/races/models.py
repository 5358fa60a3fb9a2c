"""The race against the runtimes that people deploy with.

Each engine's function imports and reads what it needs, and returns what loads the model.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness.race import HLITE, Engine, Race, read_pickle, write_pickle
from harness.runner import cores
from harness.timing import Timing, steady_seconds
from workloads.graphs import JaxGraph, OnnxGraph
from workloads.models import MODELS

ONNX_RUNTIME = Engine("onnxruntime", "ONNX Runtime", "onnxruntime")
OPENVINO = Engine("openvino", "OpenVINO", "openvino")

Call = Callable[[], np.ndarray]


def _with_hlite(folder: Path) -> Callable[[], Call]:
    import hlite

    text, weights, inputs = read_pickle(folder / "jax.pickle")

    def load() -> Call:
        run = hlite.compile(hlite.parse(text)).bind(weights)
        return lambda: run(*inputs)

    return load


def _with_onnx_runtime(folder: Path) -> Callable[[], Call]:
    import onnxruntime

    inputs, options = read_pickle(folder / "onnx.pickle"), onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()

    def load() -> Call:
        session = onnxruntime.InferenceSession(folder / "model.onnx", options)
        return lambda: session.run(None, inputs)[0]

    return load


def _with_openvino(folder: Path) -> Callable[[], Call]:
    sys.modules["openvino_telemetry"] = None  # So that importing openvino reports to nobody.
    import openvino

    inputs = read_pickle(folder / "onnx.pickle")
    options = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    options |= {"INFERENCE_NUM_THREADS": cores(), "ENABLE_HYPER_THREADING": True}

    def load() -> Call:
        model = openvino.Core().compile_model(folder / "model.onnx", "CPU", options)
        request = model.create_infer_request()
        return lambda: request.infer(inputs, share_inputs=True)[0]

    return load


LOADERS = {HLITE: _with_hlite, ONNX_RUNTIME: _with_onnx_runtime, OPENVINO: _with_openvino}


class Models(Race):
    name = "models"
    subject = "whole models"
    method = """\
Published architectures with random, fixed weights. Every engine computes in f32, so the peers do
not quantize activations. The `decode` cases are one token of SmolLM2-135M. *Load* is from the
program and its weights to the first result, with no saved plan."""
    sources = "graphs", "models"
    rivals = ((ONNX_RUNTIME, OPENVINO),)
    start = "Load"
    process_per_case = True

    def cases(self) -> list[str]:
        return list(MODELS)

    def prepare(self, case: str, folder: Path) -> None:
        import jax

        graph = OnnxGraph()
        (folder / "model.onnx").write_bytes(graph.serialize(MODELS[case](graph)))
        write_pickle(folder / "onnx.pickle", graph.inputs)

        probe = JaxGraph()
        jax.eval_shape(lambda: MODELS[case](probe))
        function = jax.jit(lambda *arrays: MODELS[case](JaxGraph(arrays)), keep_unused=True)
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in probe.arrays]
        weights = {i: x for i, x in enumerate(probe.arrays) if probe.is_weight[i]}
        inputs = [x for i, x in enumerate(probe.arrays) if i not in weights]
        write_pickle(folder / "jax.pickle", (function.lower(*shapes).as_text(), weights, inputs))

    def time(self, engine: Engine, case: str, folder: Path) -> Timing:
        load = LOADERS[engine](folder)
        began = time.perf_counter()
        call = load()
        result = np.array(call())
        loading = time.perf_counter() - began
        return Timing([result], steady_seconds(call, 0.8), loading)
