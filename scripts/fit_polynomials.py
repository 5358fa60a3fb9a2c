"""Writes cpp/simd/math/coefficients.h: `python scripts/fit_polynomials.py` (needs mpmath).

Each polynomial is the shortest whose weighted error is within its tolerance. It is a least-squares
fit at Chebyshev nodes, which is close to minimax. Coefficients are rounded one at a time, lowest
first, and the rest are fitted again to make up for each rounding.
"""

import subprocess
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mpmath import mp, mpf

HEADER = Path(__file__).parent.parent / "cpp/simd/math/coefficients.h"
SINGLE, DOUBLE = 24, 53
NODES = 128
mp.dps = 100


class Fit(NamedTuple):
    """`weight` turns an error in the polynomial into the relative error of the final result."""

    meaning: str
    target: Callable
    weight: Callable
    interval: tuple
    tolerance: float = 0.15  # In units of 2^-precision.
    precisions: tuple[int, ...] = (SINGLE, DOUBLE)


def odd(function: Callable, name: str, limit: float, tolerance: float = 0.15) -> Fit:
    """A fit of an odd function whose slope at zero is one."""
    return Fit(
        f"{name}(x) = x + x^3 P(x^2) for |x| <= {limit}",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        (0, limit**2),
        tolerance,
    )


def atanh_rest(z: mpf) -> mpf:
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def erfc_rest(u: mpf, centre: int) -> mpf:
    z = centre * u / (1 - u)
    return (mp.erfc(z) * mp.exp(z * z) * (1 + 2 * z) - 1) / u


@cache
def erf_inv_at(w: mpf) -> tuple[mpf, mpf]:
    """The x for which w = -log(1 - x^2), and erf_inv(x)."""
    x = mp.sqrt(-mp.expm1(-w))
    return x, mp.erfinv(x)


def erf_inv_ratio(w: mpf) -> mpf:
    x, y = erf_inv_at(w)
    return y / x


def rounded(value: mpf, bits: int, rounding: str = "n") -> mpf:
    return mp.fadd(value, 0, prec=bits, rounding=rounding)


