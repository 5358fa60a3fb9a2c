// Calls a provided LAPACK on each matrix of a batch, in column-major copies.
#include <array>
#include <atomic>
#include <climits>
#include <cmath>
#include <string_view>

#include "kernels/linalg/batch.h"
#include "kernels/linalg/provider.h"
#include "plan/linalg.h"

namespace hlite::linalg {
namespace {

using plan::Routine;

// OpenBLAS has buffers for a limited number of callers.
constexpr int64_t kMostCallers = 64;
constexpr int kMostResults = 6;

// What a call of any routine may refer to.
struct Call {
  void* a;
  std::array<void*, kMostResults> results;
  void *work, *real_work, *integer_work;
  int work_size;
};

template <class T>
class LapackStep final : public Step {
  using Real = RealOf<T>;
  static constexpr bool kIsComplex = kParts<T> == 2;

 public:
  explicit LapackStep(const plan::Lapack& record)
      : function_(record.provider), routine_(record.routine), a_(record.a, 2) {
    require(record.settings.size() == 2, "a LAPACK routine takes two settings");
    require(a_.rows > 0 && a_.columns > 0, "a matrix is empty");
    m_ = a_.rows, n_ = a_.columns;
    require(m_ == n_ || routine_ == Routine::gesdd || routine_ == Routine::gesvd ||
                routine_ == Routine::geqp3,
            "a matrix is not square");
    describe(record);
    require(results_.size() == record.results.size(), "a LAPACK routine has too many results");
    if (record.columns_first) {
      require(routine_ == Routine::geqp3, "only geqp3 can put columns first");
      columns_first_.emplace(*record.columns_first, 1).require_like(a_, Type::s32, 1, n_);
    }
    check_fits_lapack(a_.rows * a_.columns);
    check_fits_lapack(real_work_size_);
    int64_t end = round_up(a_.rows * a_.columns * sizeof(T), 64);
    for (size_t at = 0; at < results_.size(); ++at) {
      if (at == 0 && overwrites_first_) continue;
      const Batch& result = results_[at];
      offsets_[at] = std::exchange(
          end, end + round_up(result.rows * result.columns * width_of(result.type()) + 1, 64));
    }
    real_work_offset_ = end;
    integer_work_offset_ = real_work_offset_ + round_up(real_work_size_ * sizeof(Real), 64);
    work_offset_ = integer_work_offset_ + round_up(integer_work_size_ * sizeof(int), 64);
  }

  void run(Frame& frame) const override {
    if (work_size_ == 0) connect(frame);
    const SerialLapack serial;
    const int64_t each = ceil_div(a_.count, std::min(a_.count, kMostCallers));
    const double nanoseconds = 1000 + (50.0 + std::min(m_, n_)) * m_ * n_;
    const auto run_some = [&](int64_t begin, int64_t end, int thread) {
      const Call call = prepare_call(frame, thread, work_size_);
      for (int64_t index = begin * each; index < std::min(end * each, a_.count); ++index) {
        if (index > begin * each) frame.check_stop();
        solve(frame, call, index);
      }
    };
    frame.parallel_for(ceil_div(a_.count, each), a_.count == 1 && m_ < 32 ? 0 : nanoseconds * each,
                       run_some);
  }

