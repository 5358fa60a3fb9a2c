#include "native/packer.h"

#include <algorithm>
#include <bit>
#include <functional>

namespace hlite::native {
namespace {

constexpr int kMostWords = 8, kHalfWords = 4;

Node access(Op op, Kind kind, Address address, int64_t offset, int group, Id value = kNone) {
  return {op,        kind, {address.base, address.index, value, kNone}, offset, address.scale,
          Lane::u64, group};
}

}  // namespace

// Makes a vector from the words of others. Moves between halves are slow and come in few forms, so
// each source is first brought to the right half, then permuted there, and then mixed in.
class Packer::Assembly {
 public:
  Assembly(Graph& graph, Kind kind)
      : graph_(graph),
        kind_(kind.as(native::is_float(kind.lane) ? Lane::f32 : Lane::u32)),
        width_(kind.width()),
        count_(kind.bytes / 4) {}

  // The lane comes from the words of `node` that start at `word`, `step` apart.
  void take(int lane, Id node, int word, int step = 1) {
    for (int part = 0; part < width_ / 4; ++part) {
      words_[lane * width_ / 4 + part] = {node, word + part * step};
    }
  }

  // It is in its place in `node` already.
  void keep(int lane, Id node) { take(lane, node, lane * width_ / 4); }

  void set(int lane, uint64_t bits) {
    for (int word = lane * width_ / 4; word < (lane + 1) * width_ / 4; ++word, bits >>= 32) {
      constants_[word] = static_cast<uint32_t>(bits);
      constant_words_ |= 1 << word;
    }
  }

  Id finish() {
    // Sources that lie right for both halves come first, and then those that both halves share.
    for (const int round : {0, 1, 2}) {
      for (int low = 0; low < std::min(count_, kHalfWords); ++low) {
        for (int high = kHalfWords; high < count_ && is_due(low); ++high) {
          if (!is_due(high)) continue;
          const Half a = half_of(low), b = half_of(high);
          const bool is_in_place = a.node == b.node && a.half == 0 && b.half == 1;
          if (round == 0 ? is_in_place : round == 2 || a == b) bring(a, b);
        }
      }
    }
    for (int word = 0; word < count_; ++word) {
      if (is_due(word)) word < kHalfWords ? bring(half_of(word), {}) : bring({}, half_of(word));
    }
    Id result = kNone;
    const auto mix_in = [&](Id node, unsigned taken) {
      result = result == kNone
                   ? node
                   : graph_.add(with_number(make_node(Op::mix, kind_, result, node), taken));
    };
    if (constant_words_) mix_in(constant(), constant_words_);
    for (int at = 0; at < part_count_; ++at) {
      const Part& part = parts_[at];
      if (const Id pair = at + 1 < part_count_ ? paired(part, parts_[at + 1]) : kNone;
          pair != kNone) {
        mix_in(pair, part.taken | parts_[++at].taken);
      } else {
        mix_in(permuted(part), part.taken);
      }
    }
    return result;
  }

 private:
  struct Word {
    Id node = kNone;
    int word = 0;
  };
  struct Half {
    Id node = kNone;
    int half = 0;
    bool operator==(const Half&) const = default;
  };

  // A register that has each of the `taken` words in its right half.
  struct Part {
    Id node;
    unsigned taken;
  };

  bool is_due(int word) const { return words_[word].node != kNone && !(brought_ >> word & 1); }
  Half half_of(int word) const { return {words_[word].node, words_[word].word / kHalfWords}; }

  Id constant() {
    const int first = std::countr_zero(constant_words_), step = width_ / 4;
    bool is_uniform = true;
    for (int word = first; word < count_; ++word) {
      is_uniform &=
          !(constant_words_ >> word & 1) || constants_[word] == constants_[first + word % step];
    }
    if (!is_uniform) return graph_.table(kind_, constants_);
    const uint64_t bits = constants_[first] | uint64_t{constants_[first + step - 1]} << 32;
    return graph_.constant(kind_.as(Lane::u64), bits);
  }

