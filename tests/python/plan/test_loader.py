"""The loader refuses each plan that could leave its memory. These plans are written by hand."""

import numpy as np
import pytest

import hlite
from hlite.cpu.kernels.registry import function_record
from hlite.cpu.plan import load_plan
from hlite.ir import S32, Shape
from hlite.lower.steps import Schedule
from hlite.lower.views import Buffer, Shift, View, dense_strides
from hlite.plan.schema import (
    VERSION,
    NamedFunction,
    Step,
    algebra,
    chain,
    convolution,
    fourier,
    fusion,
    indexing,
    linalg,
    scalar,
    sorting,
    weighted_convolution,
    weights,
    windows,
)
from hlite.plan.schema.combiners import Combiner
from hlite.plan.schema.control import AdvanceRng, Branch, Host, Repeat, While
from hlite.plan.schema.epilogue import Epilogue, Operation, Stage
from hlite.plan.schema.fusion import Action, Level, Part
from hlite.plan.schema.memory import Copy, Lap, Locate, Term
from hlite.plan.writer import write_plan
from hlite.support.limits import MAX_CALL_DEPTH
from modules import traced

ARENA_BYTES = 4096
ARENA, ARGUMENT, DONATED = Buffer(ARENA_BYTES), Buffer(32, argument=0), Buffer(32, argument=1)
CONSTANT = Buffer(32, constant=np.zeros(8, np.float32))


def view(text, place=0, buffer=ARENA, **changes):
    """A dense array, `place` times 256 bytes into its buffer."""
    shape = hlite.parse(f"ENTRY e {{ ROOT x = {text} parameter(0) }}").entry.root.shape
    dense = View(buffer, shape.dtype, shape.dims, dense_strides(shape.dims), 256 * place)
    return dense._replace(**changes)


def plan_of(*steps, results=()):
    arguments = [view("f32[8]", 0, ARGUMENT), view("f32[8]", 0, DONATED)]
    return write_plan(Schedule([], arguments, list(results), ARENA_BYTES), steps, donated={1})


def shifted(lowest=0, highest=24):
    """Two elements of the first argument, moved by the shift at the start of the arena."""
    return view("f32[2]", 0, ARGUMENT, shift=Shift(ARENA, lowest, highest))


def locate(lowest=0, highest=6, stride=4):
    return Locate(view("s64[]"), [Term(view("s32[]", 1), lowest, highest, stride)])


def read(source):
    return Copy(view(str(Shape(source.dtype, source.dims)), 8), source)


def function(*parameters):
    return function_record(traced(lambda b, x, *rest: x, *parameters).entry)


class Unheard(Step):
    number: int


F4, INDEX = view("f32[4]"), view("s32[]", 1)
DOT = algebra.Dot(view("f32[2]"), view("f32[2,3]", 1), view("f32[2,3]", 2), None)
BIAS = Stage(Operation.ADD, view("f32[2]", 3), 1)
AXIS = convolution.SpatialAxis(1, 0, 1, 1)
CONV = convolution.Convolution(
    view("f32[1,1,1,3]"), view("f32[1,1,1,4]", 1), view("f32[1,1,1,2]", 2), [AXIS], False, None
)
CODES = weights.Weights(weights.Stored(view("s8[2,1]", 2), 0), None, [], 0, 1)
NARROW_CONV = weighted_convolution.WeightedConvolution(
    CONV.out, CONV.input, CODES, [2], False, [AXIS], None
)
LAYER = chain.Layer(view("f32[1,1,2]", 2), 2, 2, [AXIS, AXIS], None)
CHAIN = chain.Chain(view("f32[1,2,2,2]"), view("f32[1,2,2,2]", 1), [LAYER, LAYER])
SLABS = chain.SlabChain(CHAIN.out, CHAIN.input, None, LAYER)
ARRAY_TAIL = fusion.Strips(4, 4, fusion.StripCode(4, 1, 1, 0, [], [view("f32[4]", 3)], [], [], []))


