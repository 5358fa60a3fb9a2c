"""Tools that show what happens inside a program. Each is also a command; see docs/debugging.md."""

from hlite.debug.blame import nan
from hlite.debug.differences import Difference, diff
from hlite.debug.drawing import graph
from hlite.debug.findings import Finding, Findings
from hlite.debug.minifier import Reproducer, minify
from hlite.debug.profiler import profile
from hlite.debug.profiles import Profile
from hlite.debug.sites import Site
from hlite.debug.timing import Timing, Timings, bench
from hlite.debug.tracing import Trace, trace

__all__ = [
    "Difference",
    "Finding",
    "Findings",
    "Profile",
    "Reproducer",
    "Site",
    "Timing",
    "Timings",
    "Trace",
    "bench",
    "diff",
    "graph",
    "minify",
    "nan",
    "profile",
    "trace",
]
