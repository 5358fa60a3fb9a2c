"""Follows a page of the manual as a reader would, in the working folder."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

from hlite.cli import main

# These install, build, or run the checks, so only the paths that they name are looked for.
_NOT_RUN = re.compile(
    r"(\w+=\S+ )*(pip |cmake |pytest |scripts/|build/|python (tests|benchmarks)/)"
)
_NEEDS_A_SHELL = re.compile(r"[$|>&]|(?<!')\*(?!')")


ROOT = Path(__file__).parents[2]
RELEASE_0_1_0 = ROOT / "tests/python/docs/release_0_1_0"


def pages_of_0_1_0():
    _, *parts = re.split(r"(?m)^## (\S+)\n", (RELEASE_0_1_0 / "examples.md").read_text())
    return dict(zip(parts[::2], parts[1::2]))


def blocks_of(text):
    """The language and the text of each."""
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text)


def _commands_of(language, block):
    """Each one, with what the page says that it prints."""
    if language == "sh":
        return [(line, "") for line in block.replace("\\\n", " ").splitlines() if line]
    return re.findall(r"(?ms)^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", block)


def _wording_of(line):
    """Without numbers and instructions' names, which vary with the machine and with JAX."""
    varying = r"%[\w.#]+|-?\d[\d.,]*(e[-+]?\d+)?( ?(ns|[uµm]?s)\b)?"
    return " ".join(re.sub(varying, "#", line).split())


class Reader:
    """Python's blocks are one program, which starts with `preamble`.

    A block of C is saved as main.c. One that uses MPI is saved as script.py, after those before it.
    """

    def __init__(self, preamble="", root=None):
        self.names, self._root = {}, root
        self._program = preamble
        self._home = Path.cwd()
        self.ran = 0
        exec(preamble, self.names)

    def follow(self, text):
        for language, block in blocks_of(text):
            if language == "python" and "mpi4py" in block:
                Path("script.py").write_text(self._program + block)
            elif language == "python":
                self._run_python(block)
            elif language == "c":
                Path("main.c").write_text(block)
            elif language in ("sh", "console"):
                for command, shown in _commands_of(language, block):
                    self._run_command(command, shown)
            else:
                assert language in ("text", "cpp", "py"), f"a block is in {language!r}:\n{block}"

    def _run_python(self, block):
        """From a file, so that the tools can show its lines."""
        self._program += block
        path = self._home / f"example_{self.ran}.py"
        path.write_text(block)
        exec(compile(block, str(path), "exec"), self.names)
        self.ran += 1

    def _run_command(self, command, shown):
        words = shlex.split(command, comments=True)
        if _NOT_RUN.match(command):
            for word in words if self._root else ():
                if word.startswith(("scripts/", "tests/", "benchmarks/")):
                    assert (self._root / word).exists(), f"{word} is gone"
            return
        if words[0] == "cd":
            return os.chdir(self._home / words[1])
        if words[0] == "hlite" and not _NEEDS_A_SHELL.search(command.partition(" #")[0]):
            printed = _run_here(words[1:])
        else:
            printed = _run_in_shell(command)
        lines = set(map(_wording_of, printed.splitlines()))
        for line in shown.splitlines():
            is_cut = line.strip() in ("", "...")
            assert is_cut or _wording_of(line) in lines, f"{command} now prints:\n{printed}"
        self.ran += 1


def _run_here(words):
    if not shutil.which("dot"):  # Pictures need Graphviz.
        words = [re.sub(r"\.(svg|png)$", ".dot", word) for word in words]
    with redirect_stdout(StringIO()) as output:
        status = main(words)
    may_find = words[0] in ("nan", "diff", "minify")
    assert status == 0 or (status == 1 and may_find), words
    return output.getvalue()


def _run_in_shell(command):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "MPIEXEC_TIMEOUT": "120"}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    finished = subprocess.run(
        ["bash", "-c", f'hlite() {{ python -m hlite "$@"; }}\n{command}'],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert finished.returncode == 0, f"{command}\n{finished.stderr}"
    return finished.stdout
