"""A system that lacks a library gets an error that names it."""

import sys
from pathlib import Path

import pytest

import hlite
from hlite.support.core import core
from hlite.support.process import import_extension


@pytest.mark.skipif(sys.platform != "linux", reason="the library is GNU's")
def test_a_missing_library_is_named(tmp_path, monkeypatch):
    module = Path(core().__file__)
    (tmp_path / module.name).write_bytes(module.read_bytes().replace(b"stdc++.so", b"stdc--.so"))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(hlite.UnsupportedError, match=r"(?s)libstdc--\.so.*fix: install the C\+\+"):
        import_extension("core")
