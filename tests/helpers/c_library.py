"""Calls libhlite through ctypes, as a C program would."""

import ctypes
from ctypes import POINTER, Structure, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

from hlite.ir import dtype_by_name
from hlite.support.core import core

OK, FILE, NO_PLAN, UNSUPPORTED, ARGUMENT, LIMIT, EXECUTION = range(7)


class Options(Structure):
    _fields_ = (("threads", c_int), ("timeout_seconds", c_double))


class CShape(Structure):
    _fields_ = (("rank", c_size_t), ("dims", POINTER(c_int64)))


class Array(Structure):
    _fields_ = (("name", c_char_p), ("type", c_char_p), ("shape", CShape), ("bytes", c_size_t))

    @property
    def dims(self):
        return tuple(self.shape.dims[: self.shape.rank]) if self.shape.rank else ()


class Buffer(Structure):
    _fields_ = (("data", c_void_p), ("bytes", c_size_t))


class CError(Exception):
    def __init__(self, status):
        super().__init__(library().hlite_message().decode(errors="replace"))
        self.status = status


@cache
def library():
    loaded = ctypes.CDLL(str(next(Path(core().__file__).parent.glob("libhlite.*"))))
    loaded.hlite_message.restype = c_char_p
    for function in (loaded.hlite_plan_count, loaded.hlite_input_count, loaded.hlite_output_count):
        function.restype = c_size_t
    for function in (loaded.hlite_input, loaded.hlite_output):
        function.argtypes, function.restype = (c_void_p, c_size_t, c_size_t), POINTER(Array)
    loaded.hlite_find_plan.argtypes = c_void_p, c_void_p, c_size_t, c_void_p
    loaded.hlite_run.argtypes = c_void_p, c_size_t, c_void_p, c_size_t, c_void_p, c_size_t
    return loaded


def _check(status):
    if status != OK:
        raise CError(status)


def _buffers(arrays):
    return (Buffer * len(arrays))(*[(x.ctypes.data, x.nbytes) for x in arrays]), len(arrays)


class Model:
    def __init__(self, path, threads=0, timeout=0):
        self.handle = c_void_p()
        options = Options(threads, timeout)
        _check(library().hlite_open(bytes(path), byref(options), byref(self.handle)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        library().hlite_close(self.handle)

    def plan_count(self):
        return library().hlite_plan_count(self.handle)

    def inputs(self, plan=0):
        count = library().hlite_input_count(self.handle)
        return [library().hlite_input(self.handle, plan, index)[0] for index in range(count)]

    def outputs(self, plan=0):
        count = library().hlite_output_count(self.handle)
        return [library().hlite_output(self.handle, plan, index)[0] for index in range(count)]

    def find_plan(self, arrays):
        shapes = (CShape * len(arrays))(*[(x.ndim, (c_int64 * x.ndim)(*x.shape)) for x in arrays])
        plan = c_size_t()
        _check(library().hlite_find_plan(self.handle, shapes, len(arrays), byref(plan)))
        return plan.value

    def run(self, inputs, outputs, plan=0):
        _check(library().hlite_run(self.handle, plan, *_buffers(inputs), *_buffers(outputs)))

    def __call__(self, *inputs):
        plan = self.find_plan(inputs)
        outputs = [
            np.empty(x.dims, dtype_by_name(x.type.decode()).numpy) for x in self.outputs(plan)
        ]
        self.run(inputs, outputs, plan)
        return tuple(outputs)