def chain_of(**changes):
    return CHAIN.replace(layers=[LAYER.replace(**changes), LAYER])


SOLVE = linalg.TriangularSolve(
    view("f32[2,3]"), view("f32[2,2]", 1), view("f32[2,3]", 2), False, False
)
CHOLESKY = linalg.Cholesky(view("f32[2,2]"), view("f32[2,2]", 1))
SQUARE, STATUS = view("f32[2,2]", 5), view("s32[]", 2)
LU = linalg.Lu(view("f32[2,2]"), view("s32[2]", 1), STATUS, view("s32[2]", 3), SQUARE)
QR = linalg.Qr(view("f32[2,2]"), view("f32[2]", 1), SQUARE)
REFLECT = linalg.Reflect(view("f32[2,2]"), SQUARE, view("f32[2]", 1), None, False)
BANDS = linalg.TridiagonalSolve(view("f32[2,2]"), STATUS, *[view("f32[2]", 1)] * 3, SQUARE, False)
SPECTRUM = linalg.Spectrum(view("f32[2]"), STATUS, SQUARE, False)
LAPACK = linalg.Lapack(
    NamedFunction("provider", print),
    linalg.Routine.GEHRD,
    [1, 2],
    [view("f32[2,2]"), view("f32[1]", 1), STATUS],
    SQUARE,
    None,
)
DIAGONAL = linalg.Diagonalize(LAPACK.provider, view("f32[2]", 1), QR.factors, None, STATUS, SQUARE)
FFT = fourier.Fft(view("c64[3]"), view("f32[4]", 2), 1, False)
SAMPLE = algebra.Multinomial(view("s32[1,2]"), view("f32[1,3]", 1), view("u64[]", 2))
ROWS = indexing.IndexMap([0, -1], [-1, 1], [0])
GATHER = indexing.Gather(view("f32[2,3]"), view("f32[4,3]", 1), view("s32[2,1]", 2), ROWS)
SCATTER = indexing.Scatter(
    Combiner.ADD, view("f32[4,3]"), view("s32[2,1]", 1), view("f32[2,3]", 2), ROWS
)
PAIR = function("f32[]", "f32[]")
GENERAL = indexing.GeneralScatter([SCATTER.target], SCATTER.indices, [SCATTER.updates], PAIR, ROWS)
KEY = sorting.SortKey(0, False)
SORT = sorting.KeyedSort([F4], [view("f32[4]", 1)], view("s32[4]", 2), [KEY])
COMPARE = sorting.ComparatorSort(
    [view("pred[4]")], [view("pred[4]", 1)], function("pred[]", "pred[]")
)
REDUCED = windows.Reduced(view("f32[4]", 1), view("f32[]", 2), F4)
SUM = windows.Reduction([REDUCED], windows.BuiltIn(Combiner.ADD))
SLIDE = windows.WindowAxis(4, 2, 1, 1, 1, 0)
POOL = windows.ReduceWindow(SUM, [SLIDE])
TOTALS = windows.Accumulate(SUM, 0, False)
ARGMAX = windows.FindExtreme(view("f32[4]", 1), view("f32[]"), view("s32[]", 2), 0, True)
ROUTE = windows.SelectAndScatter(
    view("f32[4]", 1), view("f32[4]", 2), view("f32[]", 3), F4, [SLIDE], windows.AddToExtreme(True)
)
LAP = Lap(0, view("s64[1,2]"), view("s64[1,2]", 1), view("s64[4,2]", 2))
RNG = AdvanceRng(INDEX, view("u64[2]"))
HOST = Host(NamedFunction("nothing", lambda *arrays: None), [F4], [view("f32[4]", 1)])


