"""Moves the features of the images between convolutions to the last axis. It is for the CPU alone.

The fastest kernels put vectors along the features, so a network that is written with channels first
would otherwise be transposed at each layer.
"""

from hlite.ir.flat import Region, every_region
from hlite.ir.ops import Convolution
from hlite.passes.prune import prune


def put_features_last(top: Region) -> None:
    """Changes `top` in place."""
    if sum(map(_rewrite, reversed(every_region(top)))):
        prune(top)


def _rewrite(region: Region) -> bool:
    convolutions = [each.op for each in region.instructions if type(each.op) is Convolution]
    firsts = [x for x in convolutions if x.axes.output_feature == x.axes.input_feature]
    if sum([x.axes.input_feature <= len(x.window) for x in firsts]) < 2:
        return False
    from hlite.passes.layouts.twins import make_twins

    return make_twins(region)
