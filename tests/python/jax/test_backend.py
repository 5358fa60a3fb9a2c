"""hlite as JAX's backend. JAX starts once in a process, so these run in others."""

import json
import tomllib
from pathlib import Path

import jax
import pytest

from backend_cases import CASES
from hlite.jax import versions
from subprocesses import run_python

KINDS = "print(*[device.device_kind for device in jax.devices()])"


@pytest.fixture(scope="module")
def outcomes():
    script = "import backend_cases; backend_cases.run_all()"
    flags = "--xla_force_host_platform_device_count=4"
    return json.loads(run_python(script, JAX_PLATFORMS="hlite", XLA_FLAGS=flags).splitlines()[-1])


@pytest.mark.parametrize("name", CASES)
def test_on_the_backend(outcomes, name):
    assert not outcomes[name], outcomes[name]


def test_unasked_it_is_not_even_imported_and_then_too_late():
    script = f"""
import jax, sys
{KINDS}
print("jax_plugins.hlite" in sys.modules, "hlite" in sys.modules)
import hlite
try:
    hlite.jax.install()
except hlite.ArgumentError as error:
    print(error.message)
"""
    printed = run_python(script, JAX_PLATFORMS="cpu").splitlines()
    assert printed == ["cpu", "True False", "JAX has already started on XLA"]


def test_install_and_an_exit_while_threads_work():
    script = f"""
import threading, time, jax, hlite
hlite.jax.install()
jax.config.update("jax_num_cpu_devices", 2)
{KINDS}
hlite.jax.install()
forever = jax.jit(lambda x: jax.lax.while_loop(lambda x: x < 2, jax.numpy.sin, x))
kept = forever(3.0)
threading.Thread(target=forever, args=[0.0], daemon=True).start()
time.sleep(0.1)
"""
    assert run_python(script, JAX_PLATFORMS="") == "hlite hlite"


def test_a_jax_that_it_cannot_serve_does_not_go_on_with_xla():
    script = """
import jax
from jax._src import compiler
del compiler.backend_compile_and_load
jax.config.update("jax_platforms", "cpu")
try:
    jax.devices()
except RuntimeError as error:
    print(error)
"""
    expected = f"JAX {versions.OLDEST} to {versions.NEWEST_TESTED}, but not this {jax.__version__}"
    assert expected in run_python(script, JAX_PLATFORMS="hlite")


def test_the_versions_that_it_names_are_those_that_are_tested():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())
    assert project["project"]["optional-dependencies"]["jax"] == [f"jax>={versions.OLDEST}"]
    assert f"jax=={versions.OLDEST}" in project["dependency-groups"]["dev"]
    assert f"jax=={versions.NEWEST_TESTED}" in project["dependency-groups"]["newest-jax"]
