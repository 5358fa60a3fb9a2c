// Sums of products over strided arrays: the engine of dots and convolutions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/contraction/axes.h"
#include "kernels/contraction/method.h"
#include "runtime/context.h"
#include "runtime/view.h"

namespace hlite {

// f32, f64, and the integers of 32 and 64 bits.
bool is_contraction_type(Type type);

// out[i] = sum over k of lhs[i, k] * rhs[i, k], where i covers `kept` and k covers `summed`. An
// operand has stride zero along the axes that it lacks. Of several methods, the constructor takes
// the one that it estimates to be fastest.
//
// Layout:   any strides, counted in elements. The elements of an operand may overlap.
// Aliasing: out overlaps neither operand and may start uninitialised.
// Empty:    no axis is. Callers fill an empty sum with zeros.
// Numerics: accumulates in `type`. For one ISA, the thread count never changes the result.
class Contraction {
 public:
  Contraction(Type type, ContractionAxes kept, ContractionAxes summed, Words words = Words::single,
              RhsForm rhs_form = RhsForm::strided);

  // An estimate for one core.
  double nanoseconds() const { return nanoseconds_; }
  int64_t workspace_bytes() const { return partial_bytes_ * method_->depth_plan.slices; }

  // Says that every run will get these operands, where not null, so that they may be packed now.
  void fix_operands(const std::byte* lhs, const std::byte* rhs);

  // Whether a finisher runs on each block in cache, and not on all of its output at the end.
  bool finishes_blocks() const {
    return partial_bytes_ == 0 ? method_->finishes : out_.run_stride() == width_of(type_);
  }

  // Also uses the context's scratch for each thread, but not its shared scratch. For RhsForm::lines
  // `lines` takes the place of rhs, whose strides only say in what order its axes count.
  void run(Context& context, Operands operands, std::byte* workspace,
           const Finisher* finisher = nullptr, const LineSource* lines = nullptr) const;

  // Some of `count` equal parts of the work. Where it has fewer tasks, `phase`, which is less than
  // `count`, moves them to other parts.
  struct Share {
    Range parts;
    int64_t count, phase;
  };
  // For use inside a parallel_for, which must cover all the parts. There must be no workspace, and
  // a finisher only if it `finishes_blocks`.
  void run_share(Context& context, Operands operands, Share share, int thread,
                 const Finisher* finisher) const;

 private:
  // What is the same for all the passes of a run.
  struct Job {
    Operands operands;
    TaskGrid grid;
    const Finisher* finisher;
    const LineSource* lines;
  };

  void choose_method(const ContractionAxes& kept, const ContractionAxes& summed);
  void run_in_parallel(Context& context, const Job& job, std::byte* workspace,
                       const Finisher* of_slices) const;
  void run_slice(Context& context, const Job& job, int64_t slice, Range tasks, int thread) const;
  template <class T>
  void add_slices(Context& context, std::byte* out, const std::byte* partials,
                  const Finisher* finisher) const;

  Type type_;
  Words words_;
  RhsForm rhs_form_;
  int64_t depth_;
  std::unique_ptr<Method> method_;
  bool swaps_operands_ = false;
  double nanoseconds_;
  int64_t partial_bytes_ = 0;  // Of one slice's dense output. Zero if the method writes `out`.
  Walk out_;
};

// The contents of a view, if they are the same in every run. Otherwise null.
inline const std::byte* fixed_contents(const View& view) {
  return view.shift < 0 ? view.constant : nullptr;
}

}  // namespace hlite
