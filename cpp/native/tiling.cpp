#include "native/tiling.h"

#include <algorithm>
#include <span>

namespace hlite::native {
namespace {

// Each load and store is compared with those that are put off, so they must be few.
constexpr size_t kMostAccessesPutOff = 512;

bool is_access(const Node& node) { return node.op >= Op::load && node.op <= Op::store; }

int64_t bytes_touched(const Node& access) {
  return access.kind.is_general() || access.op == Op::load_each ? access.kind.width()
                                                                : access.kind.bytes;
}

bool must_keep_order(const Node& a, const Node& b) {
  if (a.group != b.group || a.group == kNoGroup || (a.op != Op::store && b.op != Op::store))
    return false;
  const bool has_one_base =
      a.operands[0] == b.operands[0] && a.operands[1] == b.operands[1] && a.detail == b.detail;
  return !has_one_base ||
         (a.number < b.number + bytes_touched(b) && b.number < a.number + bytes_touched(a));
}

class Tiling {
 public:
  explicit Tiling(const Graph& graph) : graph_(graph), piece_of_(graph.nodes.size(), -1) {}

  std::vector<Id> reorder(std::span<const Id> order) && {
    while (!order.empty()) {
      const int tile = graph_.tiles[order[0]];
      size_t length = 1;
      while (tile != Graph::kNoTile && length < order.size() && graph_.tiles[order[length]] == tile)
        ++length;
      if (graph_[order[0]].op >= Op::call_function || accesses_.size() > kMostAccessesPutOff)
        finish_all();
      add(order.first(length), tile);
      if (tile == Graph::kNoTile) finish(pieces_.size() - 1);
      order = order.subspan(length);
    }
    finish_all();
    return std::move(done_);
  }

 private:
  struct Piece {
    std::span<const Id> nodes;
    int tile;
    std::vector<int> needs = {};  // Earlier pieces, the latest first.
    bool is_needed = false, is_done = false;
  };

  void add(std::span<const Id> nodes, int tile) {
    const int number = pieces_.size();
    Piece piece{nodes, tile};
    const auto need = [&](Id id) {
      const int other = id == kNone ? -1 : piece_of_[id];
      if (other < 0 || other == number || pieces_[other].is_done) return;
      pieces_[other].is_needed = true;
      if (piece.needs.empty() || piece.needs.back() != other) piece.needs.push_back(other);
    };
    for (const Id id : nodes) {
      piece_of_[id] = number;
      std::ranges::for_each(graph_[id].operands, need);
      if (!is_access(graph_[id])) continue;
      for (const Id earlier : accesses_) {
        if (must_keep_order(graph_[earlier], graph_[id])) need(earlier);
      }
      if (tile != Graph::kNoTile) accesses_.push_back(id);
    }
    std::ranges::sort(piece.needs, std::greater());
    pieces_.push_back(std::move(piece));
  }

  void finish(int wanted) {
    for (path_ = {wanted}; !path_.empty();) {
      Piece& piece = pieces_[path_.back()];
      if (!piece.needs.empty()) {
        path_.push_back(piece.needs.back());
        piece.needs.pop_back();
        continue;
      }
      if (!piece.is_done) done_.insert(done_.end(), piece.nodes.begin(), piece.nodes.end());
      piece.is_done = true;
      path_.pop_back();
    }
  }

  // The same tile of every last result comes together, since they are likely to share work.
  void finish_all() {
    std::vector<int> last_results;
    for (; first_open_ < std::ssize(pieces_); ++first_open_) {
      const Piece& piece = pieces_[first_open_];
      if (!piece.is_done && !piece.is_needed) last_results.push_back(first_open_);
    }
    std::ranges::stable_sort(last_results, {}, [&](int number) { return pieces_[number].tile; });
    for (const int number : last_results) finish(number);
    accesses_.clear();
  }

  const Graph& graph_;
  std::vector<Piece> pieces_;
  std::vector<int> piece_of_, path_;
  int first_open_ = 0;
  std::vector<Id> accesses_, done_;
};

}  // namespace

std::vector<Id> order_by_tiles(const Graph& graph, const std::vector<Id>& order) {
  const auto is_whole = [&](Id id) { return graph.tiles[id] == Graph::kNoTile; };
  return std::ranges::all_of(order, is_whole) ? order : Tiling(graph).reorder(order);
}

}  // namespace hlite::native
