#include "native/narrow_trip.h"

#include <algorithm>

#include "native/arithmetic.h"

namespace hlite::native {
namespace {

using enum Operation;

// Bytes take the first vector. Lanes of 16 bits take both, and stand for the even bytes and the odd
// ones. In memory they lie in another order, which is why all arrays must have one width.
struct Vectors {
  std::array<Id, 2> parts = {kNone, kNone};
  int width = 1;
  bool is_mask = false;  // Of a pred, whatever that width is.
};

class Trip {
 public:
  Trip(Graph& graph, Packer& packer) : graph_(graph), packer_(packer) {}

  Vectors read(const Recipe::Input& input, Recipe::Array array, Address address) {
    const int width = array.width;
    return each_part(width, [&](int part) {
      if (input.bits) return graph_.constant(kind(width), *input.bits);
      if (array.step == 0) return repeated(address, width);
      Node load = make_node(Op::load, kind(width), address.base, address.index);
      load.detail = address.scale;
      return graph_.append(with_number(load, part * packer_.vector_bytes()));
    });
  }

  void write(const Vectors& value, Address address) {
    const Vectors numbers = as_numbers(value);
    for (int part = 0; part < numbers.width; ++part) {
      packer_.store(address, part * packer_.vector_bytes(), numbers.parts[part],
                    kind(numbers.width), 0);
    }
  }

  Vectors compute(const Meaning& meaning, std::vector<Vectors> x) {
    const Operation operation = meaning.operation;
    for (size_t at = operation == select; at < x.size(); ++at) x[at] = as_numbers(x[at]);
    if (operation == extend) return resized(x[0], 2, is_signed(meaning.lane));
    if (operation == truncate) return resized(x[0], 1);
    if (operation == select) return chosen(x[0], x[1], x[2]);
    Vectors result = each_part(x[0].width, [&](int part) {
      return compute_in_lanes(graph_, operation, kind(1).as(meaning.lane), x[0].parts[part],
                              x.back().parts[part]);
    });
    result.is_mask = meaning.gives_pred();
    return result;
  }

 private:
  Kind kind(int width, bool has_sign = false) const {
    return {has_sign ? signed_lane(width) : unsigned_lane(width),
            static_cast<uint8_t>(packer_.vector_bytes())};
  }

  template <class Make>
  static Vectors each_part(int width, Make make) {
    return {{make(0), width == 2 ? make(1) : kNone}, width};
  }

  Id repeated(Address address, int width) {
    const Kind word{Lane::u32, 0};
    const Id one = graph_.add(make_node(Op::load, {unsigned_lane(width), 0}, address.base));
    const Id spread = graph_.constant(word, in_every_lane(1, width));
    const Element filled{graph_.add(make_node(Op::multiply, word, one, spread))};
    return packer_.pack({&filled, 1}, kind(4));
  }

  Vectors resized(const Vectors& x, int width, bool has_sign = false) {
    if (x.width == width) return x;
    return each_part(width, [&](int part) {
      return width == 1 ? narrowed_to_bytes(graph_, kind(1), x.parts[0], x.parts[1])
                        : widened_bytes(graph_, kind(1, has_sign), x.parts[0], part);
    });
  }

  Vectors as_numbers(const Vectors& x) {
    if (!x.is_mask) return x;
    const Id one = graph_.constant(kind(1), 1);
    return {{compute_in_lanes(graph_, bit_and, kind(1), resized(x, 1).parts[0], one), kNone}};
  }

  Vectors chosen(Vectors pred, Vectors a, Vectors b) {
    if (!pred.is_mask) {
      const Id zero = graph_.constant(kind(1), 0);
      pred.parts[0] = compute_in_lanes(graph_, equal, kind(1), pred.parts[0], zero);
      std::swap(a, b);
    }
    const Vectors mask = resized(pred, a.width, true);
    return each_part(a.width, [&](int part) {
      return graph_.add(
          make_node(Op::blend, kind(a.width), mask.parts[part], a.parts[part], b.parts[part]));
    });
  }

  Graph& graph_;
  Packer& packer_;
};

}  // namespace

bool suits_narrow_lanes(const Recipe& recipe) {
  if (recipe.outputs.empty()) return false;
  const int width = recipe.width_of(recipe.outputs[0].value);
  const auto is_dense = [&](const Recipe::Place& place, bool may_stay) {
    const auto [own_width, step] = recipe.arrays[place.array];
    const bool fits = step == 0 ? may_stay : step == 1 && own_width == width;
    return fits && own_width <= 2 && place.offsets.size() == 1 && place.offsets[0] == 0;
  };
  const auto is_narrow = [&](const Recipe::Application& each) {
    const size_t last = each.operands.back();
    const bool is_known = last < recipe.inputs.size() && recipe.inputs[last].bits;
    return each.width <= 2 && (is_known || !each.primitive.starts_with("shift"));
  };
  return std::ranges::all_of(recipe.inputs, [&](auto& x) { return is_dense(x.place, true); }) &&
         std::ranges::all_of(recipe.outputs, [&](auto& x) { return is_dense(x.place, false); }) &&
         std::ranges::all_of(recipe.applications, is_narrow);
}

void add_narrow_trip(const Recipe& recipe, std::span<const Address> addresses, Graph& graph,
                     Packer& packer) {
  Trip trip(graph, packer);
  std::vector<Vectors> values;
  for (const Recipe::Input& input : recipe.inputs) {
    const int array = input.place.array;
    values.push_back(trip.read(input, recipe.arrays[array], addresses[array]));
  }
  for (const Recipe::Application& application : recipe.applications) {
    std::vector<Vectors> operands;
    for (const int operand : application.operands) operands.push_back(values[operand]);
    values.push_back(trip.compute(Meaning::of(application.primitive), std::move(operands)));
  }
  for (const auto& [place, value] : recipe.outputs)
    trip.write(values[value], addresses[place.array]);
}

}  // namespace hlite::native
