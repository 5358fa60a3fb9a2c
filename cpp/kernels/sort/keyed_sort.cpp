#include "kernels/sort/keyed_sort.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/errors.h"

namespace hlite {
namespace {

// Threads share a row of this length if there are too few rows to go round.
constexpr int64_t kShortestSharedRow = 8192;
// They always share a row of this length, which one thread would be slow to stop on.
constexpr int64_t kLongestUnsharedRow = 1 << 21;
constexpr int64_t kLongestScan = 1 << 22;
constexpr double kSortNanoseconds = 4, kScanNanoseconds = 0.1;

}  // namespace

KeyedSort::KeyedSort(std::vector<KeyOrder> orders, int64_t rows, int64_t length, int64_t kept)
    : orders_(std::move(orders)), rows_(rows), length_(length), kept_(kept), held_(length) {
  require(!orders_.empty() && std::ssize(orders_) <= kMostKeys && kept > 0 && kept <= length &&
              length <= kLongestKeyedRow,
          "a keyed sort is past its limits");
  // Room for at least as many candidates as are kept makes the scan linear.
  const int64_t wanted = std::bit_ceil<uint64_t>(std::max<int64_t>(2 * kept, 8));
  if (orders_.size() == 1 && 4 * wanted <= length && wanted < kLongestUnsharedRow) held_ = wanted;
}

void KeyedSort::run(Context& context, const std::byte* const* keys,
                    const Receiver& receiver) const {
  const bool rows_are_few = rows_ < 4 * context.threads() && rows_ % context.threads() != 0;
  if (held_ == length_ && length_ >= (rows_are_few ? kShortestSharedRow : kLongestUnsharedRow)) {
    for (int64_t row = 0; row < rows_; ++row) {
      KeyRow room[kMostKeys];
      sort_row_in_parallel(context, key_rows(keys, row, room), row, receiver);
    }
    return;
  }
  const double nanoseconds = held_ == length_
                                 ? 15 + kSortNanoseconds * length_
                                 : 8 * kSortNanoseconds * held_ + kScanNanoseconds * length_;
  Workers(context).share(rows_, nanoseconds, [&](int64_t begin, int64_t end, const Workers& own) {
    sort_rows(own, keys, begin, end, receiver);
  });
}

std::span<const KeyRow> KeyedSort::key_rows(const std::byte* const* keys, int64_t row,
                                            KeyRow* room) const {
  for (size_t key = 0; key < orders_.size(); ++key) {
    room[key] = {&orders_[key], keys[key] + row * length_ * orders_[key].width()};
  }
  return {room, orders_.size()};
}

void KeyedSort::sort_rows(const Workers& worker, const std::byte* const* keys, int64_t begin,
                          int64_t end, const Receiver& receiver) const {
  const int64_t capacity = held_ + KeyOrder::kMostExtra;
  Item* items = worker.scratch<Item>(2 * capacity);
  for (int64_t row = begin; row < end; ++row) {
    KeyRow room[kMostKeys];
    const auto row_keys = key_rows(keys, row, room);
    orders_[0].make_items(row_keys[0].keys, 0, held_, items);
    sort_items(worker, row_keys, items, items + capacity, held_);
    if (held_ < length_) select(worker, row_keys[0], items, items + capacity);
    receiver.receive(row, 0, items, kept_);
  }
}

// Starts from the first `held_` positions, sorted. The rest of the row is scanned for keys that
// beat the worst one kept, and these are sorted in whenever the room is full.
void KeyedSort::select(const Workers& worker, const KeyRow& key, Item* items, Item* spare) const {
  for (int64_t position = held_, count = kept_; position < length_;) {
    const int64_t end = std::min(length_, position + kLongestScan);
    const auto found = key.order->find_before(key.keys, position_of(items[kept_ - 1]), position,
                                              end, items + count, held_ - count);
    if (found.end / kLongestScan != position / kLongestScan) worker.check_stop();
    count += found.count;
    position = found.end;
    if (count >= held_ || (position == length_ && count > kept_)) {
      if (key.order->words() > 1) key.order->load_word(key.keys, 0, items, kept_);
      sort_items(worker, {&key, 1}, items, spare, std::exchange(count, kept_));
    }
  }
}

void KeyedSort::sort_row_in_parallel(Context& context, std::span<const KeyRow> keys, int64_t row,
                                     const Receiver& receiver) const {
  Item* items = reinterpret_cast<Item*>(context.scratch(0, 2 * length_ * sizeof(Item)));
  context.parallel_for(length_, 0.3, [&](int64_t begin, int64_t end, int) {
    orders_[0].make_items(keys[0].keys, begin, end, items + begin);
  });
  sort_items_in_parallel(Workers(context), keys, items, items + length_, length_);
  context.parallel_for(kept_, 1, [&](int64_t begin, int64_t end, int) {
    receiver.receive(row, begin, items + begin, end - begin);
  });
}

}  // namespace hlite