# A fusion of [2, 4, 1] that reads, negates into an output, and sums into another.
LOADED = fusion.StripValue(Action.READ, Part.BODY, Level.FULL, 4, 0, 0, 0, 0, 0)
NEGATED = LOADED.replace(action=Action.LOOP, offset=64)
ZERO = fusion.StripValue(Action.POINT, Part.PROLOGUE, Level.SINGLE, 4, 128, 1, 0, 0, 0)
TOTAL = fusion.StripValue(Action.FOLD, Part.BODY, Level.FOLDED, 4, 192, 1, 1, 2, 0)
IN_PLACE = fusion.StripOutput(1, Part.BODY, True, view("s32[8]", 2))
WRITTEN = fusion.StripOutput(3, Part.BODY, False, view("s32[2]", 3))
VALUES, NAMES = [LOADED, NEGATED, ZERO, TOTAL], ["negate.32.v", "add.s32"]
CODE = fusion.StripCode(
    2, 4, 1, 256, NAMES, [view("s32[8]"), INDEX], VALUES, [IN_PLACE, WRITTEN], []
)
STRIPS, LONG_FOLDS = fusion.Strips(2, 2, CODE), fusion.LongFolds(2, 1, CODE)


def fusing(**changes):
    return STRIPS.replace(code=CODE.replace(**changes))


def assembling(dims, *pieces):
    assembly = fusion.Assembly(dims, [fusion.Piece(at, view(shape)) for at, shape in pieces])
    values = [LOADED.replace(action=Action.ASSEMBLE), *VALUES[1:]]
    return fusing(values=values, assemblies=[assembly])


def fusing_value(value, **changes):
    return fusing(values=[each.replace(**changes) if each is value else each for each in VALUES])


def scalars(*statements, variables=()):
    """A program of four values, the first an s32 constant, with an input and 16 local bytes."""
    constants, inputs = [scalar.Constant(0, 4, 7, 0)], [view("s32[4]")]
    return scalar.ScalarLoop(
        scalar.ScalarCode(4, constants, variables, inputs, [], [16], statements)
    )


def window(limit=3, stride=4, offset=0, value=2):
    return scalar.Access(False, 1, S32, False, [scalar.Start(0, limit, stride)], [value], [offset])


ADD, VARIABLE = scalar.Compute("add.32", 1, 1, [0, 0]), scalar.Variables(S32, 3, 1)


def summing(**changes):
    return POOL.replace(reduction=SUM.replace(**changes))


def summing_array(**changes):
    return summing(arrays=[REDUCED.replace(**changes)])


