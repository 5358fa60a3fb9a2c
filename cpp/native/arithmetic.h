// The cheap primitives as nodes, with the bits that cpp/formulas gives.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "native/graph.h"

namespace hlite::native {

enum class Operation : uint8_t {
  other,
  add,
  subtract,
  multiply,
  negate,
  abs,
  sign,
  minimum,
  maximum,
  clamp,
  divide,
  remainder,
  mulhi,
  fma,
  sqrt,
  rsqrt,
  floor,
  ceil,
  round_nearest_even,
  round_nearest_afz,
  round_to_f16,
  round_to_bf16,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  shift_left,
  shift_right_logical,
  shift_right_arithmetic,
  count_leading_zeros,
  popcnt,
  total_order_key,
  convert,
  extend,
  truncate,
  from_f16,
  to_f16,
  from_bf16,
  to_bf16,
  select,
  complex,
  real,
  imag,
  // These give preds.
  equal,
  not_equal,
  less,
  less_equal,
  is_finite,
};

// What a primitive's name says. A type that goes by its width is unsigned.
struct Meaning {
  // Where `compute` can do it.
  enum Reach { kNowhere, kOneLane, kVectors };

  Operation operation = Operation::other;
  Lane lane = Lane::u8, result = Lane::u8;  // Of a complex type, those of its parts.
  bool is_complex = false;                  // Whether its operands are.
  bool is_known = false;                    // Whether its types are all lanes, or complex.

  static Meaning of(std::string_view name);

  bool gives_pred() const { return operation >= Operation::equal; }
  Reach reach() const;
};

// Operands are of Kind::of(meaning.lane, lanes). A result of one lane may be in either kind of
// register, and a pred is what Op::compare gives.
Id compute(Graph& graph, const Meaning& meaning, int lanes, std::span<const Id> operands);

// These three are for vectors whose lanes have 8 or 16 bits. A shift is by a constant.
Id compute_in_lanes(Graph& graph, Operation operation, Kind kind, Id a, Id b = kNone);
// `kind` is that of the bytes. Those at even places (0) and at odd ones (1) each fill a vector.
Id widened_bytes(Graph& graph, Kind kind, Id bytes, int parity);
Id narrowed_to_bytes(Graph& graph, Kind kind, Id even, Id odd);

}  // namespace hlite::native
