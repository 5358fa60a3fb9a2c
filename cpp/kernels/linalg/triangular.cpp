// Both algorithms work down the diagonal in blocks. A contraction subtracts what the earlier blocks
// contribute, which is most of the work, and substitution finishes the block.
#include "kernels/linalg/triangular.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>

#include "kernels/contraction/contraction.h"
#include "kernels/copy.h"
#include "plan/linalg.h"

namespace hlite {
namespace {

constexpr int64_t kBlock = 32;
constexpr int64_t kColumnsAtOnce = 16;

template <class T>
using RealOf = decltype(std::real(T{}));
template <class T>
constexpr int64_t kParts = sizeof(T) / sizeof(RealOf<T>);

template <class T>
T conjugate_if(bool condition, T value) {
  if constexpr (kParts<T> == 2) return condition ? std::conj(value) : value;
  return value;
}

// Unlike the operator, this needs no library call to recover infinities.
template <class T>
T product(T a, T b) {
  if constexpr (kParts<T> == 2) {
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  } else {
    return a * b;
  }
}

template <class T>
struct Matrix {
  T* first;
  int64_t row_stride, column_stride;

  T& operator()(int64_t row, int64_t column) const {
    return first[row * row_stride + column * column_stride];
  }
  Matrix from(int64_t row, int64_t column) const {
    return {&(*this)(row, column), row_stride, column_stride};
  }
  Matrix transposed() const { return {first, column_stride, row_stride}; }
};

// The state of one run: the triangles, and the matrices that are solved for in place.
template <class T>
class Solver {
 public:
  Solver(Context& context, Matrices triangles, Matrices unknowns)
      : context_(context),
        a_(first_matrix(triangles)),
        x_(first_matrix(unknowns)),
        size_(triangles.view.dims.back()),
        columns_(unknowns.view.dims.back()) {
    for (int64_t axis = 0; axis < triangles.view.rank() - 2; ++axis) {
      batch_.push_back({triangles.view.dims[axis], 0, triangles.view.strides[axis],
                        unknowns.view.strides[axis]});
    }
    a_batch_ = Walk(batch_, kLhs);
    x_batch_ = Walk(batch_, kRhs);
  }

  void solve(Triangle triangle) {
    for (int64_t done = 0; done < size_; done += kBlock) {
      const int64_t rows = std::min(kBlock, size_ - done);
      subtract_solved(x_, done, rows, columns_, triangle.is_conjugated);
      substitute(x_, done, rows, columns_, triangle);
    }
  }

  // The triangles and the unknowns are the same. Below a block of the diagonal, the factor's
  // transpose solves a system with that block's conjugate.
  void factor() {
    for (int64_t done = 0; done < size_; done += kBlock) {
      const int64_t rows = std::min(kBlock, size_ - done), rest = size_ - done - rows;
      subtract_solved(x_.transposed().from(0, done), done, rows, rows + rest, true);
      for_each_matrix(rows * rows * rows / 6.0,
                      [&](Matrix<T> a) { factor_block(a.from(done, done), rows); });
      if (rest > 0)
        substitute(x_.transposed().from(0, done + rows), done, rows, rest, {true, false});
    }
    for_each_matrix(1.0 * size_ * size_, [&](Matrix<T> a) { finish_factor(a); });
  }

 private:
  using Real = RealOf<T>;

  static Matrix<T> first_matrix(Matrices matrices) {
    const auto strides = matrices.view.strides.end();
    return {reinterpret_cast<T*>(matrices.first), strides[-2], strides[-1]};
  }
  static Matrix<T> in_batch(Matrix<T> matrix, const Walk& batch, int64_t index) {
    matrix.first += batch.offset(index);
    return matrix;
  }

  template <class Body>
  void for_each_matrix(double nanoseconds, Body body) {
    context_.parallel_for(a_batch_.size(), nanoseconds, [&](int64_t begin, int64_t end, int) {
      for (int64_t index = begin; index < end; ++index) body(in_batch(a_, a_batch_, index));
    });
  }

