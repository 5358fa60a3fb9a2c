#include "kernels/sort/radix.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/batched.h"
#include "kernels/sort/network.h"
#include "simd/vec.h"

namespace hlite {
namespace {

constexpr int kMostDigitBits = 11;
// A partition aims at parts of about this many items.
constexpr int64_t kPartLength = 16;
// The longest stretch that one thread works on without looking for a stop.
constexpr int64_t kLongestBlock = 1 << 20;
constexpr int64_t kShortestSharedRun = 8192;

// Items [begin, end), which tie on every word before this word of this key, and hold that word.
struct Run {
  int64_t begin, end;
  int key = 0, word = 0;

  int64_t length() const { return end - begin; }
};

struct WordRange {
  uint32_t lowest = UINT32_MAX, highest = 0;

  void include(WordRange other) {
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }
};

WordRange word_range(const Item* items, int64_t count) {
  using V = Vec<uint32_t>;  // On a little-endian CPU, the odd lanes hold words.
  V lowest = splat<V>(UINT32_MAX), highest{};
  int64_t at = 0;
  for (; at + kLanes<Item> <= count; at += kLanes<Item>) {
    const V halves = load<V>(items + at);
    lowest = halves < lowest ? halves : lowest;
    highest = halves > highest ? halves : highest;
  }
  WordRange range;
  for (int lane = 1; lane < kLanesOf<V>; lane += 2) range.include({lowest[lane], highest[lane]});
  for (; at < count; ++at) range.include({word_of(items[at]), word_of(items[at])});
  return range;
}

// Refines runs until they are sorted. Each step finishes a run or leaves its parts pending.
class Sorter {
 public:
  Sorter(const Workers& workers, std::span<const KeyRow> keys, Item* items, Item* spare)
      : workers_(workers), keys_(keys), items_(items), spare_(spare) {}

  void sort(Run run) {
    refine(run);
    while (!pending_.empty()) refine(take_pending());
  }

  // Partitions `run` until no part is longer than `longest`, and returns the unsorted parts.
  std::vector<Run> split(Run run, int64_t longest) {
    std::vector<Run> parts;
    for (pending_.push_back(run); !pending_.empty();) {
      run = take_pending();
      run.length() > longest ? partition(run) : parts.push_back(run);
    }
    std::ranges::sort(parts, {}, &Run::begin);
    return parts;
  }

 private:
  Run take_pending() {
    const Run run = pending_.back();
    pending_.pop_back();
    return run;
  }

  bool is_last_word(Run run) const {
    return run.key + 1 == std::ssize(keys_) && run.word + 1 == keys_[run.key].order->words();
  }

  void refine(Run run) {
    if (run.length() > longest_network_run()) return partition(run);
    sort_by_network(items_ + run.begin, run.length());
    if (is_last_word(run)) return;
    for (int64_t begin = run.begin, end; begin < run.end; begin = end) {
      end = begin + 1;
      while (end < run.end && word_of(items_[end]) == word_of(items_[begin])) ++end;
      if (end - begin > 1) break_ties({begin, end, run.key, run.word});
    }
  }

  // The items of `run` hold equal words.
  void break_ties(Run run) {
    if (is_last_word(run)) return;
    if (++run.word == keys_[run.key].order->words()) run = {run.begin, run.end, run.key + 1, 0};
    const KeyRow key = keys_[run.key];
    workers_.share(run.length(), 1, [&](int64_t begin, int64_t end, const Workers&) {
      key.order->load_word(key.keys, run.word, items_ + run.begin + begin, end - begin);
    });
    pending_.push_back(run);
  }

