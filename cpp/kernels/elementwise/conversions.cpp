// Loops that change the element type.
#include "kernels/elementwise/table.h"
#include "simd/math/narrow_floats.h"

namespace hlite::elementwise {
namespace {

template <class Narrow, class... Wide>
void add_resizes(Table& table) {
  using Signed = std::make_signed_t<Narrow>;
  const auto add = [&]<class W>(W) {
    table.light<Narrow>({"extend", kTypeName<Narrow>, kWidthName<W>}, HLITE_CALL(math::convert<W>));
    table.light<Signed>({"extend", kTypeName<Signed>, kWidthName<W>}, HLITE_CALL(math::convert<W>));
    table.light<W>({"truncate", kWidthName<W>, kWidthName<Narrow>},
                   HLITE_CALL(math::convert<Narrow>));
  };
  (add(Wide{}), ...);
}

template <class Float, class... Integer>
void add_integer_conversions(Table& table) {
  const auto add = [&]<class I>(I) {
    table.heavy<I>({"convert", kTypeName<I>, kTypeName<Float>}, 2,
                   HLITE_CALL(math::convert<Float>));
    table.heavy<Float>({"convert", kTypeName<Float>, kTypeName<I>}, 3, HLITE_CALL(op::saturate<I>));
  };
  (add(Integer{}), ...);
}

template <class Format>
void add_byte_float(Table& table, const char* type) {
  table.heavy<float>({"convert.f32", type}, 6, HLITE_CALL(Format::narrow));
  table.heavy<uint8_t>({"convert", type, "f32"}, 4, HLITE_CALL(Format::widen));
}

void add_narrow_floats(Table& table) {
  table.light<float>({"convert.f32.bf16"}, HLITE_CALL(format::bf16::narrow));
  table.light<uint16_t>({"convert.bf16.f32"}, HLITE_CALL(format::bf16::widen));
  table.light<float>({"round_to_bf16.f32"}, HLITE_CALL(format::bf16::nearest));
  const auto round_to_f16 = [](auto x) { return format::f16::widen(format::f16::narrow(x)); };
  if constexpr (kHasFma) {  // Such processors also convert f16 in one instruction.
    table.light<float>({"convert.f32.f16"}, HLITE_CALL(format::f16::narrow));
    table.light<uint16_t>({"convert.f16.f32"}, HLITE_CALL(format::f16::widen));
    table.light<float>({"round_to_f16.f32"}, round_to_f16);
  } else {
    table.heavy<float>({"convert.f32.f16"}, 2, HLITE_CALL(format::f16::narrow));
    table.heavy<uint16_t>({"convert.f16.f32"}, 2, HLITE_CALL(format::f16::widen));
    table.heavy<float>({"round_to_f16.f32"}, 3, round_to_f16);
  }

  add_byte_float<format::f4e2m1fn>(table, "f4e2m1fn");
  add_byte_float<format::f6e2m3fn>(table, "f6e2m3fn");
  add_byte_float<format::f6e3m2fn>(table, "f6e3m2fn");
  add_byte_float<format::f8e3m4>(table, "f8e3m4");
  add_byte_float<format::f8e4m3>(table, "f8e4m3");
  add_byte_float<format::f8e4m3fn>(table, "f8e4m3fn");
  add_byte_float<format::f8e4m3fnuz>(table, "f8e4m3fnuz");
  add_byte_float<format::f8e4m3b11fnuz>(table, "f8e4m3b11fnuz");
  add_byte_float<format::f8e5m2>(table, "f8e5m2");
  add_byte_float<format::f8e5m2fnuz>(table, "f8e5m2fnuz");
  add_byte_float<format::f8e8m0fnu>(table, "f8e8m0fnu");

  table.heavy<double>({"convert_to_odd.f64.f32"}, 2, HLITE_CALL(op::convert_to_odd));
  table.heavy<int64_t>({"convert_to_odd.s64.f64"}, 3, HLITE_CALL(op::convert_to_odd));
  table.heavy<uint64_t>({"convert_to_odd.u64.f64"}, 3, HLITE_CALL(op::convert_to_odd));
}

}  // namespace

void add_conversion_loops(Table& table) {
  add_resizes<uint8_t, uint16_t, uint32_t, uint64_t>(table);
  add_resizes<uint16_t, uint32_t, uint64_t>(table);
  add_resizes<uint32_t, uint64_t>(table);
  add_integer_conversions<float, int32_t, uint32_t, int64_t, uint64_t>(table);
  add_integer_conversions<double, int32_t, uint32_t, int64_t, uint64_t>(table);
  table.light<float>({"convert.f32.f64"}, HLITE_CALL(math::convert<double>));
  table.light<double>({"convert.f64.f32"}, HLITE_CALL(math::convert<float>));
  add_narrow_floats(table);
}

}  // namespace hlite::elementwise
