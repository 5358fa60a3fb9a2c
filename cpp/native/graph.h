// Nodes in the order in which they run. Each is set once.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "native/node.h"

namespace hlite::native {

// A comparison of general registers.
struct Test {
  Condition condition;
  Lane lane;
  Id a, b;

  // An `op` that compares so.
  Node node(Op op, Kind kind = {}, Id c = kNone, Id d = kNone) const {
    return {op, kind, {a, b, c, d}, 0, static_cast<uint8_t>(condition), lane};
  }
};

// Where two ways meet: a loop's entry and its end, or a branch's two blocks.
struct Join {
  std::vector<Id> phis;
  std::array<std::vector<Id>, 2> sources;  // For each way, one a phi.
};

// A call of a C++ function that takes integers and pointers.
struct Call {
  struct Argument {
    int64_t value;
    bool is_in_workspace;  // Then it is the address at that offset.
  };

  intptr_t function;
  std::vector<Argument> arguments;
  bool may_fail;  // Then it returns an int, and unless that is 0 the code returns it at once.
  int64_t fuel;
};

// Machine code burns a unit of fuel for about every cycle, and looks at the clock when it is out.
inline constexpr int64_t kFullTank = 1 << 16;

class Graph {
 public:
  using Table = std::array<uint32_t, 8>;

  static constexpr int kNoTile = -1;

  // The nodes of a block.
  struct Chain {
    Id first = kNone, last = kNone;
  };

  Graph();

  const Node& operator[](Id id) const { return nodes[id]; }

  // Every lane has these bits.
  Id constant(Kind kind, uint64_t bits);
  Id table(Kind kind, const Table& words);

  // Adds a node that has no effect and cannot fail, unless an equal one is at hand. It goes before
  // every loop that it does not depend on, but not before `after`.
  Id add(Node node, Id after = kNone);
  // The same, but a new node comes right after `anchor`.
  Id insert(const Node& node, Id anchor);
  // Adds a node here.
  Id append(const Node& node);

  // `a` and `b` are in general registers.
  Test test(Condition condition, Lane lane, Id a, Id b) const;
  // Whether a general register is not zero.
  Test test(Id truth);

  // A phi belongs to the innermost open block: a loop's own, or the one around a branch.
  Id phi(Kind kind);
  void open_block(bool is_loop);
  Chain close_block();
  void add_loop(Chain block, const Test& again, Join join);
  void add_branch(const Test& test, Chain first, Chain second, Join join);

  // All but constants and phis.
  std::vector<Id> in_order() const;

  std::vector<Node> nodes;
  std::vector<int> tiles;  // For each node, what `tile` was when it was made. See tiling.h.
  int tile = kNoTile;
  std::vector<Table> tables;
  std::vector<Join> joins;
  std::vector<Call> calls;

 private:
  struct Block {
    int parent, depth;
    bool is_loop, is_open;
    Chain chain;
  };

  Id create(const Node& node, int block);
  void link(Chain chain, int block);
  // Of the open block where a node is at hand, or -1.
  int depth_of(Id id) const;
  // The entry of `known_` that has an equal node, or is empty.
  Id& entry_of(const Node& node);
  Id folded(const Node& node);

  std::vector<Block> blocks_;
  std::vector<int> open_;
  std::vector<int> block_of_;
  std::vector<Id> next_;
  std::vector<Id> known_;  // A hash table.
  size_t known_count_ = 0;
  std::map<Table, int64_t> table_numbers_;
};

}  // namespace hlite::native
