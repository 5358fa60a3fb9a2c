"""Calls, loops, branches, tuples, tokens and sharding annotations."""

from collections.abc import Sequence

from hlite.ir import Instruction, Shape, ops
from hlite.text.stablehlo.attributes import Attributes
from hlite.text.stablehlo.ops.elementwise import ROWS
from hlite.text.stablehlo.ops.registry import find_rule, rule
from hlite.text.stablehlo.site import Results, Site


@rule("composite")
def _composite(site: Site) -> Results:
    """Serializing wraps CHLO's ops in these. Ours are quicker than their expansions, and closer."""
    name = site.attributes.text("name", "")
    is_scan = name == "chlo.scan" and site.regions()
    is_plain = name in ROWS or name in ops.CHLO or name == "chlo.top_k" or is_scan
    if not (name.startswith("chlo.") and is_plain):
        return _call(site)
    site.name = name
    site.attributes = site.attributes.typed("composite_attributes", Attributes, Attributes())
    return find_rule(name)(site)


@rule("func.call")
def _call(site: Site) -> Instruction:
    name = site.attributes.text("callee" if site.name == "func.call" else "decomposition")
    if site.converter.is_only_declared(name):  # So a handler in `custom_calls` can stand for it.
        return site.apply(ops.CustomCall(name, declared_result(site), has_side_effect=True))
    sizes = site.converter.sizes_among(site.operands)
    site.is_repeatable = not sizes
    shapes = [operand.shape for operand in site.operands]
    return site.apply(ops.Call(site.converter.function(name, shapes, sizes)))


@rule("while")
def _while(site: Site) -> Results:
    """What the regions capture joins the state, and the body passes it on unchanged."""
    shapes = [operand.shape for operand in site.operands]
    condition, body = [site.open_region(region, shapes) for region in site.regions(2)]
    captured = list(condition.captures | body.captures)
    next_state = body.add_tuple([*body.results, *map(body.capture, captured)])
    op = ops.While(
        condition.computation_on_tuple(site.computation_name("cond"), captured, condition.root()),
        body.computation_on_tuple(site.computation_name("body"), captured, next_state),
    )
    state = site.emit(ops.Tuple(), *site.operands, *captured)
    return site.unpack(site.emit(op, state), len(shapes))


@rule("if", "case")
def _conditional(site: Site) -> Instruction:
    """Each branch's operand is a tuple of what it captures."""
    (selector,) = site.take(1)
    branches, operands = [], []
    for region in site.regions(2 if site.name == "stablehlo.if" else None):
        scope = site.open_region(region, ())
        name, captured = site.computation_name("branch"), list(scope.captures)
        branches.append(scope.computation_on_tuple(name, captured, scope.root()))
        operands.append(site.emit(ops.Tuple(), *captured))
    return site.emit(ops.Conditional(tuple(branches)), selector, *operands)


@rule("tuple")
def _tuple(site: Site) -> Instruction:
    return site.apply(ops.Tuple())


@rule("get_tuple_element")
def _get_tuple_element(site: Site) -> Instruction:
    return site.apply(ops.GetTupleElement(site.attributes.integer("index")))


@rule("after_all", "create_token")
def _after_all(site: Site) -> Instruction:
    return site.apply(ops.AfterAll())


@rule("mhlo.add_dependency")
def _add_dependency(site: Site) -> Instruction:
    return site.apply(ops.AddDependency())


@rule("mhlo.fusion")
def _fusion(site: Site) -> Instruction:
    return site.apply(ops.Call(site.closed_region(site.regions(1)[0])))


@rule("optimization_barrier")
def _optimization_barrier(site: Site) -> Results:
    if len(site.operands) == 1:
        return site.apply(ops.OptimizationBarrier())
    return site.emit(ops.OptimizationBarrier(), site.apply(ops.Tuple()))


@rule(
    "mhlo.copy",
    "mhlo.domain",
    "sdy.data_flow_edge",
    "sdy.func_data_flow_edge",
    "sdy.propagation_barrier",
    "sdy.reshard",
    "sdy.sharding_constraint",
    "tensor.cast",
)
def _same_value(site: Site) -> Results:
    return site.take(1)


@rule("sdy.sharding_group")
def _sharding_group(site: Site) -> Results:
    return ()


@rule("sdy.named_computation")
def _named_computation(site: Site) -> Instruction:
    shapes = tuple(operand.shape for operand in site.operands)
    return site.apply(ops.Call(site.closed_region(site.regions(1)[0], shapes)))


def declared_result(site: Site) -> Shape:
    return packed([site.result_shape(index) for index in range(len(site.result_types))])


def packed(shapes: Sequence[Shape]) -> Shape:
    """The shape of the one HLO instruction that stands for results of these shapes."""
    return shapes[0] if len(shapes) == 1 else Shape.tuple_of(shapes)
