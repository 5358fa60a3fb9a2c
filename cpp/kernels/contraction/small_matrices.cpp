// Products whose rhs fits in a few registers: batches of rotations, or many points times one.
#include <algorithm>
#include <array>
#include <utility>

#include "kernels/contraction/arithmetic.h"
#include "kernels/contraction/method.h"

namespace hlite {
namespace {

constexpr int kMostDepth = 8, kMostColumns = 4;
constexpr int64_t kTaskRows = 256;

struct Strides {
  int64_t out_row, lhs_row, lhs_depth, rhs_depth, rhs_column;
};

// The same rows of several matrices.
struct Matrices {
  int64_t count, rows;
  int64_t out[kTaskRows], lhs[kTaskRows], rhs[kTaskRows];
};

using Kernel = void (*)(Operands, const Matrices&, Strides);

template <class T, int kDepth, int kColumns>
void multiply_matrices(Operands operands, const Matrices& matrices, Strides strides) {
  using V = Vec<T, kColumns == 1 ? 1 : std::min(kMostColumns, kLanes<T>)>;
  const auto read_line = [&](const std::byte* first) __attribute__((always_inline)) {
    if (kColumns == kLanesOf<V> && strides.rhs_column == sizeof(T)) return load<V>(first);
    V line{};
#pragma GCC unroll 4
    for (int at = 0; at < kColumns; ++at) line[at] = load<T>(first + at * strides.rhs_column);
    return line;
  };
  const int64_t count = matrices.count, rows = matrices.rows;
  for (int64_t at = 0; at < count; ++at) {
    V lines[kDepth];
#pragma GCC unroll 8
    for (int step = 0; step < kDepth; ++step)
      lines[step] = read_line(operands.rhs + matrices.rhs[at] + step * strides.rhs_depth);
    const std::byte* lhs = operands.lhs + matrices.lhs[at];
    std::byte* out = operands.out + matrices.out[at];
    for (int64_t row = 0; row < rows; ++row, lhs += strides.lhs_row, out += strides.out_row) {
      V sum{};
#pragma GCC unroll 8
      for (int step = 0; step < kDepth; ++step)
        sum = add_product(sum, splat<V>(load<T>(lhs + step * strides.lhs_depth)), lines[step]);
      kColumns == kLanesOf<V> ? store(out, sum) : store_in_halves(out, sum, kColumns);
    }
  }
}

// Null if a line of the columns is longer than a vector.
template <class T>
Kernel kernel_for(int64_t depth, int64_t columns) {
  constexpr int kWidest = std::min(kMostColumns, kLanes<T>);
  static constexpr auto kKernels = []<int... kAt>(std::integer_sequence<int, kAt...>) {
    return std::array<Kernel, sizeof...(kAt)>{
        multiply_matrices<T, kAt / kWidest + 1, kAt % kWidest + 1>...};
  }(std::make_integer_sequence<int, kMostDepth * kWidest>());
  return columns <= kWidest ? kKernels[(depth - 1) * kWidest + columns - 1] : nullptr;
}

class SmallMatrices : public Method {
 public:
  SmallMatrices(const Problem& problem, Kernel kernel, Strides strides)
      : kernel_(kernel),
        strides_(strides),
        out_(problem.batch, kOut),
        lhs_(problem.batch, kLhs),
        rhs_(problem.batch, kRhs),
        rows_(index_count(problem.rows)),
        matrices_a_task_(std::max<int64_t>(kTaskRows / rows_, 1)),
        tasks_a_matrix_(ceil_div(rows_, kTaskRows)) {
    const int64_t depth = depth_plan.block = index_count(problem.depth);
    const double loading = 3 + 0.45 * depth * index_count(problem.columns);
    cycles = 50 + out_.size() * (loading + rows_ * (1 + 0.35 * depth));
  }

  TaskGrid cut(int) const override {
    return {ceil_div(out_.size(), matrices_a_task_) * tasks_a_matrix_};
  }

  void run(const Operands& operands, TaskGrid, const Pass& pass, std::byte*) const override {
    Matrices matrices;
    for (int64_t task = pass.tasks.begin; task < pass.tasks.end; ++task) {
      const int64_t first = task / tasks_a_matrix_ * matrices_a_task_;
      const int64_t row = task % tasks_a_matrix_ * kTaskRows;
      matrices.count = std::min(matrices_a_task_, out_.size() - first);
      matrices.rows = std::min(kTaskRows, rows_ - row);
      out_.fill(first, matrices.count, matrices.out);
      lhs_.fill(first, matrices.count, matrices.lhs);
      rhs_.fill(first, matrices.count, matrices.rhs);
      kernel_({operands.out + row * strides_.out_row, operands.lhs + row * strides_.lhs_row,
               operands.rhs},
              matrices, strides_);
    }
  }

 private:
  Kernel kernel_;
  Strides strides_;
  Walk out_, lhs_, rhs_;
  int64_t rows_, matrices_a_task_, tasks_a_matrix_;
};

}  // namespace

std::unique_ptr<Method> plan_small_matrices(const Problem& problem) {
  const int64_t depth = index_count(problem.depth), columns = index_count(problem.columns);
  if (depth < 1 || depth > kMostDepth || columns > kMostColumns || problem.outputs() == 0)
    return nullptr;
  const Kernel kernel = problem.type == Type::f32   ? kernel_for<float>(depth, columns)
                        : problem.type == Type::f64 ? kernel_for<double>(depth, columns)
                                                    : nullptr;
  const Walk out_rows(problem.rows, kOut), lhs_rows(problem.rows, kLhs),
      lhs_depth(problem.depth, kLhs), rhs_depth(problem.depth, kRhs),
      out_columns(problem.columns, kOut), rhs_columns(problem.columns, kRhs);
  for (const Walk* walk :
       {&out_rows, &lhs_rows, &lhs_depth, &rhs_depth, &out_columns, &rhs_columns}) {
    if (!walk->is_one_run()) return nullptr;
  }
  if (kernel == nullptr || (columns > 1 && out_columns.run_stride() != problem.width()))
    return nullptr;
  return std::make_unique<SmallMatrices>(
      problem, kernel,
      Strides{out_rows.run_stride(), lhs_rows.run_stride(), lhs_depth.run_stride(),
              rhs_depth.run_stride(), rhs_columns.run_stride()});
}

}  // namespace hlite