def fits(precision: int) -> dict[str, Fit]:
    single = precision == SINGLE
    erf_limit = 4 if single else 6
    erfc_centre, erfc_limit = (2, 10.1) if single else (4, 27.3)
    root_centre, root_limit = (3.25, 4) if single else (4.25, 6.01)
    return {
        "kExp": Fit(
            "e^x = 1 + x + x^2 P(x) for |x| <= 0.348",
            lambda x: (mp.expm1(x) - x) / x**2,
            lambda x: x**2 / mp.exp(x),
            (-0.348, 0.348),
        ),
        "kExpm1": Fit(
            "The same, with an error that is small beside e^x - 1",
            lambda x: (mp.expm1(x) - x) / x**2,
            lambda x: x**2 / abs(mp.expm1(x)),
            (-0.348, 0.348),
        ),
        "kExp2": Fit(
            "2^x = 1 + x P(x) for |x| <= 0.5",
            lambda x: mp.powm1(2, x) / x,
            lambda x: abs(x) / 2**x,
            (-0.5, 0.5),
            0.2,
        ),
        "kLog": Fit(
            "log(1 + x) = x + x^2 P(x) for -0.25 <= x <= 0.5",
            lambda x: (mp.log1p(x) - x) / x**2,
            lambda x: x**2 / abs(mp.log1p(x)),
            (-0.25, 0.5),
            0.6,
            (SINGLE,),
        ),
        "kFinerLog": Fit(
            "The same, with an error that is small beside log((1 + x) / 2) too",
            lambda x: (mp.log1p(x) - x) / x**2,
            lambda x: x**2 / min(abs(mp.log1p(x)), mp.ln2 - mp.log1p(x)),
            (-0.25, 0.5),
            precisions=(SINGLE,),
        ),
        "kLogOfRatio": Fit(
            "log((1 + x) / (1 - x)) = 2x + x^3 P(x^2) for |x| <= 0.2",
            atanh_rest,
            lambda z: z / 2,
            (0, 0.04),
            0.3,
            (DOUBLE,),
        ),
        "kLongLogOfRatio": Fit(
            "log((1 + x) / (1 - x)) = 2x + 2x^3 / 3 + x^5 P(x^2) for |x| <= 0.2",
            lambda z: (atanh_rest(z) - mpf(2) / 3) / z,
            lambda z: z**2 / 2 * (104 if single else 745),  # The largest y log(x) in a power.
            (0, 0.04),
        ),
        "kSin": odd(mp.sin, "sin", 0.82, 0.2),
        "kCos": Fit(
            "cos(x) = 1 - x^2 / 2 + x^4 P(x^2) for |x| <= 0.82",
            lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
            lambda z: z**2 / mp.cos(mp.sqrt(z)),
            (0, 0.82**2),
        ),
        "kAsin": odd(mp.asin, "asin", 0.5),
        "kAtan": odd(mp.atan, "atan", 0.5),
        "kSinh": odd(mp.sinh, "sinh", 1),
        "kTanh": odd(mp.tanh, "tanh", 0.625),
        "kCoth": Fit(
            "x coth(x) = 1 + x^2 P(x^2) for |x| <= 0.174",
            lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z)) - 1) / z,
            lambda z: z,
            (0, 0.174**2),
            precisions=(SINGLE,),
        ),
        "kErfExponent": Fit(
            "-log(1 - erf(x)) = x + x P(x) for 0 <= x <= 4",
            lambda x: -mp.log(mp.erfc(x)) / x - 1,
            lambda x: x * (mp.erfc(x) + mpf(2) ** -SINGLE) / mp.erf(x),
            (0, 4),
            precisions=(SINGLE,),
        ),
        "kErf": Fit(
            "erf(x) = x + x P(x^2) for |x| <= 1",
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
            (0, 1),
            0.25,
        ),
        "kLogErfc": Fit(
            "log(1 - erf(1 + x)) = P(x) for x >= 0, until erf rounds to one",
            lambda x: mp.log(mp.erfc(1 + x)),
            lambda x: mp.erfc(1 + x) + mpf(2) ** (2 - precision),
            (0, erf_limit - 1),
            0.4,
        ),
        "kErfc": Fit(
            "erfc(z) e^(z^2) (1 + 2z) = 1 + u P(u - 0.5), where u = z / (z + 2), or z / (z + 4)",
            lambda t: erfc_rest(t + 0.5, erfc_centre),
            lambda t: t + 0.5,
            (-0.5, erfc_limit / (erfc_limit + erfc_centre) - 0.5),
            0.4,
        ),
        "kErfInv": Fit(
            "erf_inv(x) / x = sqrt(pi) / 2 + w P(w - 3), where w = -log(1 - x^2) <= 6.25",
            lambda t: (erf_inv_ratio(t + 3) - mp.sqrt(mp.pi) / 2) / (t + 3),
            lambda t: (t + 3) / erf_inv_ratio(t + 3),
            (-3, 3.25),
            0.5,
        ),
        "kFarErfInv": Fit(
            "erf_inv(x) = sqrt(w) + P(sqrt(w) - 3.25), or P(sqrt(w) - 4.25), for w >= 6.25",
            lambda t: erf_inv_at((t + root_centre) ** 2)[1] - (t + root_centre),
            lambda t: 1 / (t + root_centre),
            (2.5 - root_centre, root_limit - root_centre),
            0.4,
        ),
    }


def nodes_in(low: float, high: float) -> list[mpf]:
    return [low + (high - low) * mp.sin(mp.pi * (k + 0.5) / NODES / 2) ** 2 for k in range(NODES)]