 private:
  // Checks the settings and the results, and finds the name and the sizes that need no query.
  void describe(const plan::Lapack& record) {
    const int64_t m = m_, n = n_, least = std::min(m, n), most = std::max(m, n);
    const Type type = a_.type(), real = a_.real_type(), s32 = Type::s32;
    const auto letter = [&](int at, std::string_view choices) {
      const int64_t setting = record.settings[at];
      require(setting < CHAR_MAX && choices.find(setting) != choices.npos,
              "a LAPACK routine has a setting that it does not know");
      return letters_[at] = setting;
    };
    const auto result = [&](Type its_type, std::initializer_list<int64_t> dims) {
      require(results_.size() < record.results.size(), "a LAPACK routine lacks a result");
      results_.emplace_back(record.results[results_.size()], dims.size())
          .require_like(a_, its_type, dims.size() == 2 ? *dims.begin() : 1,
                        dims.size() > 0 ? dims.end()[-1] : 1);
    };
    const auto eigenvalues = [&] {
      for (int part = 0; part < (kIsComplex ? 1 : 2); ++part) result(type, {n});
    };
    const char* name = "";
    switch (routine_) {
      case Routine::syevd: {
        name = kIsComplex ? "heevd" : "syevd";
        const int64_t side = letter(0, "NV") == 'V' ? n : 0;
        letter(1, "LU");
        result(type, {side, side}), result(real, {n});
        check_fits_lapack(2 * side * side + 6 * n + 1);
        real_work_size_ = kIsComplex ? 2 * side * side + 5 * n + 1 : 0;
        integer_work_size_ = 5 * n + 3;
        break;
      }
      case Routine::gesdd:
      case Routine::gesvd: {
        name = routine_ == Routine::gesdd ? "gesdd" : "gesvd";
        const char mode = letter(0, "NSA");
        const bool has_vectors = mode != 'N';
        overwrites_first_ = false;
        result(real, {least});
        result(type, {has_vectors * m, mode == 'A' ? m : has_vectors * least});
        result(type, {mode == 'A' ? n : has_vectors * least, has_vectors * n});
        vt_rows_ = mode == 'A' ? n : least;
        if (mode == 'A') check_fits_lapack(most * most);
        const bool divides = has_vectors && routine_ == Routine::gesdd;
        check_fits_lapack(divides * 4 * least * least + 7 * least + most);
        real_work_size_ = !kIsComplex ? 0
                          : divides   ? least * (2 * most + 5 * least + 7)
                                      : 7 * least;
        integer_work_size_ = 8 * least;
        break;
      }
      case Routine::geev:
        name = "geev";
        overwrites_first_ = false;
        eigenvalues();
        for (const int at : {0, 1}) {
          const int64_t side = letter(at, "NV") == 'V' ? n : 0;
          result(real == Type::f32 ? Type::c64 : Type::c128, {side, side});
        }
        real_work_size_ = 2 * n;
        break;
      case Routine::gees: {
        name = "gees";
        const int64_t side = letter(0, "NV") == 'V' ? n : 0;
        letter(1, "N");
        result(type, {n, n}), result(type, {side, side}), eigenvalues(), result(s32, {});
        real_work_size_ = integer_work_size_ = n;
        break;
      }
      case Routine::gehrd:
        name = "gehrd";
        require(1 <= record.settings[0] && record.settings[0] <= record.settings[1] &&
                    record.settings[1] <= n,
                "a LAPACK routine has a setting that it does not know");
        low_ = record.settings[0], high_ = record.settings[1];
        result(type, {n, n}), result(type, {n - 1});
        break;
      case Routine::sytrd:
        name = kIsComplex ? "hetrd" : "sytrd";
        letter(0, "LU");
        result(type, {n, n}), result(real, {n}), result(real, {n - 1}), result(type, {n - 1});
        break;
      case Routine::geqp3:
        name = "geqp3";
        require(record.columns_first.has_value(), "geqp3 lacks an operand");
        result(type, {m, n}), result(s32, {n}), result(type, {least});
        real_work_size_ = 2 * n;
    }
    result(s32, {});
    function_.name = "sdcz"[2 * kIsComplex + (sizeof(Real) == 8)] + std::string(name);
  }

  // Returns the status.
  int invoke(const Call& call) const {
    const char *const first = &letters_[0], *const second = &letters_[1];
    const int *const m = &m_, *const n = &n_;
    const int real_size = real_work_size_, integer_size = integer_work_size_;
    const auto& out = call.results;
    void *const a = call.a, *const work = call.work;
    const int* const size = &call.work_size;
    void* const real_work = kIsComplex ? call.real_work : nullptr;
    switch (routine_) {
      case Routine::syevd:
        return function_({first, second, n, a, n, out[1], work, size, real_work,
                          kIsComplex ? &real_size : nullptr, call.integer_work, &integer_size});
      case Routine::gesdd:
        return function_({first, m, n, a, m, out[0], out[1], m, out[2], &vt_rows_, work, size,
                          real_work, call.integer_work});
      case Routine::gesvd:
        return function_({first, first, m, n, a, m, out[0], out[1], m, out[2], &vt_rows_, work,
                          size, real_work});
      case Routine::geev:
        return function_({first, second, n, a, n, out[0], kIsComplex ? nullptr : out[1],
                          out[2 - kIsComplex], n, out[3 - kIsComplex], n, work, size, real_work});
      case Routine::gees:  // Without sorting, its third argument is never used.
        return function_({first, second, first, n, a, n, out[4 - kIsComplex], out[2],
                          kIsComplex ? nullptr : out[3], out[1], n, work, size, real_work,
                          call.integer_work});
      case Routine::gehrd:
        return function_({n, &low_, &high_, a, n, out[1], work, size});
      case Routine::sytrd:
        return function_({first, n, a, n, out[1], out[2], out[3], work, size});
      case Routine::geqp3:
        return function_({m, n, a, m, out[1], out[2], work, size, real_work});
    }
    return 0;
  }

