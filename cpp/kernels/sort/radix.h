// Ordering the positions of one row by its keys.
//
// A long run of items is partitioned by the leading bits in which their words differ, until the
// parts are short enough for a sorting network. A run whose words are all equal goes on to the next
// word of the keys, so a word is read only for the elements that tie on all the words before it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/sort/keys.h"
#include "kernels/workers.h"

namespace hlite {

// One row of a key array.
struct KeyRow {
  const KeyOrder* order;
  const std::byte* keys;
};

// Sorts items by `keys`, the first being the most significant, and equal ones by position.
//
// Before: items hold word 0 of the first key, and those with equal keys are in order of position.
// After:  items may hold any word. `spare` has room for `count` items, and is overwritten.
void sort_items(const Workers& worker, std::span<const KeyRow> keys, Item* items, Item* spare,
                int64_t count);

// The same, shared among the workers.
void sort_items_in_parallel(const Workers& workers, std::span<const KeyRow> keys, Item* items,
                            Item* spare, int64_t count);

}  // namespace hlite
