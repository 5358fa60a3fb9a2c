// A step of a plan, and the frame that it runs in.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "runtime/context.h"
#include "runtime/view.h"

namespace hlite {

class Client;

// The 128-bit counter behind `rng`. It has no lock, which a fork could leave held.
struct RngCounter {
  std::atomic<uint64_t> low, high;
};

// The state of one call. The virtual methods are all that differs where the arrays are on a GPU.
class Frame : public Context {
 public:
  using Context::Context;
  virtual ~Frame() = default;

  // The view's first element. If it has a shift, the arrays must be on the host.
  template <class T = std::byte>
  T* data(const View& view) const {
    std::byte* first =
        view.constant ? const_cast<std::byte*>(view.constant) : slots[view.slot] + view.offset;
    if (view.shift >= 0) {
      // The loader cannot rule out that some other step writes there.
      const int64_t shift = *reinterpret_cast<const int64_t*>(slots[0] + view.shift);
      first += std::clamp(shift, view.lowest_shift, view.highest_shift) & -alignment_of(view.type);
    }
    return reinterpret_cast<T*>(first);
  }

  // Memory for arrays, until `end_call`.
  virtual std::byte* allocate(int64_t bytes);
  virtual void copy(std::byte* target, const std::byte* source, int64_t bytes);
  // The value of one integer or pred.
  virtual int64_t read_index(const View& view);
  // Fills a contiguous view from the host's memory.
  virtual void write(const View& view, const void* bytes);
  // A loop has run its body `trips` times, and may be stopped now.
  virtual void end_trip(int64_t trips);

  void end_call();

  std::vector<std::byte*> slots;  // The arena, then the arguments, then the results.
  Client* client = nullptr;
  RngCounter* rng = nullptr;

 private:
  std::vector<Memory> allocated_;
};

// Built once from its record and immutable after that: many calls may run it at once. The
// constructor refuses whatever the step could not run safely. It also decides all that shapes can
// decide, so that a small step costs tens of nanoseconds and allocates nothing.
class Step {
 public:
  virtual ~Step() = default;
  virtual void run(Frame& frame) const = 0;

  // An array that it would update many times over on the calling thread alone, if any. Another
  // core's cache may be as far away as memory, so that thread had better set the array too.
  virtual const View* updated_alone(const Context&) const { return nullptr; }
  // Its block says so once. Both steps last as long as the block.
  virtual void note_next(const Step&) {}
};

// Steps in order.
class Block {
 public:
  Block() = default;
  explicit Block(std::vector<std::unique_ptr<Step>> steps) : steps_(std::move(steps)) {
    for (size_t next = 1; next < steps_.size(); ++next) steps_[next - 1]->note_next(*steps_[next]);
  }

  void run(Frame& frame) const {
    for (const auto& step : steps_) step->run(frame);
  }

 private:
  std::vector<std::unique_ptr<Step>> steps_;
};

}  // namespace hlite
