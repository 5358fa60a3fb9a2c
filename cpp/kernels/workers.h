// Lets one routine serve both one large problem, which all threads share, and a batch of problems
// that are dealt out whole.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "runtime/context.h"

namespace hlite {

// All of a call's threads, or else one of them by itself.
class Workers {
 public:
  explicit Workers(Context& context) : context_(context) {}

  int count() const { return is_alone_ ? 1 : context_.threads(); }
  void check_stop() const { context_.check_stop(); }

  // The scratch of the thread that asks. Whoever asks first asks for the most, so that it stays
  // put.
  template <class T>
  T* scratch(int64_t size) const {
    return reinterpret_cast<T*>(context_.scratch(thread_, size * sizeof(T)));
  }

  // Like Context::parallel_for, but it may nest, and calls body(begin, end, worker).
  template <class Body>
  void share(int64_t count, double nanoseconds_each, const Body& body) const {
    const auto on_thread = [&](int64_t begin, int64_t end, int thread) __attribute__((noinline)) {
      body(begin, end, Workers(context_, thread));
    };
    if (!is_alone_) return context_.parallel_for(count, nanoseconds_each, on_thread);
    if (count * nanoseconds_each < kNanosecondsBetweenStops) return on_thread(0, count, thread_);
    const int64_t step = 1 + static_cast<int64_t>(kNanosecondsBetweenStops / nanoseconds_each);
    for (int64_t begin = 0; begin < count; begin += step) {
      on_thread(begin, std::min(begin + step, count), thread_);
      check_stop();
    }
  }

  // Like `share`, for problems that can be shared in turn. A few large ones get all the workers.
  template <class Body>
  void deal(int64_t problems, double nanoseconds_each, const Body& body) const {
    const bool is_uneven = problems < 2 * count() && problems != count();
    if (problems == 1 || (is_uneven && nanoseconds_each > kLeastSharedNanoseconds)) {
      return body(int64_t{0}, problems, *this);
    }
    share(problems, nanoseconds_each, body);
  }

 private:
  static constexpr double kNanosecondsBetweenStops = 2e5, kLeastSharedNanoseconds = 3e5;

  Workers(Context& context, int thread) : context_(context), thread_(thread), is_alone_(true) {}

  Context& context_;
  int thread_ = 0;
  bool is_alone_ = false;
};

}  // namespace hlite
