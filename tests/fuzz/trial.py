"""Takes one text as far as it goes. Whatever this raises is a finding."""

import numpy as np

import hlite
from hlite.ir import F32, F64, ops
from hlite.testing import assert_equal, assert_near

RUN_SECONDS = 0.2
MOST_ARGUMENT_BYTES = 8 << 20
MOST_GPU_ELEMENTS = 1 << 22  # A timeout waits for the kernel that is running.

# Ops whose result may depend on the order in which elements are combined.
SUMS = ops.Dot, ops.RaggedDot, ops.ScaledDot, ops.Convolution, ops.BatchNorm
FOLDS = ops.Reduce, ops.ReduceWindow, ops.Scatter, ops.SelectAndScatter
ORDER_FREE = {"add", "multiply", "maximum", "minimum", "and", "or", "xor"}
UNCOMPARED = ops.Rng, ops.CustomCall, ops.Cholesky, ops.TriangularSolve
KEEP_WHOLE = set(
    """parameter constant iota tuple get-tuple-element while conditional call broadcast reshape
    transpose reverse slice dynamic-slice dynamic-update-slice concatenate pad gather scatter reduce
    reduce-window select-and-scatter dot convolution add subtract multiply negate abs maximum
    minimum clamp select convert compare sort""".split()
)
ROUNDED_ONCE = set("divide remainder fma floor ceil sign is-finite real imag complex".split())


def run_trial(text, choose, device="cpu"):
    """Returns how far the text got: "refused", "read", "ran" or "compared"."""
    module = _attempt(hlite.parse, text)
    if module is not None and _attempt(getattr, module, "entry") is None:  # Its sizes are open.
        module = _attempt(hlite.parse, text, shapes={"b": choose.size()})
    if module is None or _attempt(getattr, module, "entry") is None:
        return "refused"
    module.calling = None  # An export's trees are of no use here.
    if printed := _attempt(str, module):
        hlite.parse(printed)
    shapes = module.entry.parameter_shapes
    donate = choose.subset(range(len(shapes)), 0.2)
    options = {"timeout": RUN_SECONDS, "threads": choose.choice([1, 1, 3])}
    compiled = _attempt(hlite.compile, module, donate=donate, device=device, **options)
    if not compiled or sum(x.nbytes for s in shapes for x in s.leaves()) > MOST_ARGUMENT_BYTES:
        return "read"
    instructions = [each for c in module.computations for each in c.instructions]
    if device != "cpu" and any(x.size > MOST_GPU_ELEMENTS for x in _leaves(instructions)):
        return "read"

    whole = choose.chance(0.6)
    arguments = [_argument(choose, shape, whole) for shape in shapes]
    expected = _attempt(hlite.evaluate, module, *arguments, **options)
    actual = _attempt(compiled, *arguments)
    if expected is None or actual is None:
        return "read"
    results = module.entry.root.shape.leaves()
    if not all(leaf.is_array and leaf.nbytes <= MOST_ARGUMENT_BYTES for leaf in results):
        return "ran"
    is_portable = device == "cpu" or all(map(_is_same_on_a_gpu, instructions))
    if is_portable and all(map(_is_exact, instructions)):
        assert_equal(actual, expected)
    elif whole and all(map(_keeps_whole, instructions)) and _is_small(expected):
        assert_near(actual, expected, atol=0, rtol=0)
    else:
        return "ran"
    return "compared"


def _attempt(function, *arguments, **options):
    """The function's result, or None if it fails in a proper way."""
    try:
        return function(*arguments, **options)
    except hlite.Error as error:
        if error.message.startswith("internal error"):
            raise
        return None


def _argument(choose, shape, whole):
    if shape.is_tuple:
        return tuple(_argument(choose, each, whole) for each in shape.elements)
    return choose.array(shape, whole=whole) if shape.is_array else None


def _leaves(instructions):
    return [leaf for each in instructions for leaf in each.shape.leaves()]


def _has_one_answer(instruction):
    """Whether the op's result is settled, apart from the rounding of sums."""
    op = instruction.op
    if isinstance(op, ops.Reduce | ops.ReduceWindow):
        root = op.computation.root
        return root.opcode in ORDER_FREE and set(root.operands) == set(op.computation.parameters)
    if isinstance(op, ops.Sort):
        root, scalars = op.computation.root, op.computation.parameters
        orders = getattr(root.op, "direction", "EQ") not in ("EQ", "NE")
        return orders and set(root.operands) in map(set, zip(scalars[::2], scalars[1::2]))
    return not isinstance(op, UNCOMPARED)


def _is_exact(instruction):
    if isinstance(instruction.op, SUMS + FOLDS) and not _has_one_order(instruction):
        for each in (instruction, *instruction.operands):
            if any(leaf.dtype.is_float or leaf.dtype.is_complex for leaf in each.shape.leaves()):
                return False
    if isinstance(instruction.op, ops.Sort):  # Among NaNs, only the total order is an order.
        test = instruction.op.computation.root
        is_total = getattr(test.op, "total_order", False)
        if any(
            x.shape.dtype.is_complex or (x.shape.dtype.is_float and not is_total)
            for x in test.operands
        ):
            return False
    if isinstance(instruction.op, ops.BitcastConvert | ops.Bitcast | ops.TopK | ops.Compare):
        return not _sees_nan_bits(instruction)
    return _has_one_answer(instruction)


def _is_same_on_a_gpu(instruction):
    """It has its own library of functions, and sums floats in another order."""
    op, leaves = instruction.op, _leaves([instruction, *instruction.operands])
    if not any(leaf.dtype.is_float or leaf.dtype.is_complex for leaf in leaves):
        return True
    if any(leaf.dtype.is_complex for leaf in leaves) and op.opcode in ("abs", "divide", "sign"):
        return False
    if isinstance(op, ops.Elementwise):
        return op.opcode in KEEP_WHOLE | ROUNDED_ONCE
    return not isinstance(op, ops.Reduce | ops.Multinomial)


def _has_one_order(instruction):
    """Scatters take their updates in turn, and a sum has the same bits wherever it is computed."""
    op = instruction.op
    if instruction.shape.dtype not in (F32, F64):
        return False
    is_sum = isinstance(op, ops.Reduce) and op.computation.root.opcode == "add"
    return is_sum or isinstance(op, ops.Scatter)


def _sees_nan_bits(instruction):
    """A computed NaN may have either sign and any payload."""
    operand = instruction.operands[0]
    is_inexact = operand.shape.dtype.is_float or operand.shape.dtype.is_complex
    reads_bits = getattr(instruction.op, "total_order", True)
    return is_inexact and reads_bits and operand.opcode != "parameter"


def _keeps_whole(instruction):
    """Whether small whole numbers stay whole, so that their sums are exact in any order."""
    op, dtype = instruction.op, instruction.shape.dtype
    if isinstance(op, ops.Constant) and not _is_small(op.value):
        return False
    is_wide = dtype in (F32, F64) or not (dtype.is_float or dtype.is_complex)
    sees_zero_sign = getattr(op, "total_order", False)
    is_allowed = op.opcode in KEEP_WHOLE and not sees_zero_sign
    return is_wide and is_allowed and _has_one_answer(instruction)


def _is_small(value):
    if isinstance(value, tuple):
        return all(map(_is_small, value))
    with np.errstate(all="ignore"):
        sizes = np.abs(np.asarray(value).astype(np.complex128))
        return bool(np.all((sizes < 2**20) & (sizes == np.round(sizes))))
