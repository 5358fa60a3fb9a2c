"""Modules past a limit are refused within 2 GB of address space; large ones below it work."""

import numpy as np
import pytest

import hlite
from modules import traced
from subprocesses import run_python


def doubling_calls(depth):
    lines = ["f0 { x = f32[] parameter(0)  ROOT y = f32[] sine(x) }"]
    lines += [
        f"""{"ENTRY" * (level == depth)} f{level} {{ x = f32[] parameter(0)
            y = f32[] call(x), to_apply=f{level - 1}
            ROOT z = f32[] call(y), to_apply=f{level - 1} }}"""
        for level in range(1, depth + 1)
    ]
    return "\n".join(lines)


def broadcast_to(size):
    return (
        f"ENTRY e {{ x = f32[] constant(1)  ROOT y = f32[{size}] broadcast(x), dimensions={{}} }}"
    )


REFUSED = {
    "petabyte_broadcast": broadcast_to(2**48),
    "terabyte_result": broadcast_to(2**38),
    "more_than_the_process_may_map": broadcast_to(2**30),
    "size_overflow": broadcast_to(f"{2**40},{2**40}"),
    "recursive_call": "f { x = f32[] parameter(0)  ROOT y = f32[] call(x), to_apply=f }",
    "nested_tuples": f"ENTRY e {{ ROOT x = {'(' * 100_000}f32[]{')' * 100_000} parameter(0) }}",
    "doubling_calls": doubling_calls(60),
    "deep_calls": doubling_calls(5000),
    "recursive_function": """func.func @main(%x: tensor<f32>) -> tensor<f32> {
        %0 = call @main(%x) : (tensor<f32>) -> tensor<f32>
        return %0 : tensor<f32> }""",
}


def test_modules_past_a_limit_are_refused():
    script = """
        import resource, hlite
        from test_limits import REFUSED
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        for name, text in REFUSED.items():
            try:
                hlite.compile(hlite.parse(text))()
            except hlite.Error as error:
                print(name, type(error).__name__)
    """
    assert run_python(script).splitlines() == [f"{name} LimitError" for name in REFUSED]


def test_a_chain_of_100_000_instructions():
    lines = [f"v{n + 1} = s32[3] add(v{n}, v0)" for n in range(100_000)]
    module = hlite.parse("\n".join(["ENTRY e {", "v0 = s32[3] parameter(0)", *lines, "}"]))
    assert hlite.compile(module)(np.int32([1, 2, -3])).tolist() == [100_001, 200_002, -300_003]


@pytest.mark.parametrize("kind", ["while", "conditional", "call"])
@pytest.mark.parametrize("is_bounded", [False, True])
def test_nesting_up_to_the_limit(kind, is_bounded):
    wrappers = {
        "while": "while(x), condition=small, body={0}",
        "conditional": "conditional(x, x), branch_computations={{{0}}}",
        "call": "call(x), to_apply={0}",
    }
    lines = [
        "small { x = s32[] parameter(0)  n = s32[] constant(1)",
        "        ROOT p = pred[] compare(x, n), direction=LT }",
        "f0 { x = s32[] parameter(0)  n = s32[] constant(1)  ROOT y = s32[] add(x, n) }",
    ]
    for level in range(1, hlite.support.limits.MAX_CALL_DEPTH):
        inner = wrappers[kind].format(f"f{level - 1}")
        lines.append(f"f{level} {{ x = s32[] parameter(0)  ROOT y = s32[] {inner} }}")
    if is_bounded:  # One bounded axis makes a pass copy every computation.
        lines[-1] = lines[-1].replace("ROOT", "unused = s32[<=2] constant({0, 0})  ROOT")
    module = hlite.parse("\n".join(lines))
    assert hlite.compile(module)(0) == hlite.evaluate(module, 0) == 1


def test_arrays_of_more_than_2_to_the_31_elements():
    size = 2**31 + 77

    def program(b, x, y):
        marked = b.dynamic_update_slice(b.broadcast(x, [size]), b.full([1], 9, "u8"), [y])
        return b.reduce(marked.astype("s64"), 0, b.add, [0]), marked[-3:]

    total, tail = hlite.compile(traced(program, "u8[]", "s64[]"))(1, size - 2)
    assert (total, tail.tolist()) == (size + 8, [1, 9, 1])


def test_deep_text_is_refused_within_the_smallest_usual_stack():
    script = """
        import threading, hlite
        def parse_all():
            for opening in "[", "{a=", "tuple<", "(", "#stablehlo.dot<a=", "#sdy.mesh<[],a=":
                try:
                    hlite.parse("#a = " + opening * 50_000)
                except hlite.LimitError as error:
                    print("too deeply" in error.message, end=" ")
        threading.stack_size(512 << 10)  # That of a thread on macOS.
        threading.Thread(target=parse_all).start()
    """
    assert run_python(script).split() == ["True"] * 6
