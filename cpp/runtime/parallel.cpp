// How parallel_for cuts a loop into ranges, and deals them to a team.
#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <span>

#include "runtime/context.h"
#include "runtime/team.h"
#include "runtime/view.h"

namespace hlite {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kLongestSoloNanoseconds = 10e6;
constexpr double kLongestRangeNanoseconds = 2e6;
constexpr double kShortestRangeNanoseconds = 20e3;
constexpr int64_t kRangesPerShare = 8;

// On a busy machine a team waits whole time slices for a member that has lost its core, and one
// thread is faster. A few stalls prove nothing: a quiet machine has them too.
class Stalls {
 public:
  bool advise_working_alone(Clock::time_point now) const { return now < alone_until_; }

  // `lost` is how much longer a loop took than it would have on the calling thread.
  void note(Clock::time_point now, Clock::duration lost) {
    if (lost < kLongestHarmless) return;
    if (now - lost - last_ > kLongestGapInARun) lost_in_run_ = {};
    last_ = now;
    lost_in_run_ += std::min<Clock::duration>(lost, kMostLostInARun / 3);
    if (lost_in_run_ > kMostLostInARun) alone_until_ = now + kTimeAlone;
  }

 private:
  static constexpr std::chrono::milliseconds kLongestHarmless{1}, kLongestGapInARun{10};
  static constexpr std::chrono::milliseconds kMostLostInARun{24}, kTimeAlone{100};

  Clock::duration lost_in_run_{};
  Clock::time_point last_, alone_until_;
};

thread_local Stalls stalls;

// The indices that one thread starts on.
struct alignas(64) Share {
  std::atomic<int64_t> next;
  int64_t end;
};

int64_t range_length_for(int team, int64_t share_length, double share_nanoseconds) {
  const double for_stopping = share_nanoseconds / kLongestRangeNanoseconds;
  const double for_balance =
      team > 1 ? std::min<double>(kRangesPerShare, share_nanoseconds / kShortestRangeNanoseconds)
               : 1;
  const double ranges = std::clamp<double>(std::max(for_stopping, for_balance), 1, share_length);
  return ceil_div(share_length, static_cast<int64_t>(ranges));
}

}  // namespace

class Context::Loop final : public Job {
 public:
  Loop(Context& context, std::span<Share> shares, int64_t count, double nanoseconds,
       const void* closure, RangeFunction function)
      : context_(context), closure_(closure), function_(function), shares_(shares) {
    const int team = static_cast<int>(shares.size());
    const int64_t share_length = ceil_div(count, team);
    range_length_ = range_length_for(team, share_length, nanoseconds / team);
    for (int thread = 0; thread < team; ++thread) {
      shares_[thread].next.store(thread * share_length, std::memory_order_relaxed);
      shares_[thread].end = std::min(count, (thread + 1) * share_length);
    }
  }

  void work(int thread) noexcept override {
    keeping_failure([&] { work_through_shares(thread); });
    if (thread == 0) caller_finished = Clock::now();
  }

  // Only the caller can see an interrupt, so it keeps looking until the others are done.
  void while_waiting() noexcept override {
    keeping_failure([&] { context_.check_stop(); });
  }

  Clock::time_point caller_finished;
  std::exception_ptr failure;

 private:
  void work_through_shares(int thread) {
    for (size_t turn = 0; turn < shares_.size(); ++turn) {
      Share& share = shares_[(thread + turn) % shares_.size()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const int64_t begin = share.next.fetch_add(range_length_, std::memory_order_relaxed);
        if (begin >= share.end) break;
        function_(closure_, begin, std::min(begin + range_length_, share.end), thread);
        context_.check_stop();
      }
    }
  }

  template <class Body>
  void keeping_failure(const Body& body) {
    try {
      body();
    } catch (...) {
      if (!context_.loop_failed_.exchange(true)) failure = std::current_exception();
    }
  }

  Context& context_;
  const void* closure_;
  RangeFunction function_;
  std::span<Share> shares_;
  int64_t range_length_;
};

void Context::run_parallel(int64_t count, double nanoseconds, const void* closure,
                           RangeFunction function) {
  const auto began = Clock::now();
  const double useful = std::min<double>(count, 2 * nanoseconds / kParallelNanoseconds);
  const bool alone = stalls.advise_working_alone(began) && nanoseconds < kLongestSoloNanoseconds;
  const int team = alone ? 1 : static_cast<int>(std::min<double>(threads_, useful));
  auto* shares = static_cast<Share*>(  // A steady call takes nothing from the heap.
      __builtin_alloca_with_align(team * sizeof(Share), 8 * alignof(Share)));
  std::uninitialized_default_construct_n(shares, team);
  Loop loop(*this, std::span(shares, team), count, nanoseconds, closure, function);
  run_on_team(team, loop);
  const auto ended = Clock::now();
  stalls.note(ended, ended - began - team * (loop.caller_finished - began));
  loop_failed_.store(false, std::memory_order_relaxed);
  if (loop.failure) std::rethrow_exception(loop.failure);
}

}  // namespace hlite