  Id joined(Half low, Half high) {
    if (count_ <= kHalfWords) {
      return low.half ? graph_.add(make_node(Op::high_half, {kind_.lane, 16}, low.node)) : low.node;
    }
    if (low.node == kNone) low = {high.node, 0};
    if (high.node == kNone) high = {low.node, 1};
    if (low.node == high.node && low.half == 0 && high.half == 1) return low.node;
    Node node = make_node(Op::halves, kind_, low.node, high.node);
    node.detail = low.half | high.half << 1;
    return graph_.add(node);
  }

  // Places all the words that come from these halves.
  void bring(Half low, Half high) {
    unsigned taken = 0;
    for (int word = 0; word < count_; ++word) {
      if (is_due(word) && half_of(word) == (word < kHalfWords ? low : high)) taken |= 1 << word;
    }
    parts_[part_count_++] = {joined(low, high), taken};
    brought_ |= taken;
  }

  // Whether `source(word)` is where each of the part's words is, in its half.
  bool follows(const Part& part, auto source) const {
    for (int word = 0; word < count_; ++word) {
      if (part.taken >> word & 1 && words_[word].word % kHalfWords != source(word % kHalfWords))
        return false;
    }
    return true;
  }

  Id permuted(const Part& part) {
    if (follows(part, std::identity())) return part.node;
    int64_t pattern = 0;
    for (int word = 0; word < kMostWords; ++word) {
      // A pattern that both halves share has a shorter instruction.
      const int model = part.taken >> word & 1 ? word : word ^ kHalfWords;
      pattern |= int64_t{(part.taken >> model & 1 ? words_[model].word : word) % kHalfWords}
                 << 4 * word;
    }
    return graph_.add(with_number(make_node(Op::permute, kind_, part.node), pattern));
  }

  // Both parts in their places by one instruction, or kNone. Those in place need only be mixed.
  Id paired(Part a, Part b) {
    if (follows(a, std::identity()) && follows(b, std::identity())) return kNone;
    for (size_t number = 0; number < 2 * kPairings.size(); ++number, std::swap(a, b)) {
      const auto& sources = kPairings[number / 2];
      if (!follows(a, [&](int word) { return sources[word]; })) continue;
      if (!follows(b, [&](int word) { return sources[word] - kHalfWords; })) continue;
      Node node = make_node(Op::pair, kind_, a.node, b.node);
      node.detail = number / 2;
      return graph_.add(node);
    }
    return kNone;
  }