REFUSALS = {
    # name: (a part of the message, the steps)
    "unknown_step": ("unknown step Unheard", Unheard(0)),
    # Fusions.
    "empty_fusion": ("fusion is empty", fusing(inner=0)),
    "strip_past_its_period": ("empty or too large", STRIPS.replace(period=1)),
    "strip_of_no_rows": ("empty or too large", LONG_FOLDS.replace(rows=0)),
    "uneven_period": ("do not cover", fusing(outer=3, values=[], outputs=[])),
    "broken_rows": (
        "not one range",
        LONG_FOLDS.replace(code=CODE.replace(inner=2, values=[], outputs=[])),
    ),
    "vast_fusion": ("fusion is too large", STRIPS.replace(code=CODE.replace(outer=2**60))),
    "register_not_aligned": ("not aligned", fusing_value(LOADED, offset=2)),
    "register_of_odd_width": ("not aligned", fusing_value(LOADED, width=3)),
    "register_past_its_memory": ("outside its memory", fusing_value(LOADED, offset=228)),
    "own_operand": ("before it is made", fusing_value(NEGATED, first=1)),
    "operand_of_a_later_part": ("before it is made", fusing_value(LOADED, part=Part.EPILOGUE)),
    "no_such_input": ("no such name or input", fusing_value(LOADED, item=2)),
    "short_input": ("does not fit", fusing(inputs=[view("s32[7]"), INDEX])),
    "pointed_vector": ("only a single value", fusing_value(LOADED, action=Action.POINT)),
    "narrow_result": ("wrong width", fusing_value(NEGATED, width=2)),
    "short_operand": ("operand has the wrong size", fusing_value(NEGATED, level=Level.FOLDED)),
    "fold_of_a_scalar": ("operands have the wrong size", fusing_value(TOTAL, first=2)),
    "repeat_to_fewer": ("repeated value", fusing_value(TOTAL, action=Action.REPEAT)),
    "table_of_no_axis": ("a table or", fusing_value(NEGATED, action=Action.LOOK_UP, item=1)),
    "pieces_of_one_axis": ("not fit its fusion", assembling([8], ([0], "s32[8]"))),
    "piece_past_the_edge": ("not fit its array", assembling([2, 4], ([0, 1], "s32[2,4]"))),
    "missing_piece": ("do not fill", assembling([2, 4], ([0, 0], "s32[1,4]"))),
    "narrow_iota": ("32 or 64 bits", fusing_value(LOADED, action=Action.COUNT, width=1)),
    "no_such_value": ("names no value", fusing(outputs=[WRITTEN.replace(value=4)])),
    "single_output": ("a single value", fusing(outputs=[WRITTEN.replace(value=2)])),
    "early_output": ("before it is made", fusing(outputs=[WRITTEN.replace(part=Part.PROLOGUE)])),
    "input_in_place": ("in its output", fusing(outputs=[IN_PLACE.replace(value=0)])),
    "in_place_in_an_argument": (
        "not donated",
        fusing(outputs=[IN_PLACE.replace(view=view("s32[8]", 0, ARGUMENT))]),
    ),
    # Scalar programs.
    "value_past_the_end": ("no such value", scalars(ADD.replace(first_result=4))),
    "results_past_the_end": ("no such value", scalars(scalar.Compute("not.32", 2, 3, [0] * 3))),
    "value_of_another_width": ("wrong width", scalars(ADD.replace(primitive="add.c128"))),
    "value_set_twice": ("set twice", scalars(ADD, ADD)),
    "value_not_yet_set": ("not set", scalars(ADD.replace(operands=[0, 1]))),
    "value_out_of_its_block": (
        "not set",
        scalars(scalar.Choose(0, [1]), ADD, scalar.Compute("not.32", 2, 1, [1])),
    ),
    "uneven_operands": ("number of operands", scalars(ADD.replace(count=2, operands=[0] * 3))),
    "unknown_primitive": ("no elementwise loop", scalars(ADD.replace(primitive="no_such.32"))),
    "assignment_to_a_constant": ("set twice", scalars(scalar.Assign([0], [0]))),
    "assignment_of_nothing": ("no source", scalars(scalar.Assign([3], []), variables=[VARIABLE])),
    "idle_variable": ("never assigned", scalars(variables=[VARIABLE])),
    "block_past_the_end": ("runs past", scalars(scalar.Choose(0, [1, 1]), ADD)),
    "choice_of_no_block": ("no branch", scalars(scalar.Choose(0, []))),
    "loop_on_a_number": ("wrong width", scalars(scalar.Iterate(0, 0))),
    "deep_scalar_blocks": (
        "too deeply",
        scalars(*[scalar.Choose(0, [length]) for length in reversed(range(600))]),
    ),
    "window_past_the_end": ("outside its array", scalars(window(offset=4))),
    "window_before_the_start": ("outside its array", scalars(window(stride=-4, offset=8))),
    "window_of_no_array": ("names no array", scalars(window().replace(array=2))),
    "window_lacks_values": ("a value for each", scalars(window().replace(values=[]))),
    "window_writes_an_input": ("to an input", scalars(window().replace(is_write=True, array=0))),
    # Views.
    "past_the_end": ("outside its buffer", read(view("f32[9]", 0, ARGUMENT))),
    "before_the_start": ("outside its buffer", read(F4._replace(strides=(-1,)))),
    "past_a_constant": ("outside its buffer", read(view("f32[8]", 0, CONSTANT, offset=4))),
    "no_such_slot": ("names no buffer", read(view("f32[1]", 0, Buffer(4, argument=2)))),
    "negative_dimension": ("out of range", Copy(F4, F4._replace(dims=(-4,)))),
    "too_many_axes": ("out of range", Copy(F4, F4._replace(dims=(1,) * 999, strides=(0,) * 999))),
    "too_many_elements": ("overflows", Copy(F4, F4._replace(dims=(2**40,) * 2, strides=(0, 0)))),
    "vast_stride": ("stride is too long", read(view("u8[1]", strides=(-(2**63),)))),
    "misaligned": ("not aligned", read(F4._replace(offset=2))),
    "writes_a_constant": ("writes to a constant", Copy(view("f32[4]", 0, CONSTANT), F4)),
    "writes_an_argument": ("not donated", Copy(view("f32[4]", 0, ARGUMENT), F4)),
    "output_repeats": ("repeats elements", Copy(F4._replace(strides=(0,)), F4)),
    "output_overlaps_input": ("overlaps", DOT.replace(out=view("f32[2]", 1, offset=276))),
    "outputs_overlap": ("overlaps", SORT.replace(positions=view("s32[4]"))),
    # Shifts.
    "locate_past_the_end": ("locates a view outside", locate(highest=2**30), read(shifted())),
    "locate_before_the_start": ("locates a view outside", locate(lowest=-1), read(shifted())),
    "locate_backwards": ("locates a view outside", locate(stride=-4), read(shifted())),
    "locate_overflows": ("overflows", locate(highest=2**62)),
    "locate_nowhere": ("no valid value", locate(lowest=7)),
    "locate_into_a_float": ("one s64", locate().replace(shift=view("f64[]"))),
    "locate_by_a_float": ("one integer", locate().replace(terms=[Term(view("f32[]"), 0, 0, 0)])),
    "never_located": ("no step locates", read(shifted())),
    "shift_past_the_array": ("outside its buffer", locate(), read(shifted(highest=28))),
    "shift_of_no_value": ("no valid value", locate(), read(shifted(8, 0))),
    # Control.
    "float_predicate": ("one integer", While([], view("f32[]"), [], None)),
    "negative_trips": ("out of range", Repeat(-1, [], None)),
    "empty_branch_index": ("one integer", Branch(view("s32[0]"), [[]])),
    "no_branch": ("no branch", Branch(INDEX, [])),
    "host_writes_an_argument": ("not donated", HOST.replace(outputs=[view("f32[4]", 0, ARGUMENT)])),
    "short_rng_counter": ("two u64", RNG.replace(counter=view("u64[1]"))),
    "short_lap": ("rows of two", LAP.replace(state=view("s64[1,1]"))),
    # Kernels.
    "copy_sizes": ("sides differ", Copy(F4, view("f32[3]", 1))),
    "copy_widths": ("sides differ", Copy(F4, view("f16[4]", 1))),
    "dot_types": ("types", DOT.replace(lhs=view("f16[2,3]", 1))),
    "dot_sizes": ("dimensions differ", DOT.replace(lhs=view("f32[2,2]", 1))),
    "dot_gaps": ("not contiguous", DOT.replace(out=view("f32[2]", strides=(2,)))),
    "epilogue_gaps": (
        "has gaps",
        CONV.replace(out=CONV.out._replace(strides=(0, 0, 0, 2)), epilogue=Epilogue([], None)),
    ),
    "epilogue_stages": ("too many", DOT.replace(epilogue=Epilogue([BIAS] * 7, None))),
    "stage_repeats": ("not fit", DOT.replace(epilogue=Epilogue([BIAS.replace(repeats=0)], None))),
    "stage_bounds": (
        "not fit",
        DOT.replace(epilogue=Epilogue([Stage(Operation.CLAMP, view("f32[1]", 3), 1)], None)),
    ),
    "tail_size": (
        "does not fit its product",
        DOT.replace(
            epilogue=Epilogue([], fusion.Strips(3, 3, fusion.StripCode(3, 1, 1, 0, *[[]] * 5)))
        ),
    ),
    "chain_input": ("no dense image", CHAIN.replace(input=view("f32[4,2]", 1))),
    "chain_layers": ("too many layers", CHAIN.replace(layers=[LAYER] * 4)),
    "chain_output": ("output does not fit", CHAIN.replace(out=view("f32[1,2,2,1]"))),
    "layer_kernel": ("kernel does not fit", chain_of(kernel=view("f32[1,1,3]", 2))),
    "layer_size": ("wrong size", chain_of(width=2**40)),
    "layer_window": ("not a plain one", chain_of(window=[AXIS, AXIS.replace(padding_low=-1)])),
    "layer_tail": ("other arrays", chain_of(epilogue=Epilogue([], ARRAY_TAIL))),
    "layer_stage": (
        "other arrays",
        chain_of(epilogue=Epilogue([Stage(Operation.ADD, view("f32[3]", 3), 1)], None)),
    ),
    "slabs_two_depthwise": ("cannot run in slabs", SLABS.replace(pointwise=LAYER)),
    "slabs_large": (
        "cannot run in slabs",
        SLABS.replace(
            out=view("f32[1,3,3,2]"),
            depthwise=LAYER.replace(height=3, width=3, window=[AXIS.replace(stride=16)] * 2),
        ),
    ),
    "narrow_conv_rank": ("wrong input", NARROW_CONV.replace(taps=[2, 1])),
    "narrow_conv_taps": ("do not fit", NARROW_CONV.replace(taps=[3])),
    "narrow_conv_holes": (
        "do not fit",
        NARROW_CONV.replace(window=[AXIS.replace(input_dilation=2)]),
    ),
    "narrow_conv_padding": (
        "all padding",
        NARROW_CONV.replace(window=[AXIS.replace(padding_low=9)]),
    ),
    "conv_types": ("type", CONV.replace(kernel=view("f64[1,1,1,2]", 2))),
    "conv_features": ("dimensions differ", CONV.replace(kernel=view("f32[1,1,2,2]", 2))),
    "conv_vast_kernel": (
        "too large",
        CONV.replace(kernel=CONV.kernel._replace(dims=(1, 1, 1, 2**62), strides=(0,) * 4)),
    ),
    "conv_rank": ("wrong rank", CONV.replace(window=[])),
    "conv_stride": ("not positive", CONV.replace(window=[AXIS.replace(stride=0)])),
    "conv_padding": ("overflows", CONV.replace(window=[AXIS.replace(padding_low=2**62)])),
    "solve_types": ("type", SOLVE.replace(a=view("s32[2,2]", 1))),
    "solve_not_square": ("dimensions of", SOLVE.replace(a=view("f32[2,3]", 1))),
    "solve_right_side": ("dimensions of", SOLVE.replace(b=view("f32[2,2]", 2))),
    "cholesky_sizes": ("dimensions of", CHOLESKY.replace(factor=view("f32[2,1]"))),
    "lu_pivot_count": ("dimensions of", LU.replace(pivots=view("s32[1]", 1))),
    "lu_gaps": ("not dense", LU.replace(pivots=LU.pivots._replace(strides=(2,)))),
    "lu_batch": ("dimensions of", LU.replace(status=view("s32[2]", 2))),
    "qr_rank": ("too few axes", QR.replace(a=view("f32[2]", 5))),
    "qr_types": ("types of", QR.replace(taus=view("f64[2]", 1))),
    "qr_no_batch": ("is empty", QR.replace(a=view("f32[0,2,2]", 5))),
    "reflector_count": ("reflectors", REFLECT.replace(out=view("f32[2,1]"))),
    "band_length": ("dimensions of", BANDS.replace(above=view("f32[1]", 1))),
    "spectrum_not_square": ("Jacobi", SPECTRUM.replace(a=view("f32[2,3]", 5))),
    "lapack_rows": ("does not know", LAPACK.replace(settings=[1, 3])),
    "lapack_letter": ("does not know", LAPACK.replace(routine=linalg.Routine.SYTRD)),
    "lapack_settings": ("two settings", LAPACK.replace(settings=[1])),
    "lapack_results": ("lacks a result", LAPACK.replace(results=LAPACK.results[:2])),
    "lapack_not_square": ("not square", LAPACK.replace(a=view("f32[2,3]", 5))),
    "diagonalize_wide": ("is wide", DIAGONAL.replace(a=view("f32[2,3]", 5))),
    "diagonalize_vectors": ("dimensions of", DIAGONAL.replace(left=view("f32[2,1]"))),
    "fft_types": ("type", FFT.replace(input=view("f64[4]", 2))),
    "fft_axes": ("needs axes", FFT.replace(axes=2)),
    "fft_lengths": ("do not fit", FFT.replace(out=view("c64[2]"))),
    "sample_seed": ("do not fit", SAMPLE.replace(seed=view("u32[]", 2))),
    "sample_type": ("types or sizes", SAMPLE.replace(samples=view("s8[1,2]"))),
    "sample_no_class": ("types or sizes", SAMPLE.replace(logits=view("f32[1,0]", 1))),
    "gather_float_indices": ("does not fit its", GATHER.replace(indices=view("f32[2,1]", 2))),
    "gather_few_indices": ("differ in size", GATHER.replace(indices=view("s32[1,1]", 2))),
    "gather_window": ("does not fit its operand", GATHER.replace(operand=view("f32[4,2]", 1))),
    "gather_axis": ("invents an axis", GATHER.replace(map=ROWS.replace(start_axes=[2]))),
    "gather_skips": ("skips an axis", GATHER.replace(map=ROWS.replace(index_axes=[-1, -1]))),
    "gather_gaps": ("gaps", GATHER.replace(result=view("f32[2,3]", strides=(4, 1)))),
    "scatter_combiner": ("out of range", SCATTER.replace(combiner=len(Combiner))),
    "scatter_types": ("arrays differ", SCATTER.replace(updates=view("s32[2,3]", 2))),
    "scatter_gaps": ("gaps", SCATTER.replace(target=view("f32[4,3]", strides=(4, 1)))),
    "scatter_no_update": ("arrays differ", GENERAL.replace(updates=[])),
    "scatter_function": ("wrong signature", GENERAL.replace(combiner=function("f32[]"))),
    "sort_nothing": ("no rows", SORT.replace(outputs=[])),
    "sort_inputs": ("inputs differ", SORT.replace(inputs=[*SORT.inputs, view("f32[3]", 3)])),
    "sort_outputs": ("outputs differ", SORT.replace(outputs=[view("f64[4]")])),
    "sort_keeps_too_many": ("past its limits", SORT.replace(outputs=[view("f32[5]")])),
    "sort_no_key": ("past its limits", SORT.replace(keys=[])),
    "sort_key": ("not an input", SORT.replace(keys=[KEY.replace(input=1)])),
    "sort_narrow_key": (
        "no order",
        SORT.replace(inputs=[view("s4[4]", 1)], outputs=[view("s4[4]")]),
    ),
    "sort_positions": ("positions", SORT.replace(positions=view("s32[3]", 2))),
    "sort_drops": ("drops elements", COMPARE.replace(outputs=[view("pred[3]")])),
    "sort_comparator": ("wrong signature", COMPARE.replace(less=PAIR)),
    "reduce_nothing": ("no input", summing(arrays=[])),
    "reduce_initial": ("initial value", summing_array(initial=view("f32[0]"))),
    "reduce_output": ("output does not fit", summing_array(output=view("f16[4]"))),
    "reduce_combiner": ("no loop", summing(combiner=windows.BuiltIn(Combiner.BIT_OR))),
    "reduce_function": ("wrong signature", summing(combiner=function("f64[]", "f64[]"))),
    "window_rank": ("wrong rank", POOL.replace(window=[])),
    "window_stride": ("stride or dilation", POOL.replace(window=[SLIDE.replace(stride=0)])),
    "window_reach": ("reaches too far", POOL.replace(window=[SLIDE.replace(low=2**61)])),
    "window_positions": ("positions", POOL.replace(window=[SLIDE.replace(positions=5)])),
    "totals_axis": ("lacks the axis", TOTALS.replace(axis=1)),
    "totals_sizes": (
        "differ in size",
        TOTALS.replace(reduction=summing_array(output=view("f32[3]")).reduction),
    ),
    "argmax_empty": ("is empty", ARGMAX.replace(input=view("f32[0]"))),
    "argmax_sizes": ("do not fit", ARGMAX.replace(input=view("f32[4,2]", 1))),
    "route_sizes": ("do not fit", ROUTE.replace(output=view("f32[3]"))),
    "route_functions": ("wrong signature", ROUTE.replace(method=windows.Functions(PAIR, PAIR))),
}


