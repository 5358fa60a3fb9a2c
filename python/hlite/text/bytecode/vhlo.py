"""VHLO, the versioned form of StableHLO: each op's attributes, and their plain StableHLO form."""

from hlite.text.stablehlo.attributes import Attributes, convolution_axes
from hlite.text.stablehlo.types import ForeignType

_GROUPS = "replica_groups channel_id"
_GLOBAL = f"{_GROUPS} use_global_device_ids"
_CONVOLUTION = """window_strides lhs_dilation rhs_dilation window_reversal feature_group_count
    batch_group_count precision_config input_batch_dimension input_feature_dimension
    input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension
    kernel_spatial_dimensions output_batch_dimension output_feature_dimension
    output_spatial_dimensions"""
_CUSTOM_CALL = """call_target_name has_side_effect backend_config api_version called_computations
    operand_layouts result_layouts output_operand_aliases"""
_DOT = """lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions
    rhs_contracting_dimensions precision_config"""
_ALGORITHM = """lhs_precision_type rhs_precision_type accumulation_type lhs_component_count
    rhs_component_count num_primitive_operations allow_imprecise_accumulation"""
_COMPRESSIONS = "block_scaling_config", "sparsity_config"
_GATHER = "offset_dims collapsed_slice_dims start_index_map index_vector_dim indices_are_sorted"
_GATHER_BATCH = "operand_batching_dims start_indices_batching_dims"
_SCATTER = """update_window_dims inserted_window_dims scatter_dims_to_operand_dims index_vector_dim
    indices_are_sorted unique_indices"""
_TRANSFER = "channel_id channel_type is_host_transfer"
_WITH_ACCURACY = """cbrt cosine exponential exponential_minus_one log log_plus_one logistic rsqrt
    sine sqrt tan tanh"""

# The attributes of each version of an op, from the first on. Other ops have one version, and none.
_VERSIONS: dict[str, list[str]] = {
    **{name: ["", "result_accuracy"] for name in _WITH_ACCURACY.split()},
    "all_gather": [f"all_gather_dim {_GLOBAL}"] * 2,
    "all_reduce": [_GLOBAL] * 2,
    "all_to_all": [f"split_dimension concat_dimension split_count {_GROUPS}"] * 2,
    "batch_norm_grad": ["epsilon feature_index"],
    "batch_norm_inference": ["epsilon feature_index"],
    "batch_norm_training": ["epsilon feature_index"],
    "broadcast": ["broadcast_sizes"],
    "broadcast_in_dim": ["broadcast_dimensions"],
    "call": ["callee"],
    "cholesky": ["lower"],
    "collective_broadcast": [_GROUPS, f"{_GROUPS} has_dynamic_root"],
    "collective_permute": ["source_target_pairs channel_id"],
    "collective_reduce": [f"{_GLOBAL} has_dynamic_root"],
    "compare": ["comparison_direction compare_type"],
    "composite": ["name composite_attributes decomposition version"] * 2,
    "concatenate": ["dimension"],
    "constant": ["value"],
    "convolution": [f"{_CONVOLUTION} padding"],
    "cross-replica-sum": ["replica_groups"],
    "custom_call": [_CUSTOM_CALL, f"{_CUSTOM_CALL} result_tilings"],
    "dot": ["precision_config"],
    "dot_general": [_DOT, f"{_DOT} {_ALGORITHM}", f"{_DOT} {_ALGORITHM} {' '.join(_COMPRESSIONS)}"],
    "dynamic_broadcast_in_dim": [
        "broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions"
    ],
    "dynamic_conv": [f"{_CONVOLUTION} padding", _CONVOLUTION],
    "dynamic_gather": [_GATHER, f"{_GATHER} {_GATHER_BATCH}"],
    "dynamic_iota": ["iota_dimension"],
    "dynamic_slice": ["slice_sizes"],
    "einsum": ["einsum_config"],
    "exp2": ["result_accuracy"],
    "fft": ["fft_type fft_length"],
    "func": ["sym_name function_type sym_visibility arg_attrs res_attrs"],
    "gather": [f"{_GATHER} slice_sizes", f"{_GATHER} {_GATHER_BATCH} slice_sizes"],
    "get_dimension_size": ["dimension"],
    "get_tuple_element": ["index"],
    "infeed": ["infeed_config layout"],
    "iota": ["iota_dimension"],
    "log2": ["result_accuracy"],
    "map": ["dimensions"],
    "outfeed": ["outfeed_config"],
    "pad": ["edge_padding_low edge_padding_high interior_padding"],
    "recv": [_TRANSFER, f"{_TRANSFER} source_target_pairs"],
    "reduce": ["dimensions"],
    "reduce_precision": ["exponent_bits mantissa_bits"],
    "reduce_scatter": [f"scatter_dimension {_GLOBAL}"],
    "reduce_window": ["window_dimensions window_strides base_dilations window_dilations padding"],
    "reverse": ["dimensions"],
    "rng": ["rng_distribution"],
    "rng_bit_generator": ["rng_algorithm"],
    "scatter": [_SCATTER, f"{_SCATTER} input_batching_dims scatter_indices_batching_dims"],
    "select_and_scatter": ["window_dimensions window_strides padding"],
    "send": [_TRANSFER, f"{_TRANSFER} source_target_pairs"],
    "set_dimension_size": ["dimension"],
    "slice": ["start_indices limit_indices strides"],
    "sort": ["dimension is_stable"],
    "torch_index_select": ["dim batch_dims"],
    "transpose": ["permutation"],
    "triangular_solve": ["left_side lower unit_diagonal transpose_a"],
    "unary_einsum": ["einsum_config"],
}

# VHLO has the fields of these structures as attributes of the op itself.
_STRUCTURES = {
    "dot_general": "dot_dimension_numbers",
    "dynamic_gather": "dimension_numbers",
    "gather": "dimension_numbers",
    "scatter": "scatter_dimension_numbers",
}


def property_names(versioned: str) -> list[str] | None:
    """In the order in which they are stored. None if this version of the op is unknown."""
    name, _, version = versioned.rpartition("_v")
    for number, names in enumerate(_VERSIONS.get(name, [""]), 1):
        if version == str(number):
            return sorted(names.split())
    return None


def as_stablehlo(versioned: str, attributes: Attributes) -> str:
    """Gives the op's full name, and changes its attributes to suit."""
    name = versioned.rpartition("_v")[0]
    if name in _STRUCTURES:
        attributes[_STRUCTURES[name]] = Attributes(attributes)
    elif name in ("convolution", "dynamic_conv"):
        attributes["dimension_numbers"] = convolution_axes(attributes)
    elif name == "custom_call":
        if attributes.get("operand_layouts") == () == attributes.get("result_layouts"):
            del attributes["operand_layouts"], attributes["result_layouts"]
        if attributes.get("backend_config") == "{}" and attributes.get("api_version") == 4:
            del attributes["backend_config"]
    elif name == "func" and attributes.get("sym_visibility") == "":
        del attributes["sym_visibility"]
    for each in _COMPRESSIONS:
        if attributes.get(each) == ForeignType("none"):
            del attributes[each]
    if "channel_id" in attributes:
        attributes["channel_handle"] = f"handle = {attributes.integer('channel_id')}"
    return f"func.{name}" if name in ("func", "call") else f"stablehlo.{name}"