  // x[done:done + rows] -= a[done:done + rows, :done] * x[:done].
  void subtract_solved(Matrix<T> x, int64_t done, int64_t rows, int64_t columns, bool conjugates) {
    if (done == 0) return;
    // Complex numbers are pairs of reals here. `sums` is [batch, row, part of a, column, part of
    // x].
    constexpr int64_t kPair = kParts<T>;
    ContractionAxes kept{{kPair, 1, 0, 1},
                         {columns, kPair, 0, x.column_stride * kPair},
                         {kPair, columns * kPair, 1, 0},
                         {rows, columns * kPair * kPair, a_.row_stride * kPair, 0}};
    for (auto axis = batch_.rbegin(); axis != batch_.rend(); ++axis) {
      kept.push_back({axis->length, index_count(kept), axis->lhs * kPair, axis->rhs * kPair});
    }
    const Contraction contraction(sizeof(Real) == 4 ? Type::f32 : Type::f64, kept,
                                  {{done, 0, a_.column_stride * kPair, x.row_stride * kPair}});
    const int64_t sums_bytes = round_up(index_count(kept) * sizeof(Real), 64);
    std::byte* scratch = context_.shared_scratch(sums_bytes + contraction.workspace_bytes());
    contraction.run(context_,
                    {scratch, reinterpret_cast<std::byte*>(&a_(done, 0)),
                     reinterpret_cast<std::byte*>(x.first)},
                    scratch + sums_bytes);

    context_.parallel_for(x_batch_.size() * rows, columns, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const Matrix<T> target = in_batch(x, x_batch_, line / rows).from(done + line % rows, 0);
        const T* sums = reinterpret_cast<const T*>(scratch) + line * kPair * columns;
        for (int64_t column = 0; column < columns; ++column) {
          T sum = sums[column];
          if constexpr (kPair == 2) {
            const T imaginary = sums[columns + column];
            sum += T(-imaginary.imag(), imaginary.real()) * Real(conjugates ? -1 : 1);
          }
          target(0, column) -= sum;
        }
      }
    });
  }

  // Solves those rows of x with the block of the diagonal beside them.
  void substitute(Matrix<T> x, int64_t done, int64_t rows, int64_t columns, Triangle triangle) {
    const int64_t chunks = ceil_div(columns, kColumnsAtOnce);
    const auto solve_chunks = [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t batch = task / chunks, column = task % chunks * kColumnsAtOnce;
        const Matrix<T> a = in_batch(a_, a_batch_, batch).from(done, done);
        const Matrix<T> chunk = in_batch(x, x_batch_, batch).from(done, column);
        if (const int64_t count = std::min(kColumnsAtOnce, columns - column); count > 1) {
          substitute_columns<kColumnsAtOnce>(a, chunk, rows, count, triangle);
        } else {
          substitute_columns<1>(a, chunk, rows, count, triangle);
        }
      }
    };
    context_.parallel_for(x_batch_.size() * chunks, 2.0 * rows * rows * kParts<T>, solve_chunks);
  }

  // The loops over a fixed number of columns become vector instructions.
  template <int64_t kColumns>
  static void substitute_columns(Matrix<T> a, Matrix<T> x, int64_t rows, int64_t count,
                                 Triangle triangle) {
    Real solved[kBlock][kColumns * kParts<T>];
    for (int64_t row = 0; row < rows; ++row) {
      T values[kColumns] = {};
      for (int64_t column = 0; column < count; ++column) values[column] = x(row, column);
      for (int64_t earlier = 0; earlier < row; ++earlier) {
        const T weight = conjugate_if(triangle.is_conjugated, a(row, earlier));
        const T* known = reinterpret_cast<const T*>(solved[earlier]);
        for (int64_t column = 0; column < kColumns; ++column)
          values[column] -= product(weight, known[column]);
      }
      if (!triangle.has_unit_diagonal) {
        const T pivot = conjugate_if(triangle.is_conjugated, a(row, row));
        for (T& value : values) value /= pivot;
      }
      std::ranges::copy(values, reinterpret_cast<T*>(solved[row]));
      for (int64_t column = 0; column < count; ++column) x(row, column) = values[column];
    }
  }

  static void factor_block(Matrix<T> a, int64_t size) {
    for (int64_t column = 0; column < size; ++column) {
      for (int64_t row = column; row < size; ++row) {
        T value = a(row, column);
        for (int64_t earlier = 0; earlier < column; ++earlier) {
          value -= product(a(row, earlier), conjugate_if(true, a(column, earlier)));
        }
        a(row, column) =
            row == column ? T(std::sqrt(std::real(value))) : value / std::real(a(column, column));
      }
    }
  }

  void finish_factor(Matrix<T> a) const {
    bool failed = false;
    for (int64_t row = 0; row < size_; ++row) failed |= std::isnan(std::real(a(row, row)));
    const T filling = failed ? T(1) * std::numeric_limits<Real>::quiet_NaN() : T(0);
    for (int64_t row = 0; row < size_; ++row) {
      for (int64_t column = failed ? 0 : row + 1; column < size_; ++column)
        a(row, column) = filling;
    }
  }

  Context& context_;
  Matrix<T> a_, x_;
  int64_t size_, columns_;
  ContractionAxes batch_;
  Walk a_batch_, x_batch_;
};

