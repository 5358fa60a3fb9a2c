// Brings the elements of a body into registers: singly, or side by side in vectors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "native/graph.h"

namespace hlite::native {

// Where an element of 1, 2, 4 or 8 bytes is. Nothing is loaded or shuffled until it is asked for.
struct Element {
  // How a pred is held.
  enum Truth : uint8_t {
    kUnknown = 0,  // It may be no pred at all.
    kBit = 1,      // As 0 or 1.
    kMask = 4,     // As a word of zeros or of ones.
    kWideMask = 8  // As two such words.
  };

  Id source = kNone;  // A node, or a window.
  int32_t at = 0;     // Its first word in a vector register, or its position in a window.
  bool is_in_window = false;
  Truth truth = kUnknown;
  uint8_t repeats_until = 0;  // The spare lanes after it have its bits too, up to this word.

  bool is_mask() const { return truth >= kMask; }
  bool operator==(const Element&) const = default;
};

using Elements = std::vector<Element>;

// base + (index << scale), as in Op::load.
struct Address {
  Id base = kNone, index = kNone;
  uint8_t scale = 0;
};

std::vector<int64_t> consecutive_offsets(int64_t first, int64_t count, int64_t width);

class Packer {
 public:
  static constexpr int kTileVectors = 4;

  Packer(Graph& graph, int vector_bytes, int group_count)
      : graph_(graph), vector_bytes_(vector_bytes), writes_(group_count) {}

  int vector_bytes() const { return vector_bytes_; }

  // Calls visit(first, count, lanes) for each register that holds some of `total` elements. The
  // lanes past `count` repeat the last element, so that they are never slow or out of range.
  template <class Visit>
  void split(int64_t total, int width, bool in_vectors, Visit visit,
             int tile_vectors = kTileVectors) {
    width = std::max(width, 4);
    const int most = in_vectors ? vector_bytes_ / width : 1;
    for (int64_t first = 0; first < total; first += most) {
      enter_tile(first, total, width, tile_vectors);
      const int count = std::min<int64_t>(most, total - first);
      visit(first, count, count == 1 ? 1 : count * width <= 16 ? 16 / width : most);
    }
    graph_.tile = Graph::kNoTile;
  }

  Element constant(uint64_t bits);
  // Appends the first `count` lanes of a register, which the others repeat the last of.
  static void unpack(Id node, Kind kind, int count, Element::Truth truth, Elements& elements);

  // A register of that kind. A vector's lanes are 4 or 8 bytes wide.
  Id pack(std::span<const Element> elements, Kind kind);
  // A vector register with ones in the lanes whose preds are true.
  Id pack_mask(std::span<const Element> preds, Kind kind);
  Id general(Element element, int width) { return pack({&element, 1}, {unsigned_lane(width), 0}); }
  Test test(Element pred);

  // Whether the element is best reached in a vector register, and as a float.
  bool is_in_vector(Element element) const;
  bool is_float(Element element) const;
  bool is_constant(Element element) const {
    return !element.is_in_window && graph_[element.source].op == Op::constant;
  }

  // The elements that are now at these offsets.
  Elements read(Address address, std::vector<int64_t> offsets, Lane lane, Element::Truth truth,
                int group);
  void write(Address address, std::span<const int64_t> offsets, std::span<const Element> elements,
             int width, int group);
  void store(Address address, int64_t offset, Id node, Kind kind, int group);
  // Any array may have been written.
  void forget_memory() { ++calls_; }

 private:
  struct Window {
    Address address;
    std::vector<int64_t> offsets;
    Lane lane;
    int group;
    int64_t version;
    Id anchor;
    std::vector<int32_t> pieces;  // For each element, the first of those that are loaded with it.
  };

  class Assembly;

  void enter_tile(int64_t first, int64_t total, int width, int tile_vectors = kTileVectors) {
    const int length = tile_vectors * vector_bytes_ / std::max(width, 4);
    graph_.tile = total > length ? first / length : Graph::kNoTile;
  }
  bool is_whole_vector(std::span<const Element> elements, Kind kind) const;
  Id pack_words(std::span<const Element> elements, Kind kind, bool as_mask);
  void place_loaded(Assembly& assembly, std::span<const Element> lanes, int lane);
  Id mask_of_numbers(std::span<const Element> preds, Kind kind);
  Id load(Op op, Element first, Kind kind);
  // How many of these elements one load or store takes.
  int piece_length(std::span<const int64_t> offsets, int width) const;
  int64_t version_of(int group) const { return group == kNoGroup ? 0 : writes_[group] + calls_; }

  Graph& graph_;
  int vector_bytes_;
  std::deque<Window> windows_;
  std::vector<int64_t> writes_;
  int64_t calls_ = 0;
};

}  // namespace hlite::native
