"""The type stubs that the wheel installs beside the compiled modules."""

import ast
import importlib.util
from pathlib import Path

import pytest

BINDINGS = Path(__file__).parents[3] / "cpp" / "bindings"
PACKAGES = {"core": "hlite._cpu", "saved": "hlite._cpu", "executor": "hlite._cuda"}


def assert_declares(stub, actual):
    declared = [node for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    public = {name for name in vars(actual) if not name.startswith("_")}
    assert {node.name for node in declared} - {"__init__"} == public
    for node in declared:
        if isinstance(node, ast.ClassDef):
            assert_declares(node, getattr(actual, node.name))


@pytest.mark.parametrize("name", PACKAGES)
def test_a_stub_declares_what_its_module_has(name):
    if name == "executor" and not importlib.util.find_spec(PACKAGES[name]):
        pytest.skip("built without CUDA")
    module = importlib.import_module(f"{PACKAGES[name]}.{name}")
    assert_declares(ast.parse((BINDINGS / f"{name}.pyi").read_text()), module)
