// The buffers and views of hlite.lower.views, and the records of hlite.plan.schema.
#pragma once

#include <numeric>
#include <vector>

#include "compiler/ir.h"

namespace hlite::compiler {

struct BufferClass {
  py::handle type = imported("hlite.lower.views", "Buffer");
  py::handle View = imported("hlite.lower.views", "View");
  Slot shared{type, "_shared"}, size{type, "size"}, arena_offset{type, "arena_offset"};
  Slot argument{type, "argument"}, constant{type, "constant"}, result{type, "result"};
};

struct RecordClass {
  py::handle type = imported("hlite.plan.schema", "Record");
  Slot fields{type, "fields"};
};

// They last as long as the view.
struct ViewFields {
  explicit ViewFields(py::handle view)
      : buffer(field(view, 0)),
        dtype(field(view, 1)),
        dims(field(view, 2)),
        strides(field(view, 3)),
        offset(field(view, 4)),
        shift(field(view, 5)) {}

  py::handle buffer, dtype, dims, strides, offset, shift;
};

// The buffer whose memory this one shares, possibly itself.
py::handle home_of(py::handle buffer);

inline int64_t product_of(std::span<const int64_t> sizes) {
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

inline std::vector<int64_t> integers_of(py::handle iterable) {
  const Items items(iterable);
  std::vector<int64_t> values(items.size());
  std::ranges::transform(items, values.begin(), integer_of);
  return values;
}

template <class... Fields>
py::object new_record(py::handle type, const Fields&... fields) {
  py::object record = blank(type);
  once<RecordClass>().fields.set(record, tuple_of(fields...));
  return record;
}

}  // namespace hlite::compiler
