#include "runtime/executable.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace hlite {
namespace {

#if defined(__SANITIZE_ADDRESS__)
constexpr int64_t kKeptBytes = 0;  // The sanitizer must see each block's exact bounds.
#else
constexpr int64_t kKeptBytes = 4 << 20;
#endif

// Keeps its blocks for the next call, up to `kKeptBytes`. Any more come from the pool.
class ThreadFrame final : public Frame {
 public:
  using Frame::Frame;

  std::byte* allocate(int64_t bytes) override {
    if (bytes >= kKeptBytes - used_bytes_) return Frame::allocate(bytes);
    used_bytes_ += bytes;
    if (used_ == blocks_.size()) blocks_.emplace_back();
    Memory& block = blocks_[used_++];
    if (!block.data() || block.size() < bytes) block = Memory(bytes);
    return block.data();
  }

  void end_call() {
    Frame::end_call();
    int64_t kept_bytes = 0;
    for (const Memory& block : blocks_) kept_bytes += block.size();
    if (kept_bytes > 4 * kKeptBytes) blocks_.clear();  // Other plans have left theirs.
    used_ = used_bytes_ = 0;
  }

 private:
  std::vector<Memory> blocks_;
  size_t used_ = 0;
  int64_t used_bytes_ = 0;
};

// Lends this thread's frame to a call, so that its scratch is warm and nothing is allocated. A call
// made from inside a host step finds the frame gone, and gets a new one.
class BorrowedFrame {
 public:
  explicit BorrowedFrame(int threads) : frame_(std::move(spare())) {
    if (!frame_ || frame_->threads() != threads) frame_ = std::make_unique<ThreadFrame>(threads);
  }
  ~BorrowedFrame() {
    frame_->end_call();
    spare() = std::move(frame_);
  }

  Frame& operator*() const { return *frame_; }

 private:
  static std::unique_ptr<ThreadFrame>& spare() {
    thread_local std::unique_ptr<ThreadFrame> frame;
    return frame;
  }

  std::unique_ptr<ThreadFrame> frame_;
};

thread_local std::vector<bool> spare_flags;  // Borrowed in the same way.

// Runs `allocate`, and says why the memory was needed if there is none.
template <class Allocate>
std::byte* memory_for_copy(int64_t bytes, Allocate allocate) {
  try {
    return allocate();
  } catch (const std::bad_alloc&) {
    throw std::length_error("out of memory: a copy of a donated argument needs " +
                            std::to_string(ceil_div(bytes, 1'000'000)) + " MB more");
  }
}

}  // namespace

int64_t bytes_of(const plan::Array& array) {
  int64_t bytes = width_of(array.type);  // An empty array has strides too, which must not overflow.
  for (const int64_t dim : array.dims) bytes = checked_multiply(bytes, std::max<int64_t>(dim, 1));
  return std::ranges::count(array.dims, 0) > 0 ? 0 : bytes;
}

void Client::call_import(int64_t, std::span<const View>, std::span<const View>, const Frame&) {
  throw ExecutionFailure("the program calls a host function, and its caller has none");
}

Executable::Executable(const PlanSource& source, RunOptions options, Place place)
    : options_(options), rng_{0, uint64_t{options.rank} << 32} {
  if (options.threads < 1) throw std::invalid_argument("a call needs a thread");
  PlanReader reader(source, place);
  signature_ = plan::Signature::read(reader);
  has_donations_ = std::ranges::any_of(signature_.parameters, &plan::Parameter::is_donated);
  slots_ = plan_slots();
  reader.set_slots(slots_);
  steps_ = reader.block();
  require(reader.at_end(), "words are left over after the last step");
  imports_ = reader.imports();
}

