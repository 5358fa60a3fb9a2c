"""Products that read their weights as they are stored. No text spells them: a pass makes them."""

from typing import ClassVar, NamedTuple

from hlite.ir.ops.base import Op
from hlite.ir.ops.contraction import Convolution
from hlite.ir.shape import Shape
from hlite.ir.types import DType


class Placement(NamedTuple):
    """Cut into shorter axes, an operand lies along `axes` of the weights, in that order.

    If it is a dynamic slice of a constant, it moves by multiples of `pitch` bytes.
    """

    axes: tuple[int, ...]
    pitch: int = 0


class WeightedDot(Op):
    """Operands: activations, codes, and an array of factors for each op that takes one.

    The weights have the axes `lengths`: `batch_rank` of batch, `depth_rank` that are summed, and
    then the columns. They are the codes in f32, after each of the `adjustments`. With a
    `nibble_axis`, the codes are the halves of the operand's bytes, which that axis counts.

    `activation_axes` puts the activations' axes in the order of batch, rows and depth, and
    `depth_axes` is the placement of the last of those. The result is [batch, rows, columns].
    It is f32, or else s32 for 8-bit activations and integer codes that need no adjusting.
    """

    opcode: ClassVar[str] = "weighted-dot"

    dtype: DType
    dims: tuple[int, ...]
    lengths: tuple[int, ...]
    batch_rank: int
    depth_rank: int
    activation_axes: tuple[int, ...]
    depth_axes: tuple[int, ...]
    placements: tuple[Placement, ...]
    adjustments: tuple[str, ...]
    nibble_axis: int | None
    has_signed_nibbles: bool

    def infer(self, *operands: Shape) -> Shape:
        return Shape(self.dtype, self.dims)


class WeightedRaggedDot(Op):
    """Takes the operands of `product`, and then s64 group sizes. The activations have no batch.

    If the groups cut the rows, each has its own batch of the weights. If they cut the depth, each
    has its own result, along a first axis.
    """

    opcode: ClassVar[str] = "weighted-ragged-dot"

    product: WeightedDot
    cuts_depth: bool

    def infer(self, *operands: Shape) -> Shape:
        return self.product.infer()


class WeightedConvolution(Op):
    """Takes the operands of `product`, whose activations are the image of `convolution`.

    Of `product`, only the weights and the result count. Their columns are the output features, and
    their depth has the kernel's spatial axes, with its input features before or after those.
    """

    opcode: ClassVar[str] = "weighted-convolution"

    product: WeightedDot
    convolution: Convolution
    are_channels_outermost: bool

    def infer(self, *operands: Shape) -> Shape:
        return self.product.infer()
