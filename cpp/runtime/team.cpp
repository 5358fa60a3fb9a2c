#include "runtime/team.h"

#include <pthread.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <vector>

#include "runtime/processors.h"

namespace hlite {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kStackBytes = 8 << 20;
constexpr int kSpinsBetweenYields = 256;
constexpr std::chrono::microseconds kLongestSpin{2000}, kNap{50};
constexpr std::chrono::milliseconds kTimeBetweenMoves{20};
constexpr std::chrono::seconds kDelayAfterFailedStart{1};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

// Whether `is_ready` came true within about `patience`. Other programs get the core if they ask.
template <class Condition>
bool spin_until(const Condition& is_ready, Clock::duration patience) {
  for (Clock::time_point deadline;; std::this_thread::yield()) {
    for (int spin = 0; spin < kSpinsBetweenYields; ++spin) {
      if (is_ready()) return true;
      relax();
    }
    const auto now = Clock::now();
    if (deadline == Clock::time_point()) deadline = now + patience;
    if (now >= deadline) return false;
  }
}

bool waits_passively() {
  const char* policy = std::getenv("OMP_WAIT_POLICY");
  return policy && strcasecmp(policy, "passive") == 0;
}

// The caller writes `offer_` and then reads a helper's flags. A helper writes a flag and then reads
// `offer_`. All of it is sequentially consistent, so at least one of them sees the other's write.
class Team {
 public:
  ~Team() {
    offer(static_cast<int>(helpers_.size()) + 1, nullptr);
    for (const auto& helper : helpers_) pthread_join(helper->thread, nullptr);
  }

  void run(int threads, Job& job) {
    if (std::ssize(helpers_) + 1 < threads) grow(threads);
    threads = std::min(threads, static_cast<int>(helpers_.size()) + 1);
    offer(threads, &job);
    job.work(0);
    offer_ = Offer{serial_, 0};
    for (int id = 1; id < threads; ++id) {
      const Helper& helper = *helpers_[id - 1];
      const auto is_done = [&] { return !helper.is_busy; };
      if (spin_until(is_done, patience_)) continue;
      while (!is_done()) {
        job.while_waiting();
        std::this_thread::sleep_for(kNap);
      }
    }
  }

 private:
  // Open to the helpers whose id is below `threads`.
  struct alignas(8) Offer {
    uint32_t serial;
    int32_t threads;
    bool operator==(const Offer&) const = default;
  };

  struct alignas(64) Helper {
    Helper(Team& owner, int number) : team(owner), id(number) {}

    Team& team;
    const int id;
    pthread_t thread{};
    Clock::time_point no_move_before;
    std::atomic<bool> is_busy = false, is_asleep = false;
    std::mutex mutex;
    std::condition_variable alarm;
  };

  // A null job dismisses the helpers.
  void offer(int threads, Job* job) {
    job_ = job;
    caller_processor_.store(current_processor(), std::memory_order_relaxed);
    offer_ = Offer{++serial_, threads};
    for (int id = 1; id < threads; ++id) {
      Helper& helper = *helpers_[id - 1];
      if (!helper.is_asleep) continue;
      {
        const std::lock_guard lock(helper.mutex);
        helper.is_asleep = false;
      }
      helper.alarm.notify_one();
    }
  }

  void serve(Helper& helper) {
    for (Offer taken{};;) {
      taken = await_offer(helper, taken);
      avoid_caller(helper);
      helper.is_busy = true;
      if (offer_.load() == taken) {
        if (!job_) return;
        job_->work(helper.id);
      }
      helper.is_busy.store(false, std::memory_order_release);
    }
  }

  // Linux may start or wake a helper on the caller's core, and then leave it there for seconds
  // while another core idles.
  void avoid_caller(Helper& helper) {
    const int processor = current_processor();
    if (processor < 0 || processor != caller_processor_.load(std::memory_order_relaxed)) return;
    if (const auto now = Clock::now(); now >= helper.no_move_before) {
      helper.no_move_before = now + kTimeBetweenMoves;
      leave_processor(processor);
    }
  }

  Offer await_offer(Helper& helper, Offer last) {
    Offer seen;
    const auto is_wanted = [&] {
      seen = offer_;
      return seen != last && helper.id < seen.threads;
    };
    // A helper that wakes too late for one job spins again, to be in time for the next.
    while (!spin_until(is_wanted, patience_)) {
      std::unique_lock lock(helper.mutex);
      helper.is_asleep = true;
      if (is_wanted()) helper.is_asleep = false;
      helper.alarm.wait(lock, [&] { return !helper.is_asleep; });
    }
    return seen;
  }

  void grow(int threads) {
    if (Clock::now() < no_start_before_) return;
    const std::vector<int> processors = usable_processors();
    helpers_.reserve(threads - 1);
    for (int id = static_cast<int>(helpers_.size()) + 1; id < threads; ++id) {
      auto helper = std::make_unique<Helper>(*this, id);
      if (!start(*helper)) {
        no_start_before_ = Clock::now() + kDelayAfterFailedStart;
        return;
      }
      allow_processors(helper->thread, processors);
      helpers_.push_back(std::move(helper));
    }
  }

  static bool start(Helper& helper) {
    const auto body = [](void* self) -> void* {
      static_cast<Helper*>(self)->team.serve(*static_cast<Helper*>(self));
      return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kStackBytes);
    const int error = pthread_create(&helper.thread, &attributes, body, &helper);
    pthread_attr_destroy(&attributes);
    return error == 0;
  }

  alignas(64) std::atomic<Offer> offer_{};
  Job* job_ = nullptr;
  std::atomic<int> caller_processor_ = -1;
  uint32_t serial_ = 0;
  const Clock::duration patience_ = waits_passively() ? Clock::duration() : kLongestSpin;
  std::vector<std::unique_ptr<Helper>> helpers_;
  Clock::time_point no_start_before_;
};

thread_local std::unique_ptr<Team> idle_team;

// A child has the memory of its parent's team, but not the threads, so it cannot even destroy it.
[[maybe_unused]] const int registered =
    pthread_atfork(nullptr, nullptr, [] { std::ignore = idle_team.release(); });

}  // namespace

void run_on_team(int threads, Job& job) {
  if (threads <= 1) return job.work(0);
  // A signal handler that runs inside this job, and has one of its own, finds no idle team.
  std::unique_ptr<Team> team = idle_team ? std::move(idle_team) : std::make_unique<Team>();
  team->run(threads, job);
  idle_team = std::move(team);
}

}  // namespace hlite
