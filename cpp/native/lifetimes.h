// When each value of a graph is needed, with its nodes laid out in one line.
#pragma once

#include <array>
#include <climits>
#include <span>
#include <vector>

#include "native/graph.h"
#include "native/target.h"

namespace hlite::native {

// A position is a node's place in the order. A value that a loop uses and does not set is used at
// the loop's end too, so that it lives through every trip. Immediates are not used at all.
struct Lifetimes {
  static constexpr int kNever = INT_MAX;

  struct Use {
    Id value;
    int next;  // The position of its next use.
  };

  struct Life {
    int start = -1;          // A branch's phi is set from the end of the first block on.
    int first_use = kNever;  // And the last:
    int end = -1;
    bool needs_register = false;  // Whether some use cannot take it from memory.
  };

  // Of a loop or a branch.
  struct Extent {
    int begin = 0, end = 0;
    std::vector<Id> invariants;     // What a loop uses and does not set.
    std::array<int, 2> pressure{};  // For each bank, the most values of a loop's own at one time.
    int64_t fuel = 0;               // For one trip.
  };

  Lifetimes(const Graph& graph, const std::vector<Id>& order, const Target& target);

  std::span<const Use> uses_at(int position) const {
    return std::span(uses).subspan(first_uses[position],
                                   first_uses[position + 1] - first_uses[position]);
  }
  bool has_call(int after, int before) const {
    return calls_before[before] > calls_before[after + 1];
  }

  std::vector<Life> lives;      // For each node.
  std::vector<Extent> extents;  // For each join.
  std::vector<Use> uses;
  std::vector<int> first_uses, calls_before;  // For each position, and one more.
};

// Whether that operand of the node is written into its instruction.
bool is_immediate(const Graph& graph, const Target& target, const Node& node, int operand);

}  // namespace hlite::native
