#include "kernels/fusion/program.h"

#include <algorithm>
#include <array>
#include <bit>

#include "simd/vec.h"

namespace hlite {
namespace {

constexpr double kNanosecondsPerMovedByte = 0.02;
constexpr int64_t kLeastPrefetchedBytes = 1 << 20, kMostPiecesAStream = 8, kCacheLine = 64;

template <class T>
void count_from(int64_t first, int64_t count, std::byte* out) {
  using V = Vec<T>;
  V lanes;
  for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = static_cast<T>(first + lane);
  int64_t done = 0;
  for (; done + kLanes<T> <= count; done += kLanes<T>, lanes += kLanes<T>) {
    store(out + done * sizeof(T), lanes);
  }
  store_first(out + done * sizeof(T), lanes, count - done);
}

// The operands are the places, the table, and its length.
template <int kWidth>
void look_up(void* out, const void* places, const void* table, const void* length, int64_t count) {
  using Element = std::array<std::byte, kWidth>;
  const uint32_t last = static_cast<uint32_t>(*static_cast<const int64_t*>(length) - 1);
#pragma GCC unroll 4
  for (int64_t at = 0; at < count; ++at) {
    uint32_t place = static_cast<const uint32_t*>(places)[at];
    if (place > last) [[unlikely]] {
      asm("");  // Keeps this a branch, which costs less than two conditional moves.
      place = static_cast<int32_t>(place) < 0 ? 0 : last;
    }
    static_cast<Element*>(out)[at] = static_cast<const Element*>(table)[place];
  }
}

}  // namespace

StripProgram::StripProgram(const plan::StripCode& code, int64_t folded_capacity,
                           int64_t full_capacity, bool is_tuned)
    : inner_(code.inner),
      sizes_{1, code.outer * code.inner, code.outer * code.folded * code.inner},
      capacities_{1, folded_capacity, full_capacity},
      register_bytes_(code.register_bytes) {
  require(register_bytes_ < INT64_MAX / 2, "a fusion needs too much memory");
  std::vector<const plan::StripOutput*> places(code.values.size());
  for (const plan::StripOutput& output : code.outputs) {
    require(output.value < std::ssize(places), "an output names no value");
    if (output.is_in_place) places[output.value] = &output;
  }
  for (int32_t index = 0; index < std::ssize(code.values); ++index) {
    const Instruction instruction = load_value(code, index);
    const plan::Part part = code.values[index].part;
    if (const plan::StripOutput* place = places[index]) {
      const Kind kind = instruction.kind;
      require(part != plan::Part::prologue && place->view.is_contiguous() &&
                  (kind == Kind::loop || kind == Kind::repeat || kind == Kind::count ||
                   kind == Kind::look_up),
              "a value cannot be computed in its output");
      instructions(part).push_back(load_output(*place));
    }
    instructions(part).push_back(instruction);
  }
  for (const plan::StripOutput& output : code.outputs) {
    require(output.part >= code.values[output.value].part, "a value is used before it is made");
    if (!output.is_in_place) instructions(output.part).push_back(load_output(output));
  }
  if (is_tuned) tune(code);
}

void StripProgram::tune(const plan::StripCode& code) {
  join_loops(code);
  add_prefetches();
  shorten_addressing();
}

bool StripProgram::fold_in_place(int64_t rows) {
  std::vector<bool> is_in_memory(values_.size());
  for (const Instruction& each : body_) {
    const bool is_full = each.level == Level::full;
    if (each.kind == Kind::point_dense && is_full &&
        each.step_bytes == values_[each.result].width) {
      is_in_memory[each.result] = true;
    } else if (each.kind == Kind::fold ? !is_in_memory[each.operands[0]]
                                       : each.kind != Kind::prefetch) {
      return false;
    }
  }
  std::erase_if(body_, [](const Instruction& each) { return each.kind == Kind::prefetch; });
  for (Instruction& each : body_) {
    if (each.kind != Kind::fold || inner_ == 1) continue;
    each.ahead_bytes = rows * inner_ * each.fold->value_width;
  }
  return true;
}

// A small fusion inside a loop spends as long finding its operands as computing.
void StripProgram::shorten_addressing() {
  std::erase_if(prologue_, [&](const Instruction& each) {
    if (each.kind != Kind::point) return false;
    const View& view = arrays_[each.array].view;
    if (!view.constant || view.shift >= 0) return false;
    values_[each.result].constant = view.constant;
    return true;
  });
  for (auto* part : {&prologue_, &body_, &epilogue_}) {
    for (Instruction& each : *part) {
      if (each.kind != Kind::read && each.kind != Kind::point) continue;
      if (const View& view = arrays_[each.array].view; view.is_contiguous()) {
        each.kind = Kind::point_dense;
        each.step_bytes = view.size() > 1 ? static_cast<int32_t>(view.width()) : 0;
      }
    }
  }
}

// A strip reads each array in one burst and then computes in cache, which leaves the memory idle.
// So each pass over the strip is preceded by a request for a piece of the next strip's inputs.
void StripProgram::add_prefetches() {
  const auto is_pass = [](const Instruction& each) {
    return each.kind == Kind::fold || each.kind == Kind::generated ||
           (each.kind == Kind::loop && each.level == Level::full);
  };
  std::vector<Instruction> streams;
  int64_t streamed_bytes = 0;
  for (const Instruction& each : body_) {
    if (each.kind == Kind::read && each.level == Level::full &&
        arrays_[each.array].view.is_contiguous()) {
      streams.push_back(each);
      streamed_bytes += sizes_[Level::full] * values_[each.result].width;
    }
  }
  const int64_t passes = std::ranges::count_if(body_, is_pass), stream_count = std::ssize(streams);
  if (passes < 2 || streamed_bytes < kLeastPrefetchedBytes) return;
  const int64_t pieces_a_stream = std::min(ceil_div(passes, stream_count), kMostPiecesAStream);
  std::vector<Instruction> body;
  int64_t pass = 0, piece = 0;
  for (const Instruction& each : body_) {
    for (pass += is_pass(each); piece < pieces_a_stream * stream_count * pass / passes; ++piece) {
      Instruction& prefetch = body.emplace_back(streams[piece % stream_count]);
      const int64_t strip_bytes = capacities_[Level::full] * values_[prefetch.result].width;
      const int64_t piece_bytes = round_up(ceil_div(strip_bytes, pieces_a_stream), kCacheLine);
      prefetch.kind = Kind::prefetch;
      prefetch.operands[0] = static_cast<int32_t>(piece / stream_count * piece_bytes);
      prefetch.operands[1] = static_cast<int32_t>(piece_bytes);
    }
    body.push_back(each);
  }
  body_ = std::move(body);
}

std::vector<StripProgram::Instruction>& StripProgram::instructions(plan::Part part) {
  return part == plan::Part::prologue ? prologue_ : part == plan::Part::body ? body_ : epilogue_;
}

int32_t StripProgram::add_array(const View& view, const Value& value) {
  // A single value is either a scalar, or what a view holds throughout a strip.
  const Level level = value.level == Level::single && view.rank() > 0 ? Level::full : value.level;
  require(view.size() == sizes_[level] && view.width() == value.width,
          "a view does not fit its fusion");
  arrays_.push_back({view, Sequence(view)});
  return static_cast<int32_t>(arrays_.size() - 1);
}

StripProgram::Instruction StripProgram::load_output(const plan::StripOutput& output) {
  const Value& value = values_[output.value];
  require(value.level != Level::single, "an output is a single value");
  nanoseconds_ +=
      kNanosecondsPerMovedByte * value.width * sizes_[value.level] / sizes_[Level::full];
  return {.kind = output.is_in_place ? Kind::point : Kind::write,
          .level = value.level,
          .result = static_cast<int32_t>(output.value),
          .array = add_array(output.view, value)};
}

StripProgram::Instruction StripProgram::load_value(const plan::StripCode& code, int32_t index) {
  const plan::StripValue& record = code.values[index];
  require(record.width > 0 && record.width <= 16 &&
              record.offset <= register_bytes_ - record.width * capacities_[record.level],
          "a register lies outside its memory");
  require(std::has_single_bit<uint64_t>(record.width) && record.offset % record.width == 0,
          "a register is not aligned");
  const Value& result = values_.emplace_back(Value{record.level, record.width, record.offset});
  Instruction instruction{.kind = Kind::loop, .level = record.level, .result = index};
  const auto operand = [&](size_t position) -> const Value& {
    const int64_t number = std::array{record.first, record.second, record.third}[position];
    require(number < index && code.values[number].part <= record.part,
            "a value is used before it is made");
    return values_[instruction.operands[position] = static_cast<int32_t>(number)];
  };
  const auto item = [&](const auto& list) -> const auto& {
    require(record.item < std::ssize(list), "a value has no such name or input");
    return list[record.item];
  };

  double nanoseconds = kNanosecondsPerMovedByte * result.width;
  Level work = result.level;
  switch (record.action) {
    case plan::Action::loop: {
      const ElementwiseLoop& loop = find_loop(item(code.names));
      require(loop.result_width == result.width, "a loop's result has the wrong width");
      for (size_t at = 0; at < loop.operand_widths.size(); ++at) {
        const Value& source = operand(at);
        require(source.width == loop.operand_widths[at] &&
                    (loop.is_scalar[at] || source.level == result.level ||
                     capacities_[result.level] == 1),
                "a loop's operand has the wrong size");
      }
      instruction.loop = loop.function;
      nanoseconds = loop.nanoseconds;
      break;
    }
    case plan::Action::read:
    case plan::Action::point:
      instruction.kind = record.action == plan::Action::read ? Kind::read : Kind::point;
      require((instruction.kind == Kind::point) == (result.level == Level::single),
              "only a single value stays where it lies");
      instruction.array = add_array(item(code.inputs), result);
      break;
    case plan::Action::fold: {
      const Fold& fold = find_fold(item(code.names));
      const Value &values = operand(0), &start = operand(1);
      require(record.part == plan::Part::body && result.level == Level::folded &&
                  result.width == fold.total_width && values.level == Level::full &&
                  values.width == fold.value_width && start.width == result.width,
              "a fold's operands have the wrong size");
      instruction.kind = Kind::fold;
      instruction.fold = &fold;
      if (code.values[record.first].action == plan::Action::read) {
        // A band of columns goes on in the next row.
        const bool is_band = capacities_[Level::folded] < inner_;
        instruction.ahead_bytes = is_band ? inner_ * values.width : kFoldPrefetchBytes;
      }
      totals_.push_back({&fold, index, instruction.operands[1]});
      work = Level::full;
      break;
    }
    case plan::Action::repeat: {
      const Value& source = operand(0);
      require(source.width == result.width && source.level <= result.level,
              "a repeated value has the wrong size");
      const bool fills =
          source.level == Level::single || (source.level < result.level && inner_ == 1);
      instruction.kind = Kind::repeat;
      instruction.copy = choose_plane_copy(result.width, {1, 0, 0}, {1, 1, fills ? 0 : 1});
      break;
    }
    case plan::Action::count:
      require(result.width == 4 || result.width == 8, "an iota is 32 or 64 bits wide");
      instruction.kind = Kind::count;
      break;
    case plan::Action::assemble:
      require(result.level != Level::single, "an array in pieces is a single value");
      instruction.kind = Kind::assemble;
      instruction.array = static_cast<int32_t>(assemblies_.size());
      assemblies_.emplace_back(item(code.assemblies), sizes_[result.level], result.width);
      nanoseconds *= 2;
      break;
    case plan::Action::look_up: {
      constexpr LoopFunction kByWidth[] = {look_up<1>, look_up<2>, look_up<4>, look_up<8>,
                                           look_up<16>};
      const View& table = item(code.inputs);
      const Value& places = operand(0);
      require(table.rank() == 1 && table.is_contiguous() && table.dims[0] > 0 &&
                  table.dims[0] <= INT32_MAX && table.width() == result.width &&
                  places.width == 4 &&
                  (places.level == result.level || capacities_[result.level] == 1),
              "a table or its places have the wrong size");
      instruction.kind = Kind::look_up;
      instruction.loop = kByWidth[std::countr_zero<uint64_t>(result.width)];
      instruction.array = static_cast<int32_t>(arrays_.size());
      arrays_.push_back({table, Sequence(table)});
      nanoseconds = 1;
      break;
    }
  }
  if (record.part != plan::Part::prologue) {
    nanoseconds_ += nanoseconds * sizes_[work] / sizes_[Level::full];
  }
  return instruction;
}

Registers StripProgram::prepare(Frame& frame, int thread) const {
  std::byte* scratch = frame.scratch(thread, scratch_bytes());
  const Registers registers{reinterpret_cast<std::byte**>(scratch), scratch + table_bytes()};
  for (size_t index = 0; index < values_.size(); ++index) {
    const Value& value = values_[index];
    registers.values[index] =
        value.constant ? const_cast<std::byte*>(value.constant) : registers.memory + value.offset;
  }
  if (prologue_.empty()) return registers;
  run(prologue_, frame, registers,
      {{}, {1, capacities_[Level::folded], capacities_[Level::full]}, {}, false});
  return registers;
}

void StripProgram::run(const std::vector<Instruction>& instructions, const Frame& frame,
                       Registers registers, const Strip& strip) const {
  std::byte** values = registers.values;
  for (const Instruction& instruction : instructions) {
    const int64_t count = strip.count[instruction.level];
    std::byte*& result = values[instruction.result];
    const int32_t* operands = instruction.operands;
    if (instruction.kind == Kind::loop) [[likely]] {
      instruction.loop(result, values[operands[0]], values[operands[1]], values[operands[2]],
                       count);
      continue;
    }
    const int64_t position = strip.position[instruction.level];
    if (instruction.kind == Kind::point_dense) {
      result = frame.data(arrays_[instruction.array].view) + position * instruction.step_bytes;
      continue;
    }
    const Value& value = values_[instruction.result];
    switch (instruction.kind) {
      case Kind::generated: {
        const Generated& generated = generated_[instruction.array];
        generated.map->run(count, [&](int array) { return values[generated.places[array]]; });
        break;
      }
      case Kind::read: {
        const Array& array = arrays_[instruction.array];
        result = array.sequence.read(frame.data(array.view), position, count,
                                     registers.memory + value.offset);
        break;
      }
      case Kind::point: {
        const Array& array = arrays_[instruction.array];
        result = array.sequence.locate(frame.data(array.view), position);
        break;
      }
      case Kind::write: {
        const Array& array = arrays_[instruction.array];
        array.sequence.write(frame.data(array.view), position, count, result);
        break;
      }
      case Kind::assemble:
        result = assemblies_[instruction.array].read(frame, position, count,
                                                     registers.memory + value.offset);
        break;
      case Kind::look_up: {
        const View& table = arrays_[instruction.array].view;
        instruction.loop(result, values[operands[0]], frame.data(table), table.dims.data(), count);
        break;
      }
      case Kind::prefetch: {
        // Past the array's end this is harmless: a prefetch never faults.
        const std::byte* next = frame.data(arrays_[instruction.array].view) +
                                (position + std::max(count, inner_)) * value.width + operands[0];
        for (int64_t at = 0; at < operands[1]; at += kCacheLine)
          __builtin_prefetch(next + at, 0, 2);
        break;
      }
      case Kind::fold:
        instruction.fold->function(result, values[operands[0]],
                                   strip.continues_folds ? nullptr : values[operands[1]],
                                   strip.slabs, instruction.ahead_bytes);
        break;
      case Kind::repeat: {
        const std::byte* source = values[operands[0]];
        const Level source_level = values_[operands[0]].level;
        const auto [outer, folded, inner, pitch] = strip.slabs;
        if (source_level == Level::single || source_level == value.level) {
          instruction.copy(result, source, {1, 0, 0},
                           {count, 1, source_level == Level::single ? 0 : 1});
        } else if (inner_ == 1) {
          instruction.copy(result, source, {outer, folded, 1}, {folded, 1, 0});
        } else {
          for (int64_t slab = 0; slab < outer; ++slab) {
            instruction.copy(result + slab * folded * inner * value.width,
                             source + slab * inner * value.width, {folded, inner, 0},
                             {inner, 1, 1});
          }
        }
        break;
      }
      default:
        (value.width == 4 ? count_from<uint32_t> : count_from<uint64_t>)(position, count, result);
    }
  }
}

}  // namespace hlite
