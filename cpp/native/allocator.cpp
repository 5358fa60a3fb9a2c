#include "native/allocator.h"

#include <algorithm>
#include <bit>
#include <queue>
#include <utility>

#include "native/lifetimes.h"
#include "native/moves.h"

namespace hlite::native {
namespace {

constexpr int kBankSize = 32;
constexpr int64_t kWidestSlot = 32;
constexpr int kKeptFromPhis = 4;  // Registers, for the work between them.
constexpr int kNoRegister = -1;

// Which value each register holds.
struct Holdings {
  Holdings() {
    for (auto& bank : values) bank.fill(kNone);
  }

  void set(int bank, int number, Id value) {
    values[bank][number] = value;
    taken[bank] = (taken[bank] & ~(1u << number)) | uint32_t{value != kNone} << number;
  }

  // Calls visit(bank, number, value), which may empty that register.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const int bank : {0, 1}) {
      for (uint32_t rest = taken[bank]; rest; rest &= rest - 1) {
        visit(bank, std::countr_zero(rest), values[bank][std::countr_zero(rest)]);
      }
    }
  }

  std::array<std::array<Id, kBankSize>, 2> values;
  std::array<uint32_t, 2> taken = {};
};

Location in_register(int number) { return {Location::kRegister, number}; }

class Allocator {
 public:
  Allocator(const Graph& graph, const std::vector<Id>& order, const Target& target,
            int64_t workspace_bytes, int64_t poll)
      : graph_(graph),
        order_(order),
        target_(target),
        times_(graph, order, target),
        poll_(poll),
        spare_{Location::kWorkspace, workspace_bytes},
        states_(graph.nodes.size()),
        out_(allocation_.instructions) {
    for (Id id = 0; State& state : states_) {
      state.next_use = times_.lives[id].first_use;
      state.slot = id++;
    }
    out_.reserve(2 * order.size());
  }

  Allocation allocate() && {
    for (const Id id : order_) {
      switch (graph_[id].op) {
        case Op::loop:
          begin_loop(graph_[id].number);
          break;
        case Op::end_loop:
          end_loop(id);
          break;
        case Op::branch:
          begin_branch(id);
          break;
        case Op::otherwise:
          begin_second_block(graph_[id].number);
          break;
        case Op::end_branch:
          end_branch(graph_[id].number);
          break;
        case Op::call:
        case Op::call_function:
          call(id);
          break;
        default:
          compute(id);
      }
      ++position_;
    }
    out_.push_back({Instruction::kReturn});
    out_.insert(out_.end(), polls_.begin(), polls_.end());
    finish();
    return std::move(allocation_);
  }

 private:
  struct State {
    int next_use;
    Id slot;  // The value whose slot it has.
    int8_t held_in = kNoRegister, wish = kNoRegister;
    bool is_spilled = false;
  };

  // A loop or a branch that is being scanned.
  struct Open {
    int64_t label = 0, second_label = 0;
    Holdings at_branch = {}, at_join = {};
    std::vector<Location> phi_places = {};
  };

  int bank_of(Id value) const { return graph_[value].kind.bank(); }
  bool is_dead(Id value) const { return states_[value].next_use == Lifetimes::kNever; }

  void hold(Id value, int number) {
    const int bank = bank_of(value);
    release(holdings_.values[bank][number]);
    holdings_.set(bank, number, value);
    states_[value].held_in = number;
    if (bank == 0) allocation_.general_registers |= 1u << number;
  }

  void release(Id value) {
    if (value == kNone || states_[value].held_in == kNoRegister) return;
    holdings_.set(bank_of(value), std::exchange(states_[value].held_in, kNoRegister), kNone);
  }

  void adopt(const Holdings& holdings) {
    holdings_.for_each([&](int, int, Id value) { release(value); });
    holdings.for_each([&](int, int number, Id value) {
      if (!is_dead(value)) hold(value, number);
    });
  }

  // Asking for a value that has no register is what spills it.
  Location place_of(Id value) {
    State& state = states_[value];
    if (state.held_in != kNoRegister) return in_register(state.held_in);
    if (graph_[value].is_constant()) return {Location::kConstant, value};
    state.is_spilled = true;
    return {Location::kSlot, state.slot};
  }