  Graph& graph_;
  const Kind kind_;
  const int width_, count_;
  std::array<Word, kMostWords> words_;
  Graph::Table constants_ = {};
  unsigned constant_words_ = 0;
  std::array<Part, kMostWords> parts_;
  int part_count_ = 0;
  unsigned brought_ = 0;
};

std::vector<int64_t> consecutive_offsets(int64_t first, int64_t count, int64_t width) {
  std::vector<int64_t> offsets(count);
  for (int64_t at = 0; at < count; ++at) offsets[at] = first + at * width;
  return offsets;
}

Element Packer::constant(uint64_t bits) {
  return {graph_.constant({}, bits), 0, false, bits <= 1 ? Element::kBit : Element::kUnknown};
}

void Packer::unpack(Id node, Kind kind, int count, Element::Truth truth, Elements& elements) {
  for (int lane = 0; lane < count; ++lane) {
    elements.push_back({node, lane * kind.width() / 4, false, truth});
  }
  elements.back().repeats_until = kind.bytes / 4;
}

bool Packer::is_in_vector(Element element) const {
  return element.is_in_window ? is_float(element) : !graph_[element.source].kind.is_general();
}

bool Packer::is_float(Element element) const {
  return native::is_float(element.is_in_window ? windows_[element.source].lane
                                               : graph_[element.source].kind.lane);
}

Id Packer::pack(std::span<const Element> elements, Kind kind) {
  const Element element = elements[0];
  if (!kind.is_general()) {
    const auto is_pred = [](const Element& each) { return each.truth != Element::kUnknown; };
    if (std::ranges::none_of(elements, &Element::is_mask) ||
        !std::ranges::all_of(elements, is_pred)) {
      return pack_words(elements, kind, false);
    }
    return graph_.add(
        make_node(Op::bit_and, kind, pack_words(elements, kind, true), graph_.constant(kind, 1)));
  }
  if (element.is_in_window) return load(Op::load, element, {unsigned_lane(kind.width()), 0});
  if (!is_in_vector(element)) return element.source;
  const Kind bits{kind.width() == 8 ? Lane::u64 : Lane::u32, 0};
  const Id lane = pack_words(elements, Kind::vector(bits.lane, 1), element.is_mask());
  const Id moved = graph_.add(make_node(Op::transfer, bits, lane));
  if (!element.is_mask()) return moved;
  return graph_.add(make_node(Op::bit_and, bits, moved, graph_.constant({}, 1)));
}

Id Packer::pack_mask(std::span<const Element> preds, Kind kind) {
  const auto is_number = [&](const Element& pred) { return !pred.is_mask() && !is_constant(pred); };
  const bool are_numbers = kind.lanes() > 1 && std::ranges::all_of(preds, is_number);
  return are_numbers ? mask_of_numbers(preds, kind) : pack_words(preds, kind, true);
}

Id Packer::mask_of_numbers(std::span<const Element> preds, Kind kind) {
  const Kind words = Kind::vector(Lane::s32, kind.lanes());
  const Test is_true{Condition::less, Lane::s32, graph_.constant(words, 0),
                     pack_words(preds, words, false)};
  const Id mask = graph_.add(is_true.node(Op::compare, words));
  return kind.width() == 4 ? mask
                           : graph_.add(make_conversion(kind.as(Lane::u64), mask, Lane::s32));
}

Test Packer::test(Element pred) {
  if (!pred.is_mask()) return graph_.test(general(pred, 1));
  pred.truth = Element::kUnknown;
  return graph_.test(general(pred, 4));
}

// By far the commonest case, and so worth a short way.
bool Packer::is_whole_vector(std::span<const Element> elements, Kind kind) const {
  const int step = kind.width() / 4;
  for (int word = 0; const Element& element : elements) {
    const bool is_in_place = element.source == elements[0].source && element.at == word;
    if (!is_in_place || element.is_in_window || element.is_mask()) return false;
    word += step;
  }
  return std::ssize(elements) == kind.lanes() && is_in_vector(elements[0]);
}

Id Packer::pack_words(std::span<const Element> elements, Kind kind, bool as_mask) {
  if (!as_mask && is_whole_vector(elements, kind)) return elements[0].source;
  std::array<Element, kMostWords> storage;
  const std::span lanes(storage.data(), kind.lanes());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    lanes[lane] = elements[std::min(lane, elements.size() - 1)];
  }
  const Kind one{unsigned_lane(kind.width()), static_cast<uint8_t>(kind.width())};
  Assembly assembly(graph_, kind);
  for (int lane = 0; lane < std::ssize(lanes); ++lane) {
    const Element element = lanes[lane];
    if (is_constant(element) && !is_in_vector(element)) {
      const uint64_t bits = graph_[element.source].number;
      assembly.set(lane, as_mask && bits ? all_ones(8) : bits);
    } else if (as_mask && !element.is_mask()) {
      const Id bit = element.truth == Element::kBit
                         ? general(element, 1)
                         : graph_.add(test(element).node(Op::compare, {Lane::u32, 0}));
      const Id mask =
          graph_.add(make_node(Op::subtract, {one.lane, 0}, graph_.constant({}, 0), bit));
      assembly.take(lane, graph_.add(make_node(Op::transfer, one, mask)), 0);
    } else if (element.is_in_window) {
      place_loaded(assembly, lanes, lane);
    } else if (is_in_vector(element) && element.is_mask() == as_mask) {
      const int own_word = lane * kind.width() / 4;
      const bool is_in_place = own_word > element.at && own_word < element.repeats_until &&
                               (!as_mask || element.truth == kind.width());
      assembly.take(lane, element.source, is_in_place ? own_word : element.at,
                    element.truth != Element::kMask);
    } else {
      assembly.take(lane, graph_.add(make_node(Op::transfer, one, general(element, one.width()))),
                    0);
    }
  }
  return assembly.finish();
}

