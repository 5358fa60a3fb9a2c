"""Python exits cleanly whatever a daemon thread is doing in hlite."""

import pytest

from subprocesses import run_python

# The interpreter deletes `lingering` after it has begun to end other threads. So the daemon is sure
# to ask for the GIL during the exit, and again after the interpreter is gone.
SCRIPT = """
import ctypes, itertools, sys, threading, time, types
import numpy as np, hlite
from modules import traced

class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(0.15)

sys.modules["lingering"] = types.ModuleType("lingering")
sys.modules["lingering"].it = Lingering()
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, 100_000, None)

def repeat(function, *arguments):
    while True:
        function(*arguments)
        began.set()

def endless(b, x):
    return b.while_(lambda x: x[0] < 2, b.tanh, x)

def calling(b, x):
    return b.custom_call("f", [x], x.shape)

def with_handler(handler):
    hlite.compile(traced(calling, "f32[]"), custom_calls={{"f": lambda _, x: handler()}})(1.0)

def announced(function):
    began.set()
    return function

def failing(run):
    try:
        run(x)
    except hlite.LimitError:
        pass

def parsing(size):
    line = f"%0 = stablehlo.constant dense<{{size % 300}}> : tensor<{{size}}xi8>"
    text = "func.func @main() {{" + line + " return }}"
    try:
        hlite.parse(text)
    except hlite.ParseError:
        pass

sizes = itertools.count(1)
began, x = threading.Event(), np.ones(500_000, "f")
threading.Thread(target=lambda: {work}, daemon=True).start()
began.wait()
time.sleep(0.01)
"""

WORK = {
    "kernel": "repeat(hlite.compile(traced(lambda b, x: b.tanh(x), 'f32[500000]'), threads=2), x)",
    "poll": "announced(hlite.compile(traced(endless, 'f32[500000]'), threads=2))(x)",
    "busy_handler": "with_handler(lambda: repeat(int))",
    "sleeping_handler": "with_handler(lambda: repeat(time.sleep, 0.02))",
    "nested_call": "with_handler(lambda: repeat(hlite.compile(traced(lambda b, x: x, 1.0)), 1))",
    "timeout": "repeat(failing, hlite.compile(traced(endless, 'f32[500000]'), timeout=1e-4))",
    "compile": "repeat(hlite.compile, traced(lambda b, x: x + b.iota('f32[9]') * 2, 'f32[9]'))",
    "parse": "repeat(lambda: parsing(next(sizes)))",
    "replicas": "repeat(hlite.run_replicas, traced(lambda b, x: b.all_reduce(x, b.add), "
    "'f32[500000]'), [[x], [x]])",
}


@pytest.mark.parametrize("name", WORK)
def test_exit_with_a_thread_in_a_call(name):
    assert run_python(SCRIPT.format(work=WORK[name]) + "print('done')") == "done"


def test_exit_waits_for_a_thread_that_is_loading_the_core():
    script = """
        import atexit, sys, threading, time
        atexit.register(lambda: print(any(name.endswith(".core") for name in loaded())))
        loaded = lambda: [name for name in sys.modules if name.startswith("hlite._cpu")]
        from hlite.support.core import core
        began = threading.Event()

        def delay(event, arguments):
            if event == "import" and arguments[0].endswith(".core") and not began.is_set():
                began.set()
                time.sleep(0.2)

        sys.addaudithook(delay)
        threading.Thread(target=core, daemon=True).start()
        began.wait()
    """
    assert run_python(script) == "True"