def solve(fit: Fit, powers: range, precision: int) -> tuple[list[mpf], mpf]:
    """The coefficients of the given powers, and the worst error in the units of the tolerance."""
    nodes = nodes_in(*fit.interval)
    weights = [fit.weight(x) for x in nodes]
    columns = [[w * x**power for x, w in zip(nodes, weights)] for power in powers]
    return combine(columns, [w * fit.target(x) for x, w in zip(nodes, weights)], precision)


def combine(columns: list[list[mpf]], residual: list[mpf], precision: int) -> tuple[list[mpf], mpf]:
    """The multiples of `columns` whose sum is nearest to `residual`, and the worst error."""
    gram = mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns])
    coefficients = []
    for done, column in enumerate(columns):
        moments = mp.matrix([mp.fdot(a, residual) for a in columns[done:]])
        coefficients.append(rounded(mp.lu_solve(gram[done:, done:], moments)[0], precision))
        residual = [r - coefficients[-1] * c for r, c in zip(residual, column)]
    return coefficients, max(map(abs, residual)) * 2**precision


def shortest(fit: Fit, precision: int) -> list[mpf]:
    for length in range(2, 36):
        coefficients, error = solve(fit, range(length), precision)
        if error <= fit.tolerance:
            return coefficients
    raise SystemExit(f"no polynomial is close enough for {fit.meaning}")


def erfc_ratio() -> tuple[list[mpf], list[mpf]]:
    """A cubic over a quartic. Each round fits P - ratio Q, with weights from the last round's Q."""
    root_pi = 2 * rounded(mp.sqrt(mp.pi) / 2, SINGLE)
    nodes = [2 * u / (1 - u) for u in nodes_in(0, 10.1 / 12.1)]
    scaled = [mp.erfc(z) * mp.exp(z * z) for z in nodes]
    ratios = [root_pi - (1 / each - 1) / z for z, each in zip(nodes, scaled)]
    below = [mpf(1)]
    for _ in range(8):
        weights = [z * each / mp.polyval(below[::-1], z) for z, each in zip(nodes, scaled)]
        rows = list(zip(nodes, weights, ratios))
        columns = [[-w * ratio * z**power for z, w, ratio in rows] for power in range(4)]
        columns += [[w * z**power for z, w, _ in rows] for power in range(4)]
        found, _ = combine(columns, [w * ratio * z**4 for z, w, ratio in rows], SINGLE)
        below = [*found[:4], mpf(1)]
    return found[4:], below


def piece(function: Callable, low: mpf, high: mpf) -> list[mpf]:
    """A centre and the six coefficients around it, for an odd function in single precision."""
    middle = (low + high) / 2
    nearby = (rounded(middle * (1 + mpf(step) / 2**20), SINGLE) for step in range(-64, 64))
    # Where the function's value is nearly a float, rounding the constant term costs nothing.
    centre = min(nearby, key=lambda x: abs(function(x) - rounded(function(x), SINGLE)))
    if low == 0:
        centre = mpf(0)
    constant = rounded(function(centre), SINGLE)
    fit = Fit(
        "one piece",
        lambda t: function(centre + t) - constant,
        lambda t: 1 / function(centre + t),
        (low - centre, high - centre),
    )
    if low == 0:  # Tiny arguments see the slope alone, so it must not be traded for other terms.
        slope = rounded(mp.diff(function, 0), SINGLE)
        fit = fit._replace(target=lambda t: function(t) - slope * t)
        return [centre, constant, slope, *solve(fit, range(2, 6), SINGLE)[0]]
    return [centre, constant, *solve(fit, range(1, 6), SINGLE)[0]]


