"""The tutorials' code runs, and the table of ops is up to date."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "page", ["api.md", "builder.md", "evaluator.md", "sampling.md", "jax.md", "shipping.md"]
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs" / page).read_text())
    assert blocks
    exec(compile("\n".join(blocks), page, "exec"), {})


def test_the_table_of_ops_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "ops_table.py"))["page"]()
    assert (ROOT / "docs" / "ops.md").read_text() == page + "\n", "run scripts/ops_table.py"