  // Passes this position's uses, and frees the registers of what they were the last for.
  void advance() {
    for (const auto [value, next] : times_.uses_at(position_)) {
      states_[value].next_use = next;
      if (is_dead(value)) release(value);
    }
  }

  // The best of the `free` registers for a value, or kNoRegister.
  int pick(Id value, uint32_t free, int favourite = kNoRegister) const {
    const Bank& bank = target_.banks[bank_of(value)];
    free &= bank.usable;
    const int end = times_.lives[value].end;
    const bool meets_call = end > position_ && times_.has_call(position_, end);
    if (meets_call && (free & bank.preserved)) free &= bank.preserved;
    for (const int number : {int{states_[value].wish}, favourite}) {
      if (number != kNoRegister && (free >> number & 1)) return number;
    }
    if (free & ~bank.preserved) free &= ~bank.preserved;
    return free ? std::countr_zero(free) : kNoRegister;
  }

  // Gives the value a register that is not `locked`.
  Location take_register(Id value, uint32_t locked, int favourite = kNoRegister) {
    const int bank = bank_of(value);
    int number = pick(value, ~holdings_.taken[bank], favourite);
    if (number == kNoRegister) {
      int furthest = -1;
      for (uint32_t rest = holdings_.taken[bank] & ~locked; rest; rest &= rest - 1) {
        const int next_use = states_[holdings_.values[bank][std::countr_zero(rest)]].next_use;
        if (next_use > furthest) furthest = next_use, number = std::countr_zero(rest);
      }
    }
    hold(value, number);
    return in_register(number);
  }

  std::array<Location, 4> place_operands(const Node& node) {
    std::array<Id, 4> operands = node.operands;
    const auto is_held = [&](Id value) { return states_[value].held_in != kNoRegister; };
    const bool has_immediate = operands[1] != kNone && is_immediate(graph_, target_, node, 1);
    const int in_memory = target_.memory_operand(node);
    if (in_memory == 1 && node.is_commutative() && !has_immediate && !is_held(operands[0]) &&
        is_held(operands[1])) {
      std::swap(operands[0], operands[1]);
    }
    std::array<uint32_t, 2> locked = {};
    for (const Id value : operands) {
      if (value != kNone && is_held(value)) locked[bank_of(value)] |= 1u << states_[value].held_in;
    }
    std::array<Location, 4> places;
    for (int at = 0; at < 4; ++at) {
      const Id value = operands[at];
      if (value == kNone) continue;
      places[at] =
          at == 1 && has_immediate ? Location{Location::kConstant, value} : place_of(value);
      const bool may_stay =
          at == in_memory && graph_[value].kind.stored_bytes() >= node.kind.stored_bytes();
      if (places[at].is_register() || may_stay || (at == 1 && has_immediate)) continue;
      const Location loaded = take_register(value, locked[bank_of(value)]);
      out_.push_back({Instruction::kMove, value, 0, 0, loaded, {places[at]}});
      places[at] = loaded;
      locked[bank_of(value)] |= 1u << loaded.number;
    }
    return places;
  }

  // The store stays only if the value turns out to be spilled.
  void keep(Id value) {
    if (states_[value].held_in == kNoRegister) return;
    keeps_.push_back(out_.size());
    out_.push_back({Instruction::kMove,
                    value,
                    0,
                    0,
                    {Location::kSlot, states_[value].slot},
                    {place_of(value)}});
  }

  void compute(Id id) {
    const Node& node = graph_[id];
    Instruction instruction{Instruction::kCompute, id, 0, 0, {}, place_operands(node)};
    advance();
    if (node.op == Op::store) return out_.push_back(instruction);
    // These are the operands that an instruction is most likely to overwrite.
    const int model = node.op == Op::fma ? 2 : node.op == Op::select ? 3 : 0;
    const Location overwritten = instruction.operands[model];
    const bool is_reusable =
        overwritten.is_register() && bank_of(node.operands[model]) == bank_of(id);
    instruction.result = take_register(id, 0, is_reusable ? overwritten.number : kNoRegister);
    out_.push_back(instruction);
    keep(id);
  }

