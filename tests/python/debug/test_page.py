"""The reports that docs/debugging.md shows under its Python are those that it prints."""

import re
from pathlib import Path

from hlite.debug import profiles

ROOT = Path(__file__).parents[3]


def words_of(line):
    """Without what changes from run to run, or with JAX's release."""
    return re.sub(r"%[\w.]+|-?\d[\d.,]*( ?(ns|us|ms|s|k?B|MB)\b|%)?", "", line).split()


def test_reports_are_as_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(profiles, "_LEAST_SHARE", 0)  # Or a busy machine could hide a row.
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend(ROOT)
    page, names = (ROOT / "docs/debugging.md").read_text(), {}
    examples = re.findall(r"(?ms)^```python\n((?:(?!```).)*)```\n\n```text\n(.*?)```", page)
    assert len(examples) == 3
    for number, (code, shown) in enumerate(examples):
        (path := tmp_path / str(number) / "model.py").parent.mkdir()
        path.write_text(code)
        exec(compile(code, str(path), "exec"), names)
        printed = list(map(words_of, capsys.readouterr().out.splitlines()))
        for line in shown.splitlines():
            assert line == "..." or words_of(line) in printed