def assert_refused(plan, message):
    with pytest.raises(hlite.Error, match=f"invalid plan: .*{message}"):
        load_plan(plan)


def test_the_steps_that_the_refusals_start_from_load():
    steps = CHAIN, DOT, CONV, SOLVE, CHOLESKY, SAMPLE, GATHER, SCATTER, GENERAL, SORT, COMPARE, POOL
    others = SLABS, NARROW_CONV, TOTALS, ARGMAX, ROUTE, LAP, RNG, HOST, locate(), read(shifted())
    programs = STRIPS, LONG_FOLDS, scalars(ADD, window(), window(stride=-4, offset=12, value=3))
    algorithms = LU, QR, REFLECT, BANDS, SPECTRUM, LAPACK, DIAGONAL, FFT
    assert load_plan(plan_of(*steps, *others, *programs, *algorithms)).run(()) is None


@pytest.mark.parametrize("name", REFUSALS)
def test_a_faulty_step_is_refused(name):
    message, *steps = REFUSALS[name]
    assert_refused(plan_of(*steps), message)


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([view("f32[8]", 0, ARGUMENT)], "not a donated argument"),
        ([view("f32[8]", 0, Buffer(32, argument=2))], "not a donated argument"),
        ([view("f32[8]", 0, DONATED)] * 2, "of its own"),
        ([view("f32[9]", 0, DONATED)], "does not fit its argument"),
        ([F4._replace(dims=(2**40, 2**40))], "overflows"),
        ([F4._replace(dims=(0, 2**40, 2**40))], "overflows"),
    ],
)
def test_a_faulty_signature_is_refused(results, message):
    assert_refused(plan_of(results=results), message)


