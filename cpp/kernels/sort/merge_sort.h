// A stable sort for comparators that cannot be trusted.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace hlite {

// Merges [first, middle) and [middle, last) into `merged`.
template <class T, class Less>
void merge_runs(const T* first, const T* middle, const T* last, T* merged, const Less& less) {
  const T *left = first, *right = middle;
  while (left < middle && right < last) {
    const bool right_goes_first = less(*right, *left);
    *merged++ = right_goes_first ? *right : *left;
    right += right_goes_first;
    left += !right_goes_first;
  }
  std::copy(right, last, std::copy(left, middle, merged));
}

// Unlike std::stable_sort, it stays inside its arrays and gives a permutation whatever `less`
// answers. `spare` is overwritten.
template <class T, class Less>
void merge_sort(T* values, T* spare, int64_t count, const Less& less) {
  T *from = values, *to = spare;
  for (int64_t run = 1; run < count; run *= 2, std::swap(from, to)) {
    for (int64_t first = 0; first < count; first += 2 * run) {
      merge_runs(from + first, from + std::min(first + run, count),
                 from + std::min(first + 2 * run, count), to + first, less);
    }
  }
  if (from != values) std::copy_n(from, count, values);
}

}  // namespace hlite