  void call(Id id) {
    const Node& node = graph_[id];
    std::vector<Move> arguments;
    for (const Id operand : node.operands) {
      if (operand != kNone)
        arguments.push_back({in_register(arguments.size()), place_of(operand), id});
    }
    add_moves(std::move(arguments), graph_, target_, spare_, out_);
    advance();
    holdings_.for_each([&](int bank, int number, Id value) {
      if (!(target_.banks[bank].preserved >> number & 1)) release(value);
    });
    allocation_.has_calls = true;
    if (node.op == Op::call) return out_.push_back({Instruction::kCall, id, node.number});
    out_.push_back({Instruction::kCompute, id, 0, 0, in_register(0)});
    hold(id, 0);
    keep(id);
  }

  // The moves from here to a join, by one of its ways.
  void add_moves_to(const Open& open, const Join& join, int way) {
    std::vector<Move> moves;
    open.at_join.for_each([&](int, int number, Id value) {
      const bool is_own_phi = std::ranges::binary_search(join.phis, value);
      if (!is_own_phi) moves.push_back({in_register(number), place_of(value), value});
    });
    for (size_t at = 0; at < join.phis.size(); ++at) {
      moves.push_back({open.phi_places[at], place_of(join.sources[way][at]), join.phis[at]});
    }
    add_moves(std::move(moves), graph_, target_, spare_, out_);
  }

  // Adds the phis to what is held at their join. A phi's first source mostly has a register for it.
  void place_phis(Open& open, const Join& join) {
    std::array<int, 2> room;
    for (const int bank : {0, 1})
      room[bank] = std::popcount(target_.banks[bank].usable) - kKeptFromPhis;
    open.phi_places.resize(join.phis.size());
    for (const bool takes_any : {false, true}) {
      for (size_t at = 0; at < join.phis.size(); ++at) {
        const Id phi = join.phis[at];
        const int bank = bank_of(phi), of_source = states_[join.sources[0][at]].held_in;
        if (open.phi_places[at].is_register()) continue;
        const int number =
            room[bank] > 0 ? pick(phi, ~open.at_join.taken[bank], of_source) : kNoRegister;
        if (number != kNoRegister && (takes_any || number == of_source)) {
          open.at_join.set(bank, number, phi);
          open.phi_places[at] = in_register(number);
          --room[bank];
        } else if (takes_any) {
          states_[phi].is_spilled = true;
          open.phi_places[at] = {Location::kSlot, states_[phi].slot};
        }
      }
    }
  }

  void arrive(const Open& open, const Join& join, int64_t label) {
    advance();
    adopt(open.at_join);
    out_.push_back({Instruction::kLabel, kNone, label});
    for (const Id phi : join.phis) keep(phi);
  }

  // What a loop holds from trip to trip: its phis, and as much else as it will not have to give up.
  void begin_loop(int64_t number) {
    const Join& join = graph_.joins[number];
    const Lifetimes::Extent& loop = times_.extents[number];
    Open& open = open_.emplace_back(allocation_.label_count++);
    std::array<int, 2> room = {};
    for (const int bank : {0, 1}) {
      if (times_.has_call(loop.begin, loop.end)) break;
      room[bank] = std::popcount(target_.banks[bank].usable) - loop.pressure[bank] - 1;
    }
    std::vector<Id> to_load;
    const auto offer = [&](Id value) {
      const int bank = bank_of(value), held_in = states_[value].held_in;
      if (room[bank] <= 0 ||
          (held_in != kNoRegister && open.at_join.values[bank][held_in] == value))
        return;
      --room[bank];
      held_in == kNoRegister ? to_load.push_back(value) : open.at_join.set(bank, held_in, value);
    };
    for (const bool is_urgent : {true, false}) {
      for (const Id value : loop.invariants) {
        if (times_.lives[value].needs_register == is_urgent) offer(value);
      }
    }
    holdings_.for_each([&](int, int, Id value) {
      if (times_.lives[value].end > loop.end) offer(value);
    });
    place_phis(open, join);
    for (const Id value : to_load) {
      open.at_join.set(bank_of(value), pick(value, ~open.at_join.taken[bank_of(value)]), value);
    }
    add_moves_to(open, join, 0);
    arrive(open, join, open.label);
    for (size_t at = 0; at < join.phis.size(); ++at)
      lead_to(join.phis[at], open.phi_places[at], join.sources[1][at]);
  }

