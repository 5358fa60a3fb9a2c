"""Lends SciPy's LAPACK to the runtime, which then calls it with no Python between."""

import ctypes
from importlib.util import find_spec

from hlite.support.core import core
from hlite.support.errors import UnsupportedError

PROVIDER = "hlite.lapack"
"""The name under which a plan imports `provide_lapack`."""

# The functions that get and set a library's own thread count: in SciPy's wheels, in other builds
# with OpenBLAS, and in those with MKL or FlexiBLAS.
_THREAD_CONTROLS = (
    ("scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"),
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
    ("flexiblas_get_num_threads", "flexiblas_set_num_threads"),
)


def require_scipy(user: str) -> None:
    """Imports nothing, which can wait until a step runs."""
    if find_spec("scipy") is None:
        raise UnsupportedError(f"{user} needs SciPy's LAPACK", fix="pip install scipy")


def provide_lapack() -> None:
    require_scipy("the program")
    from scipy.linalg import cython_lapack

    library = ctypes.CDLL(cython_lapack.__file__)  # It also finds what that module links to.
    names = next((pair for pair in _THREAD_CONTROLS if hasattr(library, pair[0])), ())
    get, set_ = [ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in names] or (0, 0)
    core().provide_lapack(cython_lapack.__pyx_capi__, get, set_)
