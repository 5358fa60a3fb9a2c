#include "kernels/fft/axis.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/across_lanes.h"
#include "kernels/fft/lanes.h"
#include "kernels/fft/line.h"
#include "runtime/errors.h"

namespace hlite::fft {
namespace {

// A real signal of even length is transformed as half as many complex numbers.
bool is_halved(const Axis& axis) { return axis.is_real && axis.length % 2 == 0; }
int64_t complex_length(const Axis& axis) { return axis.length / (is_halved(axis) ? 2 : 1); }

// What both methods share.
template <class T>
class Method : public AxisTransform {
 protected:
  using Complex = std::complex<T>;
  using V = Vec<T>;
  using Number = Split<V>;

  Method(const Axis& axis, double cycles)
      : axis_(axis),
        length_(complex_length(axis)),
        frequencies_(axis.is_real ? axis.length / 2 + 1 : axis.length),
        nanoseconds_(cycles / kCyclesPerNanosecond),
        scale_(axis.is_inverse ? T(1) / axis.length : T(is_halved(axis) ? 0.5 : 1)) {
    const int64_t signal = axis.length * (axis.is_real ? 1 : 2), spectrum = 2 * frequencies_;
    in_reals_ = axis.is_inverse ? spectrum : signal;
    out_reals_ = axis.is_inverse ? signal : spectrum;
    if (!is_halved(axis)) return;
    const Roots root(axis.length);
    const int64_t count = std::min(length_, length_ / 2 + kLanes<T>) + 1;
    untanglers_ = Table<Complex>(count);
    for (int64_t at = 0; at < count; ++at) {
      const Complex w(root(at));
      untanglers_[at] = {w.imag(), axis.is_inverse ? w.real() : -w.real()};
    }
  }

  // Turns frequencies k and length_ - k of a halved signal into twice those of the real one, or the
  // real one's into twice the halved one's.
  static HLITE_INLINE void untangle(Number& low, Number& high, Number untangler) {
    const Number sum = low + conjugate(high), turned = (low - conjugate(high)) * untangler;
    low = sum + turned;
    high = conjugate(sum - turned);
  }

  Axis axis_;
  int64_t length_, frequencies_;
  int64_t in_reals_, out_reals_;  // Of one line.
  double nanoseconds_;            // Of one task.
  T scale_;
  Table<Complex> untanglers_;
};

// Each lane of a vector transforms a line of its own.
template <class T>
class AcrossLines final : public Method<T> {
  using Base = Method<T>;
  using Base::axis_, Base::length_, Base::frequencies_, Base::in_reals_, Base::out_reals_;
  using typename Base::Complex, typename Base::V, typename Base::Number;

 public:
  static int64_t tasks(const Axis& axis) {
    if (axis.inner == 1) return ceil_div(axis.outer, kLanes<T>);
    return axis.outer * ceil_div(axis.inner, kLanes<T>);
  }
  static double cycles(const Axis& axis) {
    const int64_t length = complex_length(axis);
    return cycles_in_lanes(length) + length * (axis.inner == 1 ? 10.0 : 6.0) + 40;
  }

  explicit AcrossLines(const Axis& axis) : Base(axis, cycles(axis)), lanes_(length_) {
    if (axis.inner > 1) return;
    in_order_.resize(2 * length_ + 2);
    std::iota(in_order_.begin(), in_order_.end(), 0);
    for (int64_t at = 0; at < length_; ++at) {
      permuted_.push_back(2 * lanes_.positions()[at]);
      if (!axis.is_real || is_halved(axis)) permuted_.push_back(permuted_.back() + 1);
    }
    if (axis.is_real && axis.is_inverse && !is_halved(axis)) {
      for (int64_t at = 0; at < length_; ++at) real_parts_.push_back(2 * at);
    }
  }

  void run(Context& context, std::byte* out, const std::byte* in) const override {
    const auto run_tasks = [&](int64_t begin, int64_t end, const Workers& worker) {
      Number* const data = worker.scratch<Number>(
          length_ + std::max(axis_.is_real ? frequencies_ : 0, lanes_.work_size()));
      for (int64_t task = begin; task < end; ++task) {
        if (axis_.inner == 1) {
          transform_rows(reinterpret_cast<T*>(out), reinterpret_cast<const T*>(in), data, task);
        } else {
          transform_columns(reinterpret_cast<Complex*>(out), reinterpret_cast<const Complex*>(in),
                            data, task);
        }
      }
    };
    Workers(context).share(tasks(axis_), this->nanoseconds_, run_tasks);
  }