// Copies `source` to `unknowns`, and calls function(solver).
template <class Function>
void with_solver(Context& context, Matrices triangles, Matrices unknowns, Matrices source,
                 Function function) {
  const View& view = unknowns.view;
  StridedCopy(view.width(), view.dims, view.strides, source.view.strides)
      .run(context, unknowns.first, source.first);
  const auto run = [&]<class T>(T) { function(Solver<T>(context, triangles, unknowns)); };
  if (view.type == Type::f32) return run(float{});
  if (view.type == Type::f64) return run(double{});
  if (view.type == Type::c64) return run(std::complex<float>{});
  run(std::complex<double>{});
}

void check_system(const View& a, const View& x) {
  require(a.type >= Type::f32 && a.type <= Type::c128 && a.type == x.type,
          "a triangular system has a type that it cannot compute in");
  require(a.rank() >= 2 && a.rank() == x.rank() && x.size() > 0 &&
              a.dims.back() == a.dims.end()[-2] &&
              std::equal(a.dims.begin(), a.dims.end() - 1, x.dims.begin()),
          "a triangular system's dimensions differ");
}

class TriangularSolveStep : public Step {
 public:
  explicit TriangularSolveStep(const plan::TriangularSolve& record)
      : x_(record.x),
        a_(record.a),
        b_(record.b),
        triangle_{record.is_conjugated, record.has_unit_diagonal} {
    check_system(a_, x_);
    require(b_.type == x_.type && b_.dims == x_.dims, "a solution differs from its right side");
  }

  void run(Frame& frame) const override {
    solve_lower(frame, {x_, frame.data(x_)}, {a_, frame.data(a_)}, {b_, frame.data(b_)}, triangle_);
  }

 private:
  View x_, a_, b_;
  Triangle triangle_;
};

class CholeskyStep : public Step {
 public:
  explicit CholeskyStep(const plan::Cholesky& record) : factor_(record.factor), a_(record.a) {
    check_system(a_, factor_);
    require(a_.dims == factor_.dims, "a factor differs from its matrix");
  }

  void run(Frame& frame) const override {
    cholesky_lower(frame, {factor_, frame.data(factor_)}, {a_, frame.data(a_)});
  }

 private:
  View factor_, a_;
};

const bool registered = register_step<TriangularSolveStep, plan::TriangularSolve>() &&
                        register_step<CholeskyStep, plan::Cholesky>();

}  // namespace

void solve_lower(Context& context, Matrices x, Matrices a, Matrices b, Triangle triangle) {
  with_solver(context, a, x, b, [&](auto solver) { solver.solve(triangle); });
}

void cholesky_lower(Context& context, Matrices factor, Matrices a) {
  with_solver(context, factor, factor, a, [](auto solver) { solver.factor(); });
}

}  // namespace hlite
