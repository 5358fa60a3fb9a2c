// One vector loop for a run of cheap primitives, whose intermediate values stay in registers.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "native/pages.h"

namespace hlite::native {

// Values are numbered: the inputs, and then the result of each application. Their elements come in
// groups, each of as many as an input or an output has `offsets`.
struct Recipe {
  // Element j of group i lies `i * step + offsets[j]` elements into the array.
  struct Place {
    int array;
    std::vector<int64_t> offsets = {0};

    auto operator<=>(const Place&) const = default;
  };

  struct Array {
    int width;
    int64_t step;

    auto operator<=>(const Array&) const = default;
  };

  struct Input {
    Place place;
    std::optional<uint64_t> bits = {};  // Those of all its elements, if they are known.

    auto operator<=>(const Input&) const = default;
  };

  struct Output {
    Place place;
    int value;

    auto operator<=>(const Output&) const = default;
  };

  struct Application {
    std::string primitive;
    std::vector<int> operands;
    int width;  // Of its result.

    auto operator<=>(const Application&) const = default;
  };

  std::vector<Array> arrays;  // Each is either read or written.
  std::vector<Input> inputs;
  std::vector<Application> applications;
  std::vector<Output> outputs;

  int width_of(int value) const {
    return value < std::ssize(inputs) ? arrays[inputs[value].place.array].width
                                      : applications[value - inputs.size()].width;
  }

  auto operator<=>(const Recipe&) const = default;
};

// Immutable. It gives the bits that the primitives' own loops give.
class Map {
 public:
  static constexpr size_t kMostArrays = 64;

  // Whether the primitive may be part of a recipe.
  static bool takes(const std::string& primitive);
  // The widths of the recipe are those that its primitives have. Equal recipes of one thread share
  // their code. Null if there is to be no machine code, or if the recipe is too large.
  static std::shared_ptr<const Map> of(const Recipe& recipe);

  Map(Pages pages, int array_count) : pages_(std::move(pages)), array_count_(array_count) {}

  // Array i starts at `address_of(i)`.
  //
  // Bounds:   touches only the elements of `count` groups. It cannot be stopped, so keep that
  // small. Aliasing: an output may lie just where an input of the same width does.
  template <class AddressOf>
  void run(int64_t count, AddressOf address_of) const {
    alignas(64) std::array<intptr_t, kWorkspaceBytes / sizeof(intptr_t)> workspace;
    workspace[0] = count;
    for (int at = 0; at < array_count_; ++at) {
      workspace[1 + at] = reinterpret_cast<intptr_t>(address_of(at));
    }
    reinterpret_cast<int (*)(void*)>(pages_.get())(workspace.data());
  }

 private:
  static constexpr int64_t kWorkspaceBytes = 4096;

  Pages pages_;
  int array_count_;
};

}  // namespace hlite::native
