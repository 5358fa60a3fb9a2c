"""The CPU's Fourier transforms."""

from hlite.lower.views import View
from hlite.plan.schema import Count, Separate, Step


class Fft(Step):
    """Transforms that many of the last axes. The types say whether the signal is real."""

    out: Separate
    input: View
    axes: Count
    is_inverse: bool
