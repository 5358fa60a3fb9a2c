#include "native/interpreter.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "native/element.h"

namespace hlite::native {
namespace {

constexpr int64_t kWidestValue = 16;
constexpr int64_t kElementsPerCheck = 4096;
constexpr int64_t kElementsPerCall = kElementsPerCheck / 16;

template <class T>
T read(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof(T));
  return value;
}

}  // namespace

class Interpreter::Run {
 public:
  Run(const Interpreter& interpreter, std::byte* workspace)
      : body_(interpreter.body_),
        offsets_(interpreter.offsets_.data()),
        workspace_(workspace),
        staging_(workspace + interpreter.staging_),
        header_(read<WorkspaceHeader>(workspace)) {}

  void run() {
    for (const plan::Constant& constant : body_.code.constants) {
      const int64_t bits[] = {constant.low, constant.high};
      copy_element(place(constant.value), bits, constant.width);
    }
    run_block(0, body_.size());
  }

 private:
  std::byte* place(int64_t value) const { return workspace_ + offsets_[value]; }

  void run_block(int64_t at, int64_t end) {
    while (at < end) {
      const int64_t here = at++;
      if (!body_.is_needed[here]) continue;
      at += std::visit([&](const auto& record) { return run(record, here); },
                       body_.code.statements[here]);
    }
  }

  // Each of these gives the number of statements in its blocks.

  int64_t run(const plan::Choose& choice, int64_t at) {
    const std::byte* selector = place(choice.selector);
    const size_t named =
        body_.widths[choice.selector] == 1 ? read<uint8_t>(selector) : read<uint32_t>(selector);
    const auto chosen = choice.lengths.begin() + std::min(named, choice.lengths.size() - 1);
    const int64_t before = std::reduce(choice.lengths.begin(), chosen);
    run_block(at + 1 + before, at + 1 + before + *chosen);
    work_ += std::ssize(choice.lengths);
    return std::reduce(chosen, choice.lengths.end(), before);
  }

  int64_t run(const plan::Iterate& loop, int64_t at) {
    do {
      run_block(at + 1, at + 1 + loop.length);
      if ((work_ += 1 + loop.length) >= kElementsPerCheck) {
        work_ = 0;
        header_.context->check_stop();
      }
    } while (read<uint8_t>(place(loop.again)));
    return loop.length;
  }

  int64_t run(const plan::Call& call, int64_t) {
    call.steps.run(static_cast<Frame&>(*header_.context));
    work_ += kElementsPerCall;
    return 0;
  }

  int64_t run(const plan::Compute& compute, int64_t at) {
    const Primitive& primitive = *body_.primitives[at];
    const int64_t count = compute.count;
    std::array<const std::byte*, kMostOperands> operands = {};
    for (int operand = 0; operand < primitive.arity; ++operand) {
      const auto values = std::span(compute.operands).subspan(operand * count, count);
      std::byte* line = staging_ + operand * count * kWidestValue;
      operands[operand] = count == 1 ? place(values[0]) : line;
      if (count > 1) line_up(values, line);
    }
    primitive.loop(place(compute.first_result), operands[0], operands[1], operands[2], count);
    work_ += count;
    return 0;
  }

  int64_t run(const plan::Assign& assign, int64_t) {
    line_up(assign.sources, staging_);
    for (const std::byte* source = staging_; const int64_t target : assign.targets) {
      copy_element(place(target), source, body_.widths[target]);
      source += body_.widths[target];
    }
    work_ += std::ssize(assign.targets);
    return 0;
  }

  int64_t run(const plan::Access& access, int64_t) {
    std::byte* first = address(body_.arrays[access.array]);
    for (const auto [value, limit, stride_bytes] : access.starts) {
      const int64_t index =
          access.has_wide_starts ? read<int64_t>(place(value)) : read<int32_t>(place(value));
      first += std::clamp<int64_t>(index, 0, limit) * stride_bytes;
    }
    for (size_t at = 0; at < access.values.size(); ++at) {
      std::byte *element = first + access.offsets[at], *value = place(access.values[at]);
      if (access.is_write) std::swap(element, value);
      copy_element(value, element, width_of(access.type));
    }
    work_ += std::ssize(access.values);
    return 0;
  }

  void line_up(std::span<const int64_t> values, std::byte* line) const {
    for (const int64_t value : values) {
      copy_element(line, place(value), body_.widths[value]);
      line += body_.widths[value];
    }
  }

  std::byte* address(const Array& array) const {
    if (array.home == Array::kSlot) return header_.slots[array.slot] + array.offset;
    if (array.home == Array::kConstant) return reinterpret_cast<std::byte*>(array.offset);
    std::byte* inside = workspace_ + array.offset;
    return array.home == Array::kLocal ? inside : read<std::byte*>(inside);
  }

  const Body& body_;
  const int64_t* offsets_;
  std::byte *workspace_, *staging_;
  const WorkspaceHeader header_;
  int64_t work_ = 0;  // Elements since the last look at the clock.
};

Interpreter::Interpreter(const Body& body) : body_(body) {
  int64_t used = body_.workspace_bytes;
  for (const int64_t width : body_.widths) {
    used = round_up(used, std::max<int64_t>(width, 1));
    offsets_.push_back(used);
    used += width;
  }
  staging_ = round_up(used, kWidestValue);
  for (const Body::Statement& statement : body_.code.statements) {
    const auto* compute = std::get_if<plan::Compute>(&statement);
    const auto* assign = std::get_if<plan::Assign>(&statement);
    const int64_t count = compute ? compute->operands.size() : assign ? assign->sources.size() : 0;
    staging_bytes_ = std::max(staging_bytes_, count * kWidestValue);
  }
}

void Interpreter::run(std::byte* workspace) const { Run(*this, workspace).run(); }

}  // namespace hlite::native
