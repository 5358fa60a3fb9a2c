// Arrays as JAX holds them. Work is done before its call returns, so a buffer is always ready.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "pjrt/abi.h"
#include "runtime/view.h"

namespace hlite::pjrt {

abi::Buffer_Type buffer_type(Type type);

// An array's type and dimensions. It is dense and in C order, and a narrow element takes a byte.
struct Form {
  Form(abi::Buffer_Type type, std::vector<int64_t> dims);

  abi::Buffer_Type type;
  std::vector<int64_t> dims;
  int64_t width, bytes;
};

// It points at an array's first element. The shards of one array may share an owner.
using Data = std::shared_ptr<std::byte>;

Data allocate(int64_t bytes);

class Contents {
 public:
  // `is_borrowed` says that the memory is another library's, and so is never overwritten.
  Contents(Data data, bool is_borrowed) : data_(std::move(data)), is_borrowed_(is_borrowed) {}

  // Throws Failure if it was deleted.
  Data data() const;
  bool is_deleted() const;
  bool is_borrowed() const { return is_borrowed_; }
  void remove();
  // Like `remove`, unless NumPy or DLPack can still see the memory.
  void donate();

  void add_viewer();
  void remove_viewer();

 private:
  mutable std::mutex mutex_;
  Data data_, viewed_;
  int viewers_ = 0;
  const bool is_borrowed_;
};

struct Buffer {
  std::shared_ptr<const Form> form;
  MemorySpace* memory;
  Contents contents;
};

// Both live for ever.
Event* ready_event();
Layout* dense_layout(size_t rank);

}  // namespace hlite::pjrt
