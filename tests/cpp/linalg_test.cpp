// Each step's results are multiplied back in plain loops, on this build's width of vectors.
#include <gtest/gtest.h>

#include <complex>
#include <numeric>
#include <random>

#include "guarded.h"
#include "plans.h"
#include "runtime/plan_reader.h"

namespace hlite::test {
namespace {

using Dims = std::vector<int64_t>;
using Complex = std::complex<double>;

std::mt19937 generator(1);

// [batch, rows, columns], [batch, columns] or [batch].
struct Array {
  Array(Type type, const Dims& dims)
      : type(type),
        dims(dims),
        size(std::reduce(dims.begin(), dims.end(), 1, std::multiplies())),
        bytes(size * width_of(type)) {
    std::normal_distribution<double> normal;
    for (int64_t at = 0; at < size; ++at) set(at, {normal(generator), normal(generator)});
  }

  void set(int64_t at, Complex value) const {
    if (type == Type::f32) reinterpret_cast<float*>(bytes.data())[at] = value.real();
    if (type == Type::c128) reinterpret_cast<Complex*>(bytes.data())[at] = value;
  }
  Complex operator[](int64_t at) const {
    if (type == Type::s32) return reinterpret_cast<int32_t*>(bytes.data())[at];
    if (type == Type::f32) return reinterpret_cast<float*>(bytes.data())[at];
    return reinterpret_cast<Complex*>(bytes.data())[at];
  }
  Complex operator()(int64_t batch, int64_t row, int64_t column) const {
    return (*this)[(batch * dims[1] + row) * dims[2] + column];
  }
  void strengthen_diagonal() const {
    for (int64_t row = 0; row < size / dims[2]; ++row)
      set(row * dims[2] + row % dims[1], 4.0 * dims[2]);
  }

  Type type;
  Dims dims;
  int64_t size;
  Guarded<std::byte> bytes;
};

// The record's fields are these views, and then those words.
void run_step(const std::string& name, const std::vector<const Array*>& views,
              const Dims& rest = {}) {
  Dims words = start_plan({name});
  words.insert(words.end(), {1, 0});
  Frame frame(3);
  std::vector<Slot> slots;
  for (const Array* array : views) {
    const int64_t rank = std::ssize(array->dims);
    words.insert(words.end(), {static_cast<int64_t>(array->type), std::ssize(slots), 0, -1, rank});
    words.insert(words.end(), array->dims.begin(), array->dims.end());
    int64_t stride = array->size;
    for (const int64_t dim : array->dims) words.push_back(stride /= dim);
    slots.push_back({array->size * width_of(array->type), true});
    frame.slots.push_back(array->bytes.data());
  }
  words.insert(words.end(), rest.begin(), rest.end());
  const PlanSource source{words, {}};
  PlanReader reader(source);
  reader.set_slots(slots);
  reader.block().run(frame);
}

// Requires that wanted(batch, i, j) is the sum of term(batch, i, k, j) over k < depth(i, j).
void expect_product(const Array& like, auto wanted, auto depth, auto term) {
  const double tolerance = (like.type == Type::f32 ? 3e-6 : 1e-14) * like.dims[1];
  for (int64_t batch = 0; batch < like.dims[0]; ++batch) {
    for (int64_t i = 0; i < like.dims[1]; ++i) {
      for (int64_t j = 0; j < like.dims[2]; ++j) {
        Complex sum = 0;
        for (int64_t k = 0; k < depth(i, j); ++k) sum += term(batch, i, k, j);
        ASSERT_LT(abs(sum - wanted(batch, i, j)), tolerance) << batch << " " << i << " " << j;
      }
    }
  }
}

void for_each_size(void (*check)(Type, int64_t batch, int64_t size)) {
  for (const Type type : {Type::f32, Type::c128}) {
    for (const auto& [batch, size] :
         {std::pair(1, 1), {1, 5}, {19, 7}, {1, 17}, {2, 33}, {1, 101}}) {
      SCOPED_TRACE(std::to_string(batch) + " of size " + std::to_string(size));
      check(type, batch, size);
    }
  }
}

TEST(Linalg, ASolutionMultipliesBackToTheRightSide) {
  for_each_size([](Type type, int64_t batch, int64_t size) {
    for (const int64_t columns : {1, 83}) {
      const Array a(type, {batch, size, size}), b(type, {batch, size, columns}), x(type, b.dims);
      a.strengthen_diagonal();
      run_step("TriangularSolve", {&x, &a, &b}, {false, false});
      expect_product(
          b, std::cref(b), [](int i, int) { return i + 1; },
          [&](int n, int i, int k, int j) { return a(n, i, k) * x(n, k, j); });
    }
  });
}

TEST(Linalg, ACholeskyFactorMultipliesBackToTheLowerTriangle) {
  for_each_size([](Type type, int64_t batch, int64_t size) {
    const Array a(type, {batch, size, size}), factor(type, a.dims);
    a.strengthen_diagonal();
    run_step("Cholesky", {&factor, &a});
    expect_product(
        a, [&](int n, int i, int j) { return j <= i ? a(n, i, j) : conj(a(n, j, i)); },
        [&](int, int) { return size; },
        [&](int n, int i, int k, int j) { return factor(n, i, k) * conj(factor(n, j, k)); });
  });
}

TEST(Linalg, LuFactorsMultiplyBackToThePermutedRows) {
  for_each_size([](Type type, int64_t batch, int64_t size) {
    const Array a(type, {batch, size, size + 2}), factors(type, a.dims);
    const Array pivots(Type::s32, {batch, size}), status(Type::s32, {batch}),
        order(Type::s32, pivots.dims);
    run_step("Lu", {&factors, &pivots, &status, &order, &a});
    expect_product(
        a, [&](int n, int i, int j) { return a(n, order[n * size + i].real(), j); },
        [](int i, int j) { return std::min(i, j) + 1; },
        [&](int n, int i, int k, int j) {
          return (k == i ? 1 : factors(n, i, k)) * factors(n, k, j);
        });
  });
}

TEST(Linalg, QAndRMultiplyBack) {
  for_each_size([](Type type, int64_t batch, int64_t size) {
    const Array a(type, {batch, size + 2, size}), factors(type, a.dims), q(type, a.dims);
    const Array taus(type, {batch, size});
    run_step("Qr", {&factors, &taus, &a});
    run_step("Reflect", {&q, &factors, &taus}, {false, false});
    expect_product(
        a, std::cref(a), [](int, int j) { return j + 1; },
        [&](int n, int i, int k, int j) { return q(n, i, k) * factors(n, k, j); });
  });
}

}  // namespace
}  // namespace hlite::test