def test_blocks_nest_as_deeply_as_modules_do_and_never_to_the_end_of_the_stack():
    plan = plan_of(Repeat(1, [], None))

    def nested(depth):
        start, repeat = plan.words[:-4], plan.words[-4:-1]  # A block of one step, and its count.
        return plan._replace(words=np.concatenate([start, np.tile(repeat, depth), [0]]))

    load_plan(nested(MAX_CALL_DEPTH))
    assert_refused(nested(100_000), "nested too deeply")


def test_another_version_is_refused():
    plan = plan_of()
    plan.words[0] += 1
    assert_refused(plan, f"its version is {VERSION + 1}, not {VERSION}")


def test_a_plan_of_any_other_length_is_refused():
    plan = plan_of(While([locate()], INDEX, [read(shifted()), GENERAL], None), HOST)
    for length in range(len(plan.words)):
        assert_refused(plan._replace(words=plan.words[:length]), "")
    assert_refused(plan._replace(words=np.append(plan.words, 0)), "left over")


def test_each_import_needs_a_function():
    assert_refused(plan_of(HOST)._replace(imports=[]), "has no function")


@pytest.mark.parametrize(("written", "first"), [(2**40, 6), (-(2**40), 0), (11, 2)])
def test_a_shift_that_another_step_overwrites_stays_inside_its_array(written, first):
    result = view("f32[2]", 0, Buffer(8))
    result.buffer.result = 0
    overwrite = Copy(view("s64[]"), view("s64[]", 0, Buffer(8, constant=np.array(written))))
    plan = plan_of(locate(), overwrite, Copy(result, shifted()), results=[result])
    values = np.arange(8, dtype=np.float32)
    assert load_plan(plan).run((values, values.copy()))[0].tolist() == [first, first + 1]