  // Has a phi's next value made in the phi's own place, if the phi is dead by then.
  void lead_to(Id phi, Location place, Id next) {
    const Node& node = graph_[next];
    if (node.is_constant() || times_.lives[next].start <= position_) return;
    if (place.is_register()) states_[next].wish = place.number;
    const bool shares_slot = node.op != Op::phi && states_[next].slot == next &&
                             times_.lives[phi].end <= times_.lives[next].start &&
                             node.kind.stored_bytes() == graph_[phi].kind.stored_bytes();
    if (shares_slot) states_[next].slot = phi;
  }

  void end_loop(Id id) {
    const int64_t number = graph_[id].number;
    const Open& open = open_.back();
    const std::array<Location, 4> operands = place_operands(graph_[id]);
    if (poll_ >= 0) burn(times_.extents[number].fuel);
    const size_t jump = out_.size();
    out_.push_back({Instruction::kJumpIf, id, open.label, 0, {}, operands});
    add_moves_to(open, graph_.joins[number], 1);
    if (out_.size() > jump + 1) {
      out_[jump].action = Instruction::kJumpUnless;
      out_[jump].number = allocation_.label_count++;
      out_.push_back({Instruction::kJump, kNone, open.label});
      out_.push_back({Instruction::kLabel, kNone, out_[jump].number});
    }
    advance();
    open_.pop_back();
  }

  // The way to the poll lies after the end of the function, and changes no register.
  void burn(int64_t fuel) {
    const int64_t poll = allocation_.label_count++, back = allocation_.label_count++;
    out_.push_back({Instruction::kBurn, kNone, poll, fuel});
    out_.push_back({Instruction::kLabel, kNone, back});
    const auto add_saves = [&](bool restores) {
      int64_t offset = spare_.number;
      holdings_.for_each([&](int bank, int number, Id value) {
        if (target_.banks[bank].preserved >> number & 1) return;
        const Location saved{Location::kWorkspace, offset += kWidestSlot},
            held = in_register(number);
        polls_.push_back(
            {Instruction::kMove, value, 0, 0, restores ? held : saved, {restores ? saved : held}});
      });
      saved_bytes_ = std::max(saved_bytes_, offset - spare_.number);
    };
    polls_.push_back({Instruction::kLabel, kNone, poll});
    add_saves(false);
    polls_.push_back({Instruction::kCall, kNone, poll_});
    polls_.push_back({Instruction::kRefuel});
    add_saves(true);
    polls_.push_back({Instruction::kJump, kNone, back});
    allocation_.has_calls = allocation_.burns_fuel = true;
  }

  void begin_branch(Id id) {
    const std::array<Location, 4> operands = place_operands(graph_[id]);
    advance();
    const Open& open =
        open_.emplace_back(allocation_.label_count, allocation_.label_count + 1, holdings_);
    allocation_.label_count += 2;
    out_.push_back({Instruction::kJumpUnless, id, open.second_label, 0, {}, operands});
  }

  // The join holds what was held before the branch, and is still held after the first block.
  void begin_second_block(int64_t number) {
    Open& open = open_.back();
    open.at_branch.for_each([&](int bank, int, Id value) {
      const int held_in = states_[value].held_in;
      if (held_in != kNoRegister && times_.lives[value].end > times_.extents[number].end) {
        open.at_join.set(bank, held_in, value);
      }
    });
    const Join& join = graph_.joins[number];
    place_phis(open, join);
    add_moves_to(open, join, 0);
    for (size_t at = 0; at < join.phis.size(); ++at) {
      if (open.phi_places[at].is_register())
        states_[join.sources[1][at]].wish = open.phi_places[at].number;
    }
    out_.push_back({Instruction::kJump, kNone, open.label});
    out_.push_back({Instruction::kLabel, kNone, open.second_label});
    advance();
    adopt(open.at_branch);
  }

