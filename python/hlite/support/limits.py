"""Bounds on a module, each far above real programs. Past one, hlite raises `LimitError`."""

MAX_RANK = 64
"""Axes of one array; NumPy has the same bound."""

MAX_ELEMENTS = 1 << 56
"""Elements of one array, so that no byte offset overflows 64 bits."""

MAX_DYNAMIC_SIZE = (1 << 31) - 1
"""The bound of a dynamic axis, whose true size is an s32."""

MAX_VALUE_BYTES = 1 << 44
"""Bytes of one value in a module that is compiled, whether or not it is ever stored."""

MAX_TUPLE_DEPTH = 64
"""Tuples inside tuples."""

MAX_TUPLE_LEAVES = 1 << 20
"""Arrays in one tuple, counting those in nested tuples."""

MAX_CALL_DEPTH = 128
"""Computations inside computations: calls, loops, branches and reducers."""

MAX_TEXT_DEPTH = 32
"""Instructions and computations that HLO text spells out in place of their names."""

MAX_INLINED_INSTRUCTIONS = 2_000_000
"""Instructions once every call is expanded."""

MAX_SPECIALIZATIONS = 10_000
"""Copies of StableHLO functions that differ only in their symbolic sizes."""

MAX_PROCESSES = 1 << 16
"""Ids in the groups of one collective."""

MAX_REPLICA_THREADS = 256
"""Replicas that `run_replicas` runs in one process."""

MAX_KEPT_PLANS = 256
"""Plans that an executable keeps loaded, for the shapes that it was last called with. No error."""

MAX_SAVED_PLANS = 10_000
"""Sets of shapes that one file has plans for."""
