#include "native/body.h"

#include <algorithm>
#include <bit>

namespace hlite::native {
namespace {

constexpr int64_t kMostValues = 1 << 22;
constexpr int64_t kMostLocalBytes = 1 << 28;
constexpr int64_t kPortBytes = 16;
constexpr int64_t kLocalAlignment = 32;
constexpr size_t kDeepestBlock = 512;

// The bytes from `begin` up to `end`, counted from an array's first element.
struct Reach {
  int64_t begin = 0, end = 0;

  void extend(int64_t bytes) {
    (bytes < 0 ? begin : end) = checked_add(bytes < 0 ? begin : end, bytes);
  }
};

Reach reach_of(const View& view) {
  if (view.size() == 0) return {};
  Reach reach{0, view.width()};
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    reach.extend((view.dims[axis] - 1) * view.strides[axis] * view.width());
  }
  return reach;
}

// Ports become one more local array, which the first statements read and the last ones write.
void add_ports(plan::ScalarCode& code, std::span<const plan::Port> parameters,
               std::span<const plan::Port> results) {
  const int64_t array = code.inputs.size() + code.outputs.size() + code.local_bytes.size();
  int64_t bytes = 0;
  std::vector<Body::Statement> statements;
  const auto add = [&](std::span<const plan::Port> ports, bool is_write) {
    for (const auto [type, value] : ports) {
      statements.push_back(plan::Access{is_write, array, type, false, {}, {value}, {bytes}});
      bytes += kPortBytes;
    }
  };
  add(parameters, false);
  std::ranges::move(code.statements, std::back_inserter(statements));
  add(results, true);
  code.statements = std::move(statements);
  code.local_bytes.push_back(bytes);
}

// Says where each array is, and gives how far it reaches.
std::vector<Reach> place_arrays(Body& body) {
  struct Extent {
    int64_t slot, begin, end;
    size_t array;
  };
  std::vector<Extent> extents;
  std::vector<Reach> reaches;
  int64_t used = sizeof(WorkspaceHeader);
  for (const auto* views : {&body.code.inputs, &body.code.outputs}) {
    for (const View& view : *views) {
      const Reach reach = reaches.emplace_back(reach_of(view));
      Array& array = body.arrays.emplace_back(Array{Array::kSlot, view.slot, view.offset, 0});
      if (view.shift >= 0) {
        array = {Array::kShifted, 0, used, 0};
        body.shifted.emplace_back(used, view);
        used += sizeof(std::byte*);
      } else if (view.constant) {
        array = {Array::kConstant, 0, reinterpret_cast<intptr_t>(view.constant), 0};
      }
      if (view.constant) continue;
      extents.push_back({view.slot, view.offset + view.lowest_shift + reach.begin,
                         view.offset + view.highest_shift + reach.end, reaches.size() - 1});
    }
  }
  std::ranges::sort(extents, {}, [](const Extent& x) { return std::pair(x.slot, x.begin); });
  body.group_count = 1;  // The first is that of the constants.
  for (int64_t slot = -1, end = 0; const Extent& extent : extents) {
    const bool is_apart = extent.slot != slot || extent.begin >= end;
    end = is_apart ? extent.end : std::max(end, extent.end);
    slot = extent.slot;
    body.group_count += is_apart;
    body.arrays[extent.array].group = body.group_count - 1;
  }
  for (const int64_t bytes : body.code.local_bytes) {
    used = round_up(used, kLocalAlignment);
    require(bytes <= kMostLocalBytes - used, "a scalar program needs too much memory");
    reaches.push_back({0, bytes});
    body.arrays.push_back({Array::kLocal, 0, used, body.group_count++});
    used += bytes;
  }
  body.workspace_bytes = round_up(used, kLocalAlignment);
  return reaches;
}

// Finds the width of each value and the primitive of each statement, and refuses what is unsound.
class Checker {
 public:
  Checker(Body& body, const Kernels& kernels)
      : body_(body), code_(body.code), kernels_(kernels), reaches_(place_arrays(body)) {}

