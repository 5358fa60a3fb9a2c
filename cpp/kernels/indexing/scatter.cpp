#include "kernels/indexing/scatter.h"

#include <cstring>

namespace hlite {
namespace {

constexpr double kNanosecondsPerByte = 0.04;
constexpr int64_t kLargestPrivateCopyBytes = 1 << 20;
// Private copies must be filled and merged, so each element of one needs this many updates.
constexpr int64_t kLeastUpdatesPerCopiedElement = 2;
constexpr double kLeastPrivateCopyNanoseconds = 3e4;

class ScatterStep : public Step {
 public:
  explicit ScatterStep(const plan::Scatter& record)
      : target_(record.target),
        indices_(record.indices),
        updates_(record.updates),
        scatter_(record.combiner, target_, indices_, updates_, record.map) {
    require(updates_.type == target_.type, "a scatter's arrays differ");
  }

  void run(Frame& frame) const override {
    scatter_.run(frame, frame.data(target_), frame.data(indices_), frame.data(updates_));
  }

  const View* updated_alone(const Context& context) const override {
    return scatter_.works_alone(context) ? &target_ : nullptr;
  }

 private:
  View target_, indices_, updates_;
  Scatter scatter_;
};

const bool registered = register_step<ScatterStep, plan::Scatter>();

}  // namespace

Scatter::Scatter(Combiner combiner, const View& target, const View& indices, const View& updates,
                 const IndexMap& map)
    : combiner_(combiner),
      width_(target.width()),
      destinations_(target, indices, updates, map, kNanosecondsPerByte * width_),
      combine_(choose_combine(combiner, target.type, destinations_.positions().row())) {
  const bool order_is_free =
      target.type <= Type::u64 && combiner != Combiner::overwrite && combiner != Combiner::multiply;
  const Positions& positions = destinations_.positions();
  if (order_is_free && target.size() * width_ <= kLargestPrivateCopyBytes &&
      destinations_.row_nanoseconds() * positions.group() >= kLeastPrivateCopyNanoseconds) {
    merge_ = choose_combine(combiner, target.type, {.length = target.size()});
  }
}

bool Scatter::has_updates_for_each(int64_t least) const {
  const Positions& positions = destinations_.positions();
  return positions.count() * positions.row().length / least >= destinations_.target_size();
}

bool Scatter::takes_private_copies(const Context& context) const {
  return merge_ && context.threads() > 1 &&
         has_updates_for_each(kLeastUpdatesPerCopiedElement * context.threads());
}

bool Scatter::works_alone(const Context& context) const {
  return destinations_.stays_whole(context) && has_updates_for_each(1) &&
         !takes_private_copies(context);
}

void Scatter::run(Context& context, std::byte* target, const std::byte* indices,
                  const std::byte* updates) const {
  if (takes_private_copies(context)) {
    return run_on_private_copies(context, target, indices, updates);
  }
  destinations_.split(context, [&](const Destinations::Part& part) {
    destinations_.for_each(context, indices, part, [&](const RowPairs& pairs) {
      combine_in_order(target, updates, pairs);
    });
  });
}

void Scatter::combine_in_order(std::byte* target, const std::byte* updates,
                               const RowPairs& pairs) const {
  const Positions& positions = destinations_.positions();
  const SliceAxis& row = positions.row();
  if (!positions.rows_may_straddle() || row.length == 1 || is_dense_row(row)) {
    return combine_(target, updates, pairs, row);
  }
  for (int64_t at = 0; at < pairs.count; ++at) {  // One row's columns may meet another's.
    combine_(target, updates, {pairs.targets + at, pairs.sources + at, 1}, row);
  }
}

// Thread 0 works on the target itself.
void Scatter::run_on_private_copies(Context& context, std::byte* target, const std::byte* indices,
                                    const std::byte* updates) const {
  const Positions& positions = destinations_.positions();
  const int64_t size = destinations_.target_size(), spacing = round_up(size * width_, 128);
  std::byte* copies = context.shared_scratch(spacing * (context.threads() - 1));
  const auto copy_of = [&](int thread) {
    return thread == 0 ? target : copies + (thread - 1) * spacing;
  };
  for (int thread = 1; thread < context.threads(); ++thread) {
    if (combiner_ == Combiner::add || combiner_ == Combiner::bit_xor) {
      std::memset(copy_of(thread), 0, size * width_);
    } else {  // The other combiners do not mind meeting a value twice.
      std::memcpy(copy_of(thread), target, size * width_);
    }
  }
  context.parallel_for(positions.count(), destinations_.row_nanoseconds(),
                       [&](int64_t begin, int64_t end, int thread) {
                         destinations_.for_each(
                             context, indices, {begin, end, 0, size}, [&](const RowPairs& pairs) {
                               combine_(copy_of(thread), updates, pairs, positions.row());
                             });
                       });
  constexpr int64_t kStart = 0;
  for (int thread = 1; thread < context.threads(); ++thread) {
    merge_(target, copy_of(thread), {&kStart, &kStart, 1}, {.length = size});
  }
}

}  // namespace hlite