  // One stable counting sort, in blocks that threads count and distribute independently.
  void partition(Run run) {
    const int64_t length = run.length();
    const int64_t blocks = std::max<int64_t>(workers_.count(), ceil_div(length, kLongestBlock));
    const int64_t block_length = ceil_div(length, blocks);
    Item* const items = items_ + run.begin;
    Item* const spare = spare_ + run.begin;
    const auto for_blocks = [&](double nanoseconds_each, const auto& body) {
      const auto on_some = [&](int64_t first, int64_t last, const Workers&) {
        for (int64_t block = first; block < last; ++block) {
          body(block, std::min(block * block_length, length),
               std::min((block + 1) * block_length, length));
        }
      };
      workers_.share(blocks, nanoseconds_each * block_length, on_some);
    };

    ranges_.resize(blocks);
    for_blocks(0.1, [&](int64_t block, int64_t begin, int64_t end) {
      ranges_[block] = word_range(items + begin, end - begin);
    });
    WordRange range;
    for (const WordRange each : ranges_) range.include(each);
    if (range.lowest == range.highest) return break_ties(run);

    const uint32_t lowest = range.lowest, spread = range.highest - lowest;
    const int bits = std::min<int>(kMostDigitBits, std::bit_width<uint64_t>(length / kPartLength));
    const int shift = std::max(0, static_cast<int>(std::bit_width(spread)) - bits);
    const auto digit_of = [=](Item item) { return (word_of(item) - lowest) >> shift; };
    const int64_t digits = (spread >> shift) + 1;
    const int64_t spacing = round_up(digits, 16);  // Each block has cache lines of its own.

    cursors_.assign(blocks * spacing, 0);
    for_blocks(0.6, [&](int64_t block, int64_t begin, int64_t end) {
      int64_t* counts = &cursors_[block * spacing];
      for_each_batched<8>(
          end - begin, [=](int64_t at) { return counts + digit_of(items[begin + at]); },
          [](int64_t, int64_t* count) { ++*count; });
    });
    for (int64_t digit = 0, total = 0; digit < digits; ++digit) {
      const int64_t begin = total;
      for (int64_t block = 0; block < blocks; ++block) {
        total += std::exchange(cursors_[block * spacing + digit], total);
      }
      if (total - begin > 1) {
        pending_.push_back({run.begin + begin, run.begin + total, run.key, run.word});
      }
    }
    for_blocks(1.2, [&](int64_t block, int64_t begin, int64_t end) {
      int64_t* cursors = &cursors_[block * spacing];
      for_each_batched<8>(
          end - begin,
          [=](int64_t at) {
            return std::pair(cursors[digit_of(items[begin + at])]++, items[begin + at]);
          },
          [=](int64_t, std::pair<int64_t, Item> move) { spare[move.first] = move.second; });
    });
    for_blocks(0.2, [&](int64_t, int64_t begin, int64_t end) {
      std::memcpy(items + begin, spare + begin, (end - begin) * sizeof(Item));
    });
  }

  const Workers& workers_;
  std::span<const KeyRow> keys_;
  Item *items_, *spare_;
  std::vector<Run> pending_;
  std::vector<WordRange> ranges_;
  std::vector<int64_t> cursors_;
};

}  // namespace

void sort_items(const Workers& worker, std::span<const KeyRow> keys, Item* items, Item* spare,
                int64_t count) {
  Sorter(worker, keys, items, spare).sort({0, count});
}

void sort_items_in_parallel(const Workers& workers, std::span<const KeyRow> keys, Item* items,
                            Item* spare, int64_t count) {
  const int64_t longest =
      std::clamp(count / (4 * workers.count()), kShortestSharedRun, kLongestBlock);
  const std::vector<Run> parts = Sorter(workers, keys, items, spare).split({0, count}, longest);
  // Ranges are of items, so that they take equal times. A part goes with its first item.
  workers.share(count, 3, [&](int64_t begin, int64_t end, const Workers& worker) {
    Sorter sorter(worker, keys, items, spare);
    auto part = std::ranges::lower_bound(parts, begin, {}, &Run::begin);
    for (; part != parts.end() && part->begin < end; ++part) sorter.sort(*part);
  });
}

}  // namespace hlite
