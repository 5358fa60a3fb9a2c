// Sorting rows by arrays of keys, and its special case top-k.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/sort/keys.h"
#include "kernels/sort/radix.h"
#include "runtime/context.h"

namespace hlite {

// Orders each row of `length` elements by its keys, and reports the first `kept` positions.
//
// Layout:  key arrays are contiguous, with one row after another.
// Order:   by the first key, then by the second, and so on, and at last by position.
// Memory:  thread scratch, 16 bytes for each element that one row's sort holds.
class KeyedSort {
 public:
  static constexpr int64_t kMostKeys = 32;

  // Receives the items of places [first, first + count) of a sorted row, perhaps from several
  // threads at once.
  class Receiver {
   public:
    virtual void receive(int64_t row, int64_t first, const Item* items, int64_t count) const = 0;

   protected:
    ~Receiver() = default;
  };

  // Throws InvalidPlan.
  KeyedSort(std::vector<KeyOrder> orders, int64_t rows, int64_t length, int64_t kept);

  // `keys` has an array for each order.
  void run(Context& context, const std::byte* const* keys, const Receiver& receiver) const;

 private:
  void sort_rows(const Workers& worker, const std::byte* const* keys, int64_t begin, int64_t end,
                 const Receiver& receiver) const;
  void sort_row_in_parallel(Context& context, std::span<const KeyRow> keys, int64_t row,
                            const Receiver& receiver) const;
  void select(const Workers& worker, const KeyRow& key, Item* items, Item* spare) const;
  std::span<const KeyRow> key_rows(const std::byte* const* keys, int64_t row, KeyRow* room) const;

  std::vector<KeyOrder> orders_;
  int64_t rows_, length_, kept_;
  // How many items a row holds at once. Below `length_`, the row is scanned for the best.
  int64_t held_;
};

}  // namespace hlite
