"""The inner loops of reading and compiling, which are in cpp/compiler. The stub describes them."""

from hlite.support.process import import_extension

_module = import_extension("hlite._cpu.compiler")

Scanner = _module.Scanner
home_of = _module.home_of
strip_code = _module.strip_code
write_words = _module.write_words
