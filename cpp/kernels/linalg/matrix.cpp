#include "kernels/linalg/matrix.h"

#include <utility>

namespace hlite::linalg {

void copy_elements(int64_t width, void* target, const void* source, CopyAxis rows,
                   CopyAxis columns) {
  if (rows.length == 0 || columns.length == 0) return;
  auto* to = static_cast<std::byte*>(target);
  auto* from = static_cast<const std::byte*>(source);
  for (CopyAxis* axis : {&rows, &columns}) {
    if (axis->target_stride >= 0) continue;
    to += (axis->length - 1) * axis->target_stride * width;
    from += (axis->length - 1) * axis->source_stride * width;
    *axis = {axis->length, -axis->target_stride, -axis->source_stride};
  }
  if (columns.length == 1 || (rows.length > 1 && rows.target_stride == 1)) std::swap(rows, columns);
  choose_plane_copy(width, rows, columns)(to, from, rows, columns);
}

}  // namespace hlite::linalg
