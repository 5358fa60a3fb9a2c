"""Moves the features of the images between convolutions to the last axis. It is for the CPU alone.

The fastest kernels put vectors along the features, so a network that is written with channels first
would otherwise be transposed at each layer.
"""

from hlite.ir.flat import Region, nested_regions
from hlite.ir.ops import Convolution
from hlite.passes.prune import prune


def put_features_last(top: Region) -> None:
    """Changes `top` in place."""
    if _rewrite(top):
        prune(top)


def _rewrite(region: Region) -> bool:
    changed, count = False, 0
    for each in region.instructions:
        op = each.op
        if type(op) is Convolution:
            count += op.axes.output_feature == op.axes.input_feature < len(op.window) + 1
        else:
            for nested in nested_regions(op):
                changed |= _rewrite(nested)
    if count > 1:
        from hlite.passes.layouts.twins import make_twins

        changed |= make_twins(region)
    return changed