def pieces(name: str, function: Callable, offset: float, limit: float) -> str:
    """The initializer of a `Pieces`, which cuts each of four binades of x + offset in eight."""
    rows = {}
    for number in range(32):
        start = offset * 2 ** (number // 8) * (1 + mpf(number % 8) / 8)
        width = offset * 2 ** (number // 8) / mpf(8)
        index = (number + 8 * (127 + int(mp.log(offset, 2)))) % 32  # As a float's bits give it.
        rows[index] = piece(function, start - offset, start + width - offset)
    columns = [numbers(column, SINGLE) for column in zip(*(rows[index] for index in range(32)))]
    members = f"{offset}, {limit}, {columns[0]}, {{{', '.join(columns[1:])}}}"
    return f"\ninline constexpr Pieces {name}{{{members}}};\n"


def parts(value: mpf, *widths: int, rounding: str = "n") -> list[mpf]:
    """Numbers with so many significant bits each, which sum to `value`."""
    found: list[mpf] = []
    for bits in widths:
        found.append(rounded(value - sum(found), bits, rounding))
    return found


def tables(precision: int) -> dict[str, tuple[str, list[mpf]]]:
    exponent_bits = 8 if precision == SINGLE else 11
    above, below = erfc_ratio() if precision == SINGLE else ([], [])
    return {
        "kLn2": (
            "log(2) in two positive parts. The first times any exponent is exact",
            parts(mp.ln2, precision - exponent_bits, precision, rounding="d"),
        ),
        "kLog2OfEPastOne": ("1 / log(2) - 1", parts(1 / mp.ln2 - 1, precision)),
        "kHalfPi": ("pi / 2 in three parts", parts(mp.pi / 2, *[precision] * 3)),
        "kQuarterPi": (
            "pi / 4 in two parts. The first times three is exact",
            parts(mp.pi / 4, precision - 2, precision),
        ),
        "kHalfRootPi": (
            "sqrt(pi) / 2 in two parts",
            parts(mp.sqrt(mp.pi) / 2, precision, precision),
        ),
        "kThird": ("1 / 3 in two parts", parts(mpf(1) / 3, precision, precision)),
        "kErfcNumerator": (
            "erfc(z) e^(z^2) = 1 / (1 + z (sqrt(pi) - P(z) / Q(z))) for 0 <= z <= 10.1",
            above,
        ),
        "kErfcDenominator": ("The Q of that", below),
    } | {
        name: (fit.meaning, shortest(fit, precision) if precision in fit.precisions else [])
        for name, fit in fits(precision).items()
    }


def numbers(values: Sequence[mpf], precision: int) -> str:
    digits, suffix = (8, "f") if precision == SINGLE else (16, "")
    return f"{{{', '.join(f'{float(v):.{digits}e}{suffix}' for v in values)}}}"


def main() -> None:
    text = """\
// Generated by scripts/fit_polynomials.py. Polynomials list their lowest coefficient first.
#pragma once

#include <array>
#include <tuple>

namespace hlite::math {

template <class T>
constexpr auto for_type(auto of_float, auto of_double) {
  return std::get<sizeof(T) == sizeof(double)>(std::tuple{of_float, of_double});
}

// An odd function on floats that is constant past `limit`, as 32 polynomials in |x| - centre. Two
// exponent bits and three mantissa bits of |x| + offset choose the piece.
struct Pieces {
  float offset, limit;
  alignas(64) float centres[32];
  float coefficients[6][32];
};
"""
    doubles = tables(DOUBLE)
    for name, (meaning, single) in tables(SINGLE).items():
        double = doubles[name][1]
        arrays = [
            "std::array" + numbers(v, p) for v, p in ((single, SINGLE), (double, DOUBLE)) if v
        ]
        text += f"\n// {meaning}.\n"
        if len(arrays) == 1:
            text += f"inline constexpr auto {name} = {arrays[0]};\n"
        else:
            both = ", ".join(arrays)
            text += f"template <class T>\ninline constexpr auto {name} = for_type<T>({both});\n"
    text += pieces("kTanhPieces", mp.tanh, 1, 10) + pieces("kErfPieces", mp.erf, 0.5, 4)
    HEADER.write_text(text + "\n}  // namespace hlite::math\n")
    subprocess.run(["clang-format", "-i", HEADER], check=True)


if __name__ == "__main__":
    main()
