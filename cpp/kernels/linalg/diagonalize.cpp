// The Hermitian eigenvalue problem and the SVD of large matrices. LAPACK, on one thread, solves
// only the problem on two diagonals. Most of the work comes before and after that, and is shared.
#include <algorithm>
#include <cmath>

#include "kernels/linalg/bands.h"
#include "kernels/linalg/batch.h"
#include "kernels/linalg/panel.h"
#include "kernels/linalg/provider.h"
#include "kernels/linalg/reflectors.h"
#include "plan/linalg.h"

namespace hlite::linalg {
namespace {

template <class T>
class DiagonalizeStep final : public BatchStep {
  using Real = RealOf<T>;

 public:
  explicit DiagonalizeStep(const plan::Diagonalize& record)
      : routine_(record.provider),
        values_(record.values, 1),
        left_(record.left, 2),
        status_(record.status, 0),
        a_(record.a, 2),
        has_vectors_(left_.rows > 0) {
    const int64_t rows = a_.rows, size = a_.columns;
    require(record.right ? rows >= size : rows == size, "a matrix is wide, or is not square");
    values_.require_like(a_, a_.real_type(), 1, size);
    status_.require_like(a_, Type::s32, 1, 1);
    left_.require_like(a_, a_.type(), has_vectors_ * rows,
                       has_vectors_ * (left_.columns == rows ? rows : size));
    const int64_t side = has_vectors_ * size;
    if (record.right) right_.emplace(*record.right, 2).require_like(a_, a_.type(), side, side);
    routine_.name = std::string(sizeof(Real) == 4 ? "s" : "d") + (right_ ? "bdsdc" : "stedc");
    check_fits_lapack(lapack_work_ = (right_ ? 3 : 1) * side * side + 4 * size + 1);

    stride_ = padded_stride(size);
    int64_t end = 0;
    const auto place = [&](int64_t bytes) { return std::exchange(end, end + round_up(bytes, 64)); };
    place(rows * stride_ * sizeof(T));
    bands_at_ = place(2 * stride_ * (sizeof(T) + sizeof(Real)));
    vectors_at_ = place((right_ ? 2 : 1) * side * side * sizeof(Real) + 1);
    integers_at_ = place((8 * size + 3) * sizeof(int));
    work_at_ = end;  // Each stage has it in turn.
    product_bytes_ = round_up(left_.rows * left_.columns * sizeof(T), 64);
    place(std::max<int64_t>({reduction_bytes<T>(rows, size), lapack_work_ * int64_t{sizeof(Real)},
                             product_bytes_ + reflection_bytes<T>(rows, left_.columns, size)}));
    prepare(false, {&a_}, {8.0 * rows * size * size * kParts<T>, 0, end});
  }

  void run(Frame& frame) const override {
    routine_.connect(frame);
    const SerialLapack serial;
    BatchStep::run(frame);
  }

 private:
  void run_one(const Frame& frame, const Workers& workers, int64_t index,
               std::byte* memory) const override {
    const int64_t rows = a_.rows, size = a_.columns;
    const Matrix<T> a{reinterpret_cast<T*>(memory), stride_};
    T* const taus = reinterpret_cast<T*>(memory + bands_at_);
    Real* const diagonal = reinterpret_cast<Real*>(taus + 2 * stride_);
    const Bands<T> bands{diagonal, diagonal + stride_, taus, taus + stride_};
    std::byte* const work = memory + work_at_;
    copy_shared(workers, a, a_.at<T>(frame, index), rows, size);
    for (int64_t row = 0; row < rows; ++row) std::fill(&a(row, size), &a(row, stride_), T{});
    right_ ? bidiagonalize(workers, a, rows, size, bands, work)
           : tridiagonalize(workers, a, size, bands, work);

    Real* const vectors = reinterpret_cast<Real*>(memory + vectors_at_);
    const int status = solve_bands(bands, vectors, work, memory + integers_at_);
    *status_.at<int32_t>(frame, index).first = status;
    copy<Real>(values_.at<Real>(frame, index), {diagonal, 0}, 1, size);
    if (!has_vectors_) return;
    if (status != 0) std::fill_n(vectors, (right_ ? 2 : 1) * size * size, 0);
    const int64_t skipped = right_ ? 0 : 1;
    reflect_back(workers, left_.at<T>(frame, index), rows, left_.columns, {vectors, 1, size},
                 {a.from(skipped, 0), {taus, 0}, rows - skipped, size - skipped}, work);
    if (!right_) return;
    reflect_back(workers, right_->at<T>(frame, index), size, size, {vectors + size * size, size},
                 {a.transposed().from(1, 0), {bands.right_taus, 0}, size - 1, size - 1}, work);
  }

  // Leaves the values in the diagonal. A number that is not finite anywhere has reached the bands.
  int solve_bands(const Bands<T>& bands, Real* vectors, void* work, void* integers) const {
    const int size = a_.columns, work_size = lapack_work_, integer_count = 5 * size + 3;
    const auto is_finite = [](Real x) { return std::isfinite(x); };
    if (!std::all_of(bands.diagonal, bands.diagonal + size, is_finite) ||
        !std::all_of(bands.beside, bands.beside + size - 1, is_finite)) {
      return kNotFinite;
    }
    const char* const mode = has_vectors_ ? "I" : "N";
    if (!right_) {
      return routine_({mode, &size, bands.diagonal, bands.beside, vectors, &size, work, &work_size,
                       integers, &integer_count});
    }
    return routine_({"U", mode, &size, bands.diagonal, bands.beside, vectors, &size,
                     vectors + has_vectors_ * a_.columns * a_.columns, &size, work, integers, work,
                     integers});
  }

  // out = Q times the bands' vectors, which the identity extends. Q acts on the last rows.
  void reflect_back(const Workers& workers, Matrix<T> out, int64_t rows, int64_t columns,
                    Matrix<Real> vectors, const Reflectors<T>& q, std::byte* work) const {
    const Matrix<T> c =
        out.column_stride == 1 ? out : Matrix<T>{reinterpret_cast<T*>(work), columns};
    const int64_t size = a_.columns, first = kParts<T> == 2 || rows > size ? 0 : rows;
    T zero{};
    copy_shared(workers, c.from(first, 0), {&zero, 0, 0}, rows - first, columns);
    for (int64_t at = size; at < columns; ++at) c(at, at) = 1;
    copy_shared<Real>(workers,
                      {reinterpret_cast<Real*>(c.first), c.row_stride * kParts<T>, kParts<T>},
                      vectors, size, size);
    reflect(workers, q, Reflection::by_q, c.from(rows - q.rows, 0), columns, work + product_bytes_);
    if (c.first != out.first) copy_shared(workers, out, c, rows, columns);
  }

  LapackRoutine routine_;
  Batch values_, left_, status_, a_;
  std::optional<Batch> right_;
  bool has_vectors_;
  int64_t stride_, lapack_work_, product_bytes_;
  // In a problem's memory, after the matrix.
  int64_t bands_at_, vectors_at_, integers_at_, work_at_;
};

const bool registered = register_for_each_type<DiagonalizeStep, plan::Diagonalize>();

}  // namespace
}  // namespace hlite::linalg
