// Copying one strided rectangle: the inner loops of copies, and of a strip's loads and stores.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hlite {

// Strides count elements.
struct CopyAxis {
  int64_t length, target_stride, source_stride;
};

using PlaneCopy = void (*)(std::byte* target, const std::byte* source, CopyAxis rows,
                           CopyAxis columns);

// The best loop for elements of `width` bytes and these strides; it then takes any lengths.
PlaneCopy choose_plane_copy(int64_t width, CopyAxis rows, CopyAxis columns);

// Whether that loop moves several whole rows in one shuffle, as it does the pixels of an image.
bool shuffles_short_rows(int64_t width, CopyAxis rows, CopyAxis columns);

}  // namespace hlite
