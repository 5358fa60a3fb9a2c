"""The inner loops of reading and compiling, which are in cpp/compiler. The stub describes them."""

from hlite.support.process import import_extension

globals().update(
    (name, value)
    for name, value in vars(import_extension("hlite._cpu.compiler")).items()
    if not name.startswith("_")
)
