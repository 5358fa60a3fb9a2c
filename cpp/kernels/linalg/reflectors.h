// Householder reflectors as LAPACK stores them. Reflector j is H(j) = I - taus[j] v adjoint(v),
// where v is zero above row j, one in it, and column j of a matrix below. Q is H(0) H(1) ...
#pragma once

#include <cstdint>

#include "kernels/linalg/numbers.h"
#include "kernels/workers.h"

namespace hlite::linalg {

// The reflector whose adjoint takes a column to (beta, 0, 0, ...), for a real beta. A column that
// is like that already gets the identity.
template <class N>
struct Reflector {
  using V = RealsOf<N>;

  // `tail` is the sum of the magnitudes below `head`, and `tail_squares(scale)` that of the squares
  // of those elements times `scale`.
  template <class Squares>
  HLITE_INLINE Reflector(N head, V tail, Squares tail_squares) {
    const Unit<V> unit(tail + magnitude(head));
    const auto is_identity = (tail == 0) & (imaginary_part(head) == 0);
    const N scaled = head * (scale = unit.reciprocal), one = from_parts<N>(splat<V>(1));
    const V norm =
        math::copy_sign(math::sqrt(add_square(tail_squares(scale), scaled)), real_part(head));
    const N sum = scaled + from_parts<N>(norm);
    beta = choose(is_identity, head, from_parts<N>(-norm * unit.value));
    tau = choose(is_identity, N{}, sum / norm);
    factor = one / Divisor<N>(choose(is_identity, one, sum));
  }

  // From an element of the column to that of v.
  HLITE_INLINE N vector_element(N x) const { return x * scale * factor; }

  N beta, tau, factor;
  V scale;
};

// Applies I - tau v adjoint(v) to c[rows, columns], lane by lane. v[0] counts as one.
template <class N>
void reflect_lanes(N* c, int64_t c_stride, const N* v, int64_t v_stride, N tau, int64_t rows,
                   int64_t columns);

template <class T>
struct Reflectors {
  Matrix<T> vectors, taus;  // [rows, count] and [1, count].
  int64_t rows, count;
};

// Of the memory that `reflect` works in.
template <class T>
int64_t reflection_bytes(int64_t rows, int64_t columns, int64_t count);

enum class Reflection {
  by_q,
  by_adjoint,
  forming_q,  // Like by_q, where c is the identity or its first columns.
};

// Multiplies c[rows, columns], whose rows are contiguous, from the left.
template <class T>
void reflect(const Workers& workers, const Reflectors<T>& q, Reflection how, Matrix<T> c,
             int64_t columns, std::byte* work);

}  // namespace hlite::linalg