std::vector<Slot> Executable::plan_slots() const {
  std::vector<Slot> slots{{signature_.arena_bytes, true}};
  std::vector<bool> is_free;
  for (const auto& [array, is_donated] : signature_.parameters) {
    slots.push_back({bytes_of(array), is_donated});
    is_free.push_back(is_donated);
  }
  for (const auto& [array, home] : signature_.results) {
    if (home) {
      require(*home < std::ssize(is_free) && is_free[*home],
              "a result's home is not a donated argument of its own");
      require(bytes_of(array) == slots[1 + *home].bytes, "a result does not fit its argument");
      is_free[*home] = false;
    }
    slots.push_back({home ? 0 : bytes_of(array), true});
  }
  return slots;
}

bool Executable::accepts(std::span<const Argument> arguments) const {
  const auto fits = [](const Argument& given, const plan::Parameter& parameter) {
    const auto& [type, dims] = parameter.array;
    const bool is_aligned =
        (reinterpret_cast<intptr_t>(given.data) & (alignment_of(type) - 1)) == 0;
    return given.type == type && std::ranges::equal(given.dims, dims) &&
           (is_aligned || std::ranges::count(dims, 0) > 0);
  };
  return std::ranges::equal(arguments, signature_.parameters, fits);
}

std::vector<bool> Executable::find_protected(std::span<const Argument> arguments) const {
  if (!has_donations_) return {};
  std::vector<bool> is_protected = std::move(spare_flags);
  is_protected.assign(arguments.size(), false);
  thread_local std::vector<std::pair<uintptr_t, size_t>> starts;
  starts.clear();
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Argument& argument = arguments[index];
    is_protected[index] = slots_[1 + index].is_writable && !argument.is_writable;
    if (slots_[1 + index].bytes > 0) {
      starts.emplace_back(reinterpret_cast<uintptr_t>(argument.data), index);
    }
  }
  std::ranges::sort(starts);
  uintptr_t reach = 0;
  size_t owner = 0;  // The argument that reaches that far.
  for (const auto& [start, index] : starts) {
    if (start < reach) {
      for (const size_t each : {index, owner}) is_protected[each] = slots_[1 + each].is_writable;
    }
    if (const uintptr_t end = start + slots_[1 + index].bytes; end > reach) {
      reach = end;
      owner = index;
    }
  }
  return is_protected;
}

void Executable::run(std::span<const Argument> arguments, Client& client) const {
  const BorrowedFrame borrowed(options_.threads);
  run_in(*borrowed, arguments, client);
}

void Executable::run_in(Frame& frame, std::span<const Argument> arguments, Client& client) const {
  if (!accepts(arguments)) throw std::invalid_argument("the arguments do not fit the signature");
  std::vector<bool> is_protected = find_protected(arguments);
  std::vector<std::byte*>& slots = frame.slots;
  slots.assign(slots_.size(), nullptr);
  for (size_t result = 0; result < signature_.results.size(); ++result) {
    const std::optional<int64_t>& home = signature_.results[result].home;
    if (home && !is_protected[*home]) {
      client.result_is_argument(result, *home);
    } else {
      const size_t slot = 1 + (home ? *home : arguments.size() + result);
      const auto allocate = [&] { return client.new_result(result, slots_[slot].bytes); };
      slots[slot] = home ? memory_for_copy(slots_[slot].bytes, allocate) : allocate();
    }
  }

  client.begin_work();
  slots[0] = frame.allocate(signature_.arena_bytes);
  for (size_t index = 0; index < arguments.size(); ++index) {
    std::byte*& slot = slots[1 + index];
    if (has_donations_ && is_protected[index]) {
      const int64_t bytes = slots_[1 + index].bytes;
      if (!slot) slot = memory_for_copy(bytes, [&] { return frame.allocate(bytes); });
      frame.copy(slot, arguments[index].data, bytes);
    } else {
      slot = arguments[index].data;
    }
  }
  if (has_donations_) spare_flags = std::move(is_protected);
  frame.client = &client;
  frame.rng = &rng_;
  frame.begin_call(options_.timeout_seconds, [&client] { client.poll(); });
  steps_.run(frame);
}

}  // namespace hlite