  Call prepare_call(Frame& frame, int thread, int work_size) const {
    std::byte* scratch = frame.scratch(thread, work_offset_ + std::max(work_size, 1) * sizeof(T));
    Call call{scratch,
              {},
              scratch + work_offset_,
              scratch + real_work_offset_,
              scratch + integer_work_offset_,
              work_size};
    for (int at = 0; at < kMostResults; ++at) call.results[at] = scratch + offsets_[at];
    return call;
  }

  // Finds the routine and asks how much workspace it likes. Calls that race here agree.
  void connect(Frame& frame) const {
    function_.connect(frame);
    const Call query = prepare_call(frame, 0, -1);
    if (invoke(query) != 0) throw ExecutionFailure(function_.name + " refused its arguments");
    // A float may have rounded the size down.
    const double size =
        *static_cast<Real*>(query.work) * (1.0 + std::numeric_limits<Real>::epsilon());
    check_fits_lapack(size >= 0 && size < 1e18 ? size : INT64_MAX);
    work_size_ = std::max<int>(size, 1);
  }

  bool is_finite(const T* a) const {
    const bool is_lower = letters_[1] == 'L', is_upper = letters_[1] == 'U';
    Real poison = 0;
    for (int64_t column = 0; column < n_; ++column, a += m_) {
      const Real *at = reinterpret_cast<const Real*>(a + (is_lower ? column : 0)),
                 *const end = reinterpret_cast<const Real*>(a + (is_upper ? column + 1 : m_));
      for (; at < end; ++at) poison = std::isfinite(*at) ? poison : 1;
    }
    return poison == 0;
  }

  void solve(const Frame& frame, const Call& call, int64_t index) const {
    T* const a = static_cast<T*>(call.a);
    copy<T>({a, 1, m_}, a_.at<T>(frame, index), m_, n_);
    if (columns_first_) {
      copy<int32_t>({static_cast<int32_t*>(call.results[1]), 0},
                    columns_first_->at<int32_t>(frame, index), 1, n_);
    }
    const bool iterates = routine_ <= Routine::gees;
    const int status = iterates && !is_finite(a) ? kNotFinite : invoke(call);
    *static_cast<int*>(call.results[results_.size() - 1]) = status;
    for (size_t at = 0; at < results_.size(); ++at) {
      const Batch& result = results_[at];
      const int64_t width = width_of(result.type());
      if (status != 0 && at + 1 < results_.size()) {
        std::memset(call.results[at], 0, result.rows * result.columns * width);
      }
      if (routine_ == Routine::geev && !kIsComplex && (at == 2 || at == 3)) {
        unpack_vectors(result.at<std::complex<Real>>(frame, index), result.rows,
                       static_cast<Real*>(call.results[at]), static_cast<Real*>(call.results[1]));
        continue;
      }
      copy_elements(width, result.bytes_at(frame, index), call.results[at],
                    {result.rows, result.row_stride, 1},
                    {result.columns, result.column_stride, result.rows});
    }
  }

  // Real LAPACK stores the conjugate vectors x + iy and x - iy as adjacent columns x and y.
  static void unpack_vectors(Matrix<std::complex<Real>> vectors, int64_t size, const Real* packed,
                             const Real* imaginary_values) {
    for (int64_t column = 0; column < size; ++column) {
      const Real* const x = packed + column * size;
      const bool is_pair = imaginary_values[column] != 0 && column + 1 < size;
      for (int64_t row = 0; row < size; ++row) {
        vectors(row, column) = {x[row], is_pair ? x[size + row] : 0};
        if (is_pair) vectors(row, column + 1) = {x[row], -x[size + row]};
      }
      column += is_pair;
    }
  }

  LapackRoutine function_;
  Routine routine_;
  Batch a_;
  std::optional<Batch> columns_first_;
  std::vector<Batch> results_;    // The last is the status.
  bool overwrites_first_ = true;  // Whether the routine leaves its first result in the matrix.
  char letters_[2] = {};
  int m_, n_, vt_rows_ = 1, low_ = 1, high_ = 1;
  int64_t real_work_size_ = 0, integer_work_size_ = 0;
  std::array<int64_t, kMostResults> offsets_{};  // In a thread's scratch, after the matrix.
  int64_t real_work_offset_, integer_work_offset_, work_offset_;
  mutable std::atomic<int> work_size_ = 0;
};

const bool registered = register_for_each_type<LapackStep, plan::Lapack>();

}  // namespace
}  // namespace hlite::linalg
