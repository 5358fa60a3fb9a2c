"""The type stubs that the wheel installs beside the compiled modules."""

import ast
import importlib.util
from pathlib import Path

import pytest

from hlite.support import compiler

BINDINGS = Path(__file__).parents[3] / "cpp" / "bindings"
PACKAGES = {"core": "hlite._cpu", "saved": "hlite._cpu", "executor": "hlite._cuda"}


def assert_declares(stub, actual):
    declared = [node for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    public = {name for name in vars(actual) if not name.startswith("_")}
    constants = {node.target.id for node in stub.body if isinstance(node, ast.AnnAssign)}
    assert {node.name for node in declared} - {"__init__"} | constants == public
    for node in declared:
        if isinstance(node, ast.ClassDef):
            assert_declares(node, getattr(actual, node.name))


def test_the_compilers_stub_declares_what_it_has():
    stub = ast.parse(Path(compiler.__file__).with_suffix(".pyi").read_text())
    assert_declares(stub, importlib.import_module("hlite._cpu.compiler"))


@pytest.mark.parametrize("name", PACKAGES)
def test_a_stub_declares_what_its_module_has(name):
    if name == "executor" and not importlib.util.find_spec(PACKAGES[name]):
        pytest.skip("built without CUDA")
    module = importlib.import_module(f"{PACKAGES[name]}.{name}")
    assert_declares(ast.parse((BINDINGS / f"{name}.pyi").read_text()), module)