  void end_branch(int64_t number) {
    const Open& open = open_.back();
    add_moves_to(open, graph_.joins[number], 1);
    const Instruction& jump = out_[out_.size() - 2];
    if (jump.action == Instruction::kJump && jump.number == open.label) out_.erase(out_.end() - 2);
    arrive(open, graph_.joins[number], open.label);
    open_.pop_back();
  }

  // The offset of each slot. Slots that are never in use at once share their bytes.
  std::vector<int64_t> lay_slots_out() {
    struct Slot {
      int start, end;
      Id owner;
    };
    std::vector<int> ends(states_.size(), -1);
    for (Id id = 0; id < std::ssize(states_); ++id) {
      if (states_[id].is_spilled)
        ends[states_[id].slot] = std::max(ends[states_[id].slot], times_.lives[id].end);
    }
    // A phi's slot is written at the end of its join, even if that is past its last use.
    for (size_t number = 0; number < graph_.joins.size(); ++number) {
      for (const Id phi : graph_.joins[number].phis) {
        if (ends[phi] >= 0) ends[phi] = std::max(ends[phi], times_.extents[number].end);
      }
    }
    std::vector<Slot> slots;
    for (Id id = 0; id < std::ssize(states_); ++id) {
      if (ends[id] >= 0) slots.push_back({times_.lives[id].start, ends[id], id});
    }
    std::ranges::sort(slots, {}, &Slot::start);
    using Tenancy = std::pair<int, int64_t>;  // Its end, and the offset.
    std::array<std::priority_queue<Tenancy, std::vector<Tenancy>, std::greater<>>, 3> by_size;
    std::vector<int64_t> offsets(states_.size());
    int64_t& used = allocation_.workspace_bytes = spare_.number + kWidestSlot + saved_bytes_;
    for (const auto [start, end, owner] : slots) {
      const int64_t bytes = graph_[owner].kind.stored_bytes();
      auto& tenancies = by_size[bytes / 16];
      if (!tenancies.empty() && tenancies.top().first < start) {
        offsets[owner] = tenancies.top().second;
        tenancies.pop();
      } else {
        offsets[owner] = (used + bytes - 1) / bytes * bytes;
        used = offsets[owner] + bytes;
      }
      tenancies.emplace(end, offsets[owner]);
    }
    return offsets;
  }

  void finish() {
    const std::vector<int64_t> offsets = lay_slots_out();
    const auto settle = [&](Location& place) {
      if (place.where == Location::kSlot) place = {Location::kWorkspace, offsets[place.number]};
    };
    size_t kept = 0;
    for (size_t at = 0, next_keep = 0; at < out_.size(); ++at) {
      if (next_keep < keeps_.size() && keeps_[next_keep] == at) {
        ++next_keep;
        if (!states_[out_[at].node].is_spilled) continue;
      }
      Instruction& instruction = out_[kept++] = out_[at];
      settle(instruction.result);
      std::ranges::for_each(instruction.operands, settle);
    }
    out_.erase(out_.begin() + kept, out_.end());
  }

  const Graph& graph_;
  const std::vector<Id>& order_;
  const Target& target_;
  const Lifetimes times_;
  const int64_t poll_;
  const Location spare_;  // After it come the registers that a poll saves, and then the slots.
  int64_t saved_bytes_ = 0;
  int position_ = 0;
  std::vector<State> states_;
  Holdings holdings_;
  std::vector<Open> open_;
  Allocation allocation_;
  std::vector<Instruction>& out_;
  std::vector<size_t> keeps_;
  std::vector<Instruction> polls_;
};

}  // namespace

Allocation allocate(const Graph& graph, const std::vector<Id>& order, const Target& target,
                    int64_t workspace_bytes, int64_t poll) {
  return Allocator(graph, order, target, workspace_bytes, poll).allocate();
}

}  // namespace hlite::native