 private:
  void transform_columns(Complex* out, const Complex* in, Number* data, int64_t task) const {
    const int64_t inner = axis_.inner, length = length_, groups = ceil_div(inner, kLanes<T>);
    const int64_t column = task % groups * kLanes<T>, count = inner - column;
    const int64_t first = task / groups * length * inner + column;
    const int32_t* const positions = lanes_.positions();
    for (int64_t at = 0; at < length; ++at) {
      prefetch_split(in + first + at * inner + 2 * kLanes<T>);
      data[positions[at]] = load_split(in + first + at * inner, count);
    }
    lanes_.run(data, axis_.is_inverse);
    const V scale = splat<V>(this->scale_);
    for (int64_t at = 0; at < length; ++at) {
      store_split(out + first + at * inner, data[at] * scale, count);
    }
  }

  void transform_rows(T* out, const T* in, Number* data, int64_t task) const {
    const int64_t row = task * kLanes<T>, count = axis_.outer - row;
    const Runs<T> rows = evenly_spaced(const_cast<T*>(in) + row * in_reals_, in_reals_, count);
    if (axis_.is_real && axis_.is_inverse) {
      Number* const spectrum = data + length_;
      to_lanes<T>(&spectrum->re, in_order_.data(), rows, in_reals_);
      spread_spectrum(data, spectrum);
    } else {
      if (axis_.is_real && !is_halved(axis_)) std::fill_n(data, length_, Number{});
      to_lanes<T>(&data->re, permuted_.data(), rows, in_reals_);
    }
    lanes_.run(data, axis_.is_inverse);
    if (is_halved(axis_) && !axis_.is_inverse) finish_spectrum(data);
    if (axis_.is_real && !is_halved(axis_) && !axis_.is_inverse) data[0].im = V{};
    from_lanes<T>(&data->re, (real_parts_.empty() ? in_order_ : real_parts_).data(),
                  evenly_spaced(out + row * out_reals_, out_reals_, count), out_reals_,
                  this->scale_);
  }

  void finish_spectrum(Number* data) const {
    const Number first = data[0];
    data[0] = {2 * (first.re + first.im), V{}};
    data[length_] = {2 * (first.re - first.im), V{}};
    for (int64_t at = 1, mirror = length_ - 1; at <= mirror; ++at, --mirror) {
      Number low = data[at], high = data[mirror];
      Base::untangle(low, high, splat_split(this->untanglers_[at]));
      data[at] = low, data[mirror] = high;
    }
  }

  // Makes the input of the inverse passes.
  void spread_spectrum(Number* data, const Number* spectrum) const {
    const int32_t* const positions = lanes_.positions();
    const bool halves = is_halved(axis_);
    const V first = spectrum[0].re, last = spectrum[frequencies_ - 1].re;
    data[0] = halves ? Number{first + last, first - last} : Number{first, V{}};
    for (int64_t at = 1, mirror = length_ - 1; at <= mirror; ++at, --mirror) {
      Number low = spectrum[at], high = halves ? spectrum[mirror] : conjugate(low);
      if (halves) Base::untangle(low, high, splat_split(this->untanglers_[at]));
      data[positions[at]] = low, data[positions[mirror]] = high;
    }
  }

  Lanes<T> lanes_;
  std::vector<int32_t> in_order_, permuted_, real_parts_;  // The places of a row's reals.
};

// Vectors lie along each line, and a long one is shared among the threads.
template <class T>
class LineByLine final : public Method<T> {
  using Base = Method<T>;
  using Base::axis_, Base::length_, Base::frequencies_, Base::scale_;
  using typename Base::Complex, typename Base::V, typename Base::Number;

 public:
  static int64_t tasks(const Axis& axis) { return axis.outer * axis.inner; }
  static double cycles(const Axis& axis) {
    const int64_t length = complex_length(axis);
    if (length <= kLanes<T>) return INFINITY;
    const bool is_copied = axis.inner > 1 || (axis.is_real && !is_halved(axis));
    return Line<T>::cycles(length) + length * (is_copied ? 3.0 : 0) + 40;
  }

  explicit LineByLine(const Axis& axis)
      : Base(axis, cycles(axis)), line_(Line<T>::shared(length_)) {}

