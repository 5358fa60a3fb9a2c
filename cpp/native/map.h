// One vector loop for a run of cheap primitives, whose intermediate values stay in registers.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "native/pages.h"

namespace hlite::native {

// Values are numbered: the inputs, and then the result of each application.
struct Recipe {
  struct Input {
    int width;
    bool is_single;                     // Then one element stands for all.
    std::optional<uint64_t> bits = {};  // Those of that element, if they are known.

    auto operator<=>(const Input&) const = default;
  };

  struct Application {
    std::string primitive;
    std::vector<int> operands;
    int width;  // Of its result.

    auto operator<=>(const Application&) const = default;
  };

  std::vector<Input> inputs;
  std::vector<Application> applications;
  std::vector<int> outputs;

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

  explicit Map(Pages pages) : pages_(std::move(pages)) {}

  // The arrays of the inputs and then those of the outputs are `table[places[i]]`.
  //
  // Bounds:   touches nothing past `count` elements. It cannot be stopped, so keep that small.
  // Aliasing: an output may equal an input of the same width.
  void run(std::byte* const* table, std::span<const int32_t> places, int64_t count) const {
    alignas(64) std::array<intptr_t, kWorkspaceBytes / sizeof(intptr_t)> workspace;
    workspace[0] = count;
    for (size_t at = 0; at < places.size(); ++at) {
      workspace[1 + at] = reinterpret_cast<intptr_t>(table[places[at]]);
    }
    reinterpret_cast<int (*)(void*)>(pages_.get())(workspace.data());
  }

 private:
  static constexpr int64_t kWorkspaceBytes = 4096;

  Pages pages_;
};

}  // namespace hlite::native
