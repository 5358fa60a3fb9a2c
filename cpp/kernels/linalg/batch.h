// What the steps of this folder share: their operands, and how they go through a batch.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/contraction/axes.h"
#include "kernels/linalg/matrix.h"
#include "kernels/workers.h"
#include "runtime/plan_reader.h"
#include "simd/vec.h"

namespace hlite::linalg {

// A view as a batch of matrices. With one axis of its own each is a row, and with none a number.
class Batch {
 public:
  Batch(const View& view, int64_t own_axes);

  // Requires these, and the batch of `other`.
  void require_like(const Batch& other, Type type, int64_t rows, int64_t columns) const;
  Type type() const { return view_.type; }
  Type real_type() const;

  template <class T>
  Matrix<T> at(const Frame& frame, int64_t index) const {
    return {frame.data<T>(view_) + walk_.offset(index), row_stride, column_stride};
  }
  std::byte* bytes_at(const Frame& frame, int64_t index) const {
    return frame.data(view_) + walk_.offset(index) * view_.width();
  }

  // Makes the tables of the methods below. They move the matrices from `first` on, one to a lane,
  // to or from vectors in C order. A complex element takes two, and spare lanes repeat a matrix.
  void prepare_lanes();
  template <class Real>
  void load_lanes(const Frame& frame, int64_t first, void* vectors) const;
  template <class Real>
  void store_lanes(const Frame& frame, int64_t first, const void* vectors) const;
  // For an s32 view, from integers as wide as `Real`.
  template <class Real>
  void store_integers(const Frame& frame, int64_t first, const void* vectors) const;

  int64_t count, rows = 1, columns = 1, row_stride = 0, column_stride = 1;

 private:
  View view_;
  std::vector<int64_t> batch_dims_;
  Walk walk_;
  std::vector<int64_t> offsets_;  // Of each vector's element, in reals.
  std::vector<int32_t> places_;   // The inverse, from `lowest_offset_` on, if a matrix has no gaps.
  int64_t lowest_offset_ = 0;
};

// A small problem is solved in the lanes of vectors, together with its neighbours. A larger one is
// solved by itself, in blocks. Which it is follows from the shapes, and no problem affects another.
class BatchStep : public Step {
 public:
  void run(Frame& frame) const override;

 protected:
  struct Needs {
    double multiply_adds;  // Real ones, for one problem.
    int64_t lane_bytes;    // The scratch of `run_lanes`,
    int64_t work_bytes;    // and of `run_one`.
  };

  // Whether lanes suit a batch whose largest matrices have this size.
  static bool suits_lanes(const Batch& batch, int64_t rows, int64_t columns);
  // The first operand gives the batch and the type.
  void prepare(bool uses_lanes, std::initializer_list<Batch*> operands, Needs needs);

  // A step has the one that it may ask for, or both.
  virtual void run_lanes(const Frame& frame, int64_t first, std::byte* scratch) const;
  virtual void run_one(const Frame& frame, const Workers& workers, int64_t index,
                       std::byte* work) const;

 private:
  int64_t tasks_, lanes_, scratch_bytes_;
  double nanoseconds_;
  bool uses_lanes_;
};

// Registers StepType<T>, where T is the type of the record's matrix `a`.
template <template <class> class StepType, class Record>
bool register_for_each_type() {
  return register_step(Record::kName, [](PlanReader& reader) -> std::unique_ptr<Step> {
    const Record record = Record::read(reader);
    if (record.a.type == Type::f32) return std::make_unique<StepType<float>>(record);
    if (record.a.type == Type::f64) return std::make_unique<StepType<double>>(record);
    if (record.a.type == Type::c64) return std::make_unique<StepType<std::complex<float>>>(record);
    require(record.a.type == Type::c128, "a matrix has a type that it cannot compute in");
    return std::make_unique<StepType<std::complex<double>>>(record);
  });
}

#define HLITE_FOR_EACH_MATRIX_TYPE(declare) \
  declare(float) declare(double) declare(std::complex<float>) declare(std::complex<double>)

}  // namespace hlite::linalg