  void check() {
    require(code_.value_count <= kMostValues, "a scalar program has too many values");
    body_.widths.resize(code_.value_count);
    body_.variables.resize(code_.value_count, -1);
    body_.primitives.resize(body_.size());
    blocks_.resize(code_.value_count);
    open_block();
    for (const plan::Constant& constant : code_.constants) {
      require(constant.width <= 16 && std::has_single_bit(uint64_t(constant.width)),
              "a constant has no type's width");
      define(constant.value, constant.width);
    }
    for (int32_t position = 0; const auto [type, first, count] : code_.variables) {
      for (int64_t at = 0; at < count; ++at) {
        define(first + at, width_of(type));
        body_.variables[first + at] = position;
      }
      unassigned_ += count;
      ++position;
    }
    check_statements(body_.size());
    require(unassigned_ <= 0, "a variable is never assigned");
  }

 private:
  void open_block() {
    require(open_.size() < kDeepestBlock, "blocks are nested too deeply");
    open_.push_back(is_open_.size());
    is_open_.push_back(true);
  }

  void close_block() {
    is_open_[open_.back()] = false;
    open_.pop_back();
  }

  void define(int64_t value, int64_t width) {
    require(value < code_.value_count, "a scalar program has no such value");
    require(body_.widths[value] == 0, "a value is set twice");
    body_.widths[value] = width;
    blocks_[value] = open_.back();
  }

  int64_t width_of_known(int64_t value) const {
    require(value < code_.value_count, "a scalar program has no such value");
    require(body_.widths[value] != 0 && is_open_[blocks_[value]],
            "a value is used where it is not set");
    return body_.widths[value];
  }

  void use(int64_t value, int64_t width) const {
    require(width_of_known(value) == width, "a value has the wrong width");
  }

  void check_statements(int64_t end) {
    while (next_ < end) {
      std::visit([&](const auto& record) { check(record, end); }, code_.statements[next_++]);
    }
  }

  // Leaves the block open.
  void check_block(int64_t length, int64_t outer_end) {
    require(length <= outer_end - next_, "a block runs past the one around it");
    open_block();
    check_statements(next_ + length);
  }

  void check(const plan::Choose& choice, int64_t end) {
    const int64_t width = width_of_known(choice.selector);
    require(width == 1 || width == 4, "a value has the wrong width");
    require(!choice.lengths.empty(), "a conditional has no branch");
    for (const int64_t length : choice.lengths) {
      check_block(length, end);
      close_block();
    }
  }

  void check(const plan::Iterate& loop, int64_t end) {
    check_block(loop.length, end);
    use(loop.again, 1);
    close_block();
  }

  void check(const plan::Call&, int64_t) { body_.has_calls = true; }

  void check(const plan::Compute& compute, int64_t) {
    const int64_t count = compute.count, listed = std::ssize(compute.operands);
    require(count > 0 && listed > 0 && listed % count == 0 && listed / count <= kMostOperands,
            "a primitive has the wrong number of operands");
    const auto [found, is_new] = body_.primitives_by_name.try_emplace(compute.primitive);
    Primitive& primitive = found->second;
    if (is_new) primitive = kernels_.find(compute.primitive, listed / count);
    require(primitive.arity == listed / count, "a primitive has the wrong number of operands");
    body_.primitives[next_ - 1] = &primitive;
    for (int operand = 0; operand < primitive.arity; ++operand) {
      for (const int64_t value : std::span(compute.operands).subspan(operand * count, count)) {
        use(value, primitive.operand_widths[operand]);
      }
    }
    for (int64_t at = 0; at < count; ++at) {
      define(compute.first_result + at, primitive.result_width);
    }
  }