// A window is loaded in the pieces that `write` would store, so that a load can take its bytes
// from a store that is still under way.
void Packer::place_loaded(Assembly& assembly, std::span<const Element> lanes, int lane) {
  const Element element = lanes[lane];
  Window& window = windows_[element.source];
  const int width = lane_width(window.lane);
  while (window.pieces.size() < window.offsets.size()) {
    const int32_t first = window.pieces.size();
    const int length = piece_length(std::span(window.offsets).subspan(first), width);
    window.pieces.resize(first + length, first);
  }
  const int32_t first = window.pieces[element.at];
  const bool has_company = std::ranges::any_of(lanes, [&](const Element& other) {
    return other.is_in_window && other.source == element.source && other.at != element.at &&
           window.pieces[other.at] == first;
  });
  if (has_company) {
    const int length = piece_length(std::span(window.offsets).subspan(first), width);
    Id piece = load(Op::load, {element.source, first}, Kind::vector(window.lane, length));
    if (width < 4)
      piece = graph_.add(make_conversion(Kind::of(window.lane, length), piece, window.lane));
    assembly.take(lane, piece, (element.at - first) * std::max(width / 4, 1));
  } else if (width < 4) {
    const Node moved = make_node(Op::transfer, Kind::vector(Lane::u32, 1), general(element, width));
    assembly.take(lane, graph_.add(moved), 0);
  } else {
    const Kind kind{window.lane, static_cast<uint8_t>(lanes.size() * width)};
    assembly.keep(lane, load(lanes.size() > 1 ? Op::load_each : Op::load, element, kind));
  }
}

Id Packer::load(Op op, Element first, Kind kind) {
  const Window& window = windows_[first.source];
  Node node = access(op, kind, window.address, window.offsets[first.at], window.group);
  node.window = first.source;
  const bool is_intact = window.version == version_of(window.group);
  return is_intact ? graph_.add(node, window.anchor) : graph_.insert(node, window.anchor);
}

int Packer::piece_length(std::span<const int64_t> offsets, int width) const {
  const size_t most = std::min<size_t>(offsets.size(), vector_bytes_ / std::max(width, 4));
  size_t length = 1;
  while (length < most && offsets[length] == offsets[length - 1] + width) ++length;
  return length * width < 4 ? 1 : std::bit_floor(length);
}

Elements Packer::read(Address address, std::vector<int64_t> offsets, Lane lane,
                      Element::Truth truth, int group) {
  Elements elements(offsets.size());
  for (int32_t at = 0; Element& element : elements) {
    element = {static_cast<Id>(windows_.size()), at++, true, truth};
  }
  const Id anchor = graph_.append(make_node(Op::anchor, {}));
  windows_.push_back({address, std::move(offsets), lane, group, version_of(group), anchor, {}});
  return elements;
}

void Packer::write(Address address, std::span<const int64_t> offsets,
                   std::span<const Element> elements, int width, int group) {
  struct Store {
    int64_t offset;
    Id node;
    Kind kind;
    int tile;
  };
  std::vector<Store> stores;  // Loads of what they overwrite come first.
  const auto is_single = [&](const Element& element) {
    if (element.is_in_window || is_constant(element)) return false;
    return graph_[element.source].kind.bytes <= std::max(width, 4);
  };
  for (size_t first = 0; first < elements.size();) {
    enter_tile(first, elements.size(), width);
    const auto piece = elements.subspan(first, piece_length(offsets.subspan(first), width));
    // Single elements are sooner stored than packed.
    const size_t step =
        2 * std::ranges::count_if(piece, is_single) > std::ssize(piece) ? 1 : piece.size();
    for (size_t at = 0; at < piece.size(); at += step, first += step) {
      Kind kind{is_float(piece[at]) && width >= 4 ? float_lane(width) : unsigned_lane(width), 0};
      if (step > 1 || (width >= 4 && is_in_vector(piece[at]))) kind.bytes = step * width;
      const bool narrows = step > 1 && width < 4;
      Id node = pack(piece.subspan(at, step), narrows ? Kind::of(kind.lane, step) : kind);
      if (narrows) node = graph_.add(make_conversion(kind, node, Lane::u32));
      stores.push_back({offsets[first], node, kind, graph_.tile});
    }
  }
  for (const auto [offset, node, kind, tile] : stores) {
    graph_.tile = tile;
    store(address, offset, node, kind, group);
  }
  graph_.tile = Graph::kNoTile;
  if (group != kNoGroup) ++writes_[group];
}

void Packer::store(Address address, int64_t offset, Id node, Kind kind, int group) {
  graph_.append(access(Op::store, kind, address, offset, group, node));
}

}  // namespace hlite::native
