"""What a custom call's handler may return."""

import pytest

import hlite
from modules import traced


@pytest.mark.parametrize("returned", [[[1.0], [1.0, 2.0]], None, "ab", (1.0, 2.0), {"x": 1}])
def test_a_result_that_is_not_the_array_is_an_execution_error(returned):
    module = traced(lambda b: b.custom_call("f", [], "f32[2]"))
    with pytest.raises(
        hlite.ExecutionError, match=r"handler of f returned .* in place of f32\[2\]"
    ):
        hlite.compile(module, custom_calls={"f": lambda _: returned})()