  void check(const plan::Assign& assign, int64_t) {
    require(assign.targets.size() == assign.sources.size(), "a variable has no source");
    for (size_t at = 0; at < assign.targets.size(); ++at) {
      use(assign.sources[at], width_of_known(assign.targets[at]));
      require(body_.variables[assign.targets[at]] >= 0, "a value is set twice");
    }
    unassigned_ -= std::ssize(assign.targets);
  }

  void check(const plan::Access& access, int64_t) {
    require(access.array < std::ssize(reaches_), "a window names no array");
    require(!access.is_write || access.array >= std::ssize(code_.inputs),
            "a scalar program writes to an input");
    require(!access.offsets.empty() && access.offsets.size() == access.values.size(),
            "a window needs some elements, and a value for each");
    const int64_t width = width_of(access.type);
    Reach moved{0, width};
    for (const auto [index, limit, stride_bytes] : access.starts) {
      use(index, access.has_wide_starts ? 8 : 4);
      moved.extend(checked_multiply(limit, stride_bytes));
    }
    const Reach allowed = reaches_[access.array];
    for (size_t at = 0; at < access.offsets.size(); ++at) {
      require(checked_add(access.offsets[at], moved.begin) >= allowed.begin &&
                  checked_add(access.offsets[at], moved.end) <= allowed.end,
              "a window reaches outside its array");
      access.is_write ? use(access.values[at], width) : define(access.values[at], width);
    }
  }

  Body& body_;
  const plan::ScalarCode& code_;
  const Kernels& kernels_;
  const std::vector<Reach> reaches_;
  int64_t next_ = 0;  // The statement to check.
  // More variables than assignments would cost more to compile than the plan's size accounts for.
  int64_t unassigned_ = 0;
  std::vector<int32_t> blocks_;  // For each value, the block that sets it.
  std::vector<int32_t> open_;
  std::vector<bool> is_open_;
};

// Computations and reads are needed only if a later statement that is needed uses what they give.
std::vector<bool> needed_statements(const Body& body) {
  std::vector<bool> is_needed(body.size(), true);
  std::vector<uint8_t> is_used(body.code.value_count);
  const auto use = [&](std::span<const int64_t> values) {
    for (const int64_t value : values) is_used[value] = true;
  };
  for (const Body::Statement& statement : body.code.statements) {
    if (const auto* loop = std::get_if<plan::Iterate>(&statement)) is_used[loop->again] = true;
  }
  for (int64_t at = body.size() - 1; at >= 0; --at) {
    const Body::Statement& statement = body.code.statements[at];
    if (const auto* compute = std::get_if<plan::Compute>(&statement)) {
      const auto results = std::span(is_used).subspan(compute->first_result, compute->count);
      is_needed[at] = std::ranges::count(results, true) > 0;
      if (is_needed[at]) use(compute->operands);
    } else if (const auto* access = std::get_if<plan::Access>(&statement)) {
      is_needed[at] = access->is_write ||
                      std::ranges::any_of(access->values, [&](int64_t x) { return is_used[x]; });
      if (access->is_write) use(access->values);
      for (const plan::Start& start : access->starts) is_used[start.index] |= is_needed[at];
    } else if (const auto* assign = std::get_if<plan::Assign>(&statement)) {
      use(assign->sources);
    } else if (const auto* choice = std::get_if<plan::Choose>(&statement)) {
      is_used[choice->selector] = true;
    }
  }
  return is_needed;
}

}  // namespace

Body::Body(plan::ScalarCode record, const Kernels& kernels, std::span<const plan::Port> parameters,
           std::span<const plan::Port> results)
    : code(std::move(record)) {
  const int64_t port_count = parameters.size() + results.size();
  if (port_count > 0) add_ports(code, parameters, results);
  Checker(*this, kernels).check();
  is_needed = needed_statements(*this);
  for (int64_t port = 0; port < port_count; ++port) {
    port_offsets.push_back(arrays.back().offset + port * kPortBytes);
  }
}

}  // namespace hlite::native