  void run(Context& context, std::byte* out, const std::byte* in) const override {
    const int64_t work_size = line_->work_size(), scratch_size = line_->scratch_size();
    const int64_t copy_size = axis_.is_real || axis_.inner > 1 ? ceil_div(length_, kLanes<T>) : 0;
    const auto run_lines = [&](int64_t begin, int64_t end, const Workers& workers) {
      Number* work = workers.scratch<Number>(scratch_size + work_size + copy_size) + scratch_size;
      const Task task{workers, work, reinterpret_cast<Complex*>(work + work_size)};
      for (int64_t line = begin; line < end; ++line) {
        const int64_t row = axis_.inner == 1 ? line : line / axis_.inner * axis_.inner;
        const int64_t column = 2 * (line - row);
        transform(task, reinterpret_cast<T*>(out) + row * this->out_reals_ + column,
                  reinterpret_cast<const T*>(in) + row * this->in_reals_ + column);
      }
    };
    Workers(context).deal(tasks(axis_), this->nanoseconds_, run_lines);
  }

 private:
  struct Task {
    const Workers& workers;
    Number* work;
    Complex* copy;
  };

  void transform(const Task& task, T* real_out, const T* real_in) const {
    Complex *const out = reinterpret_cast<Complex*>(real_out), *const copy = task.copy;
    const Complex* const in = reinterpret_cast<const Complex*>(real_in);
    const int64_t length = length_, inner = axis_.inner;
    const auto run_line = [&](Complex* target, const Complex* source) {
      line_->run(task.workers, target, source, task.work, axis_.is_inverse, scale_);
    };
    if (inner > 1) {
      for (int64_t at = 0; at < length; ++at) copy[at] = in[at * inner];
      run_line(copy, copy);
      for (int64_t at = 0; at < length; ++at) out[at * inner] = copy[at];
    } else if (!axis_.is_real) {
      run_line(out, in);
    } else if (is_halved(axis_) && !axis_.is_inverse) {
      run_line(copy, in);
      out[0] = 2 * (copy[0].real() + copy[0].imag());
      out[length] = 2 * (copy[0].real() - copy[0].imag());
      untangle_line(task.workers, out, copy);
    } else if (is_halved(axis_)) {
      copy[0] = {in[0].real() + in[length].real(), in[0].real() - in[length].real()};
      untangle_line(task.workers, copy, in);
      run_line(out, copy);
    } else if (!axis_.is_inverse) {
      for (int64_t at = 0; at < length; at += kLanes<T>) {
        store_split(copy + at, {load_part<V>(real_in + at, length - at), V{}});
      }
      run_line(copy, copy);
      std::copy_n(copy, frequencies_, out);
      out[0].imag(0);
    } else {
      copy[0] = in[0].real();
      for (int64_t at = 1; at < frequencies_; ++at) copy[length - at] = conj(copy[at] = in[at]);
      run_line(copy, copy);
      for (int64_t at = 0; at < length; at += kLanes<T>) {
        store_part(real_out + at, load_split(copy + at).re, length - at);
      }
    }
  }

  // All but frequency 0. The last two vectors may overlap each other, and those before them.
  void untangle_line(const Workers& workers, Complex* out, const Complex* in) const {
    const auto untangle_vectors = [=, length = length_, untanglers = this->untanglers_.data()](
                                      int64_t begin, int64_t end, const Workers&) {
      const auto reversed = [](Number x) {
        constexpr auto kMirror = [](int lane) { return kLanes<T> - 1 - lane; };
        return Number{shuffle(x.re, x.re, kMirror), shuffle(x.im, x.im, kMirror)};
      };
      for (int64_t vector = begin; vector < end; ++vector) {
        const int64_t at = 1 + vector * kLanes<T>, mirror = length - at - (kLanes<T> - 1);
        Number low = load_split(in + at), high = reversed(load_split(in + mirror));
        Base::untangle(low, high, load_split(untanglers + at));
        store_split(out + at, low);
        store_split(out + mirror, reversed(high));
      }
    };
    const int64_t last = ceil_div(length_ / 2, kLanes<T>) - 1;
    workers.share(last, 3, untangle_vectors);
    untangle_vectors(last, last + 1, workers);
  }

  std::shared_ptr<const Line<T>> line_;
};

template <class T>
std::unique_ptr<const AxisTransform> choose_method(const Axis& axis) {
  const double across = AcrossLines<T>::tasks(axis) * AcrossLines<T>::cycles(axis);
  const double along = LineByLine<T>::tasks(axis) * LineByLine<T>::cycles(axis);
  if (std::isinf(across) && std::isinf(along)) {
    throw Unsupported("an FFT of length " + std::to_string(axis.length) + " is too long");
  }
  if (across < along) return std::make_unique<AcrossLines<T>>(axis);
  return std::make_unique<LineByLine<T>>(axis);
}

}  // namespace

std::unique_ptr<const AxisTransform> plan_axis(Type type, Axis axis) {
  return type == Type::f32 ? choose_method<float>(axis) : choose_method<double>(axis);
}

}  // namespace hlite::fft
