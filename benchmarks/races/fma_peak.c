// Independent multiply-adds on registers: the most arithmetic that one core can do.
// products.py compiles this with REAL and VECTOR_BYTES defined.

typedef REAL Vector __attribute__((vector_size(VECTOR_BYTES)));

// Enough to hide the latency of every multiplier, and few enough to stay in registers.
#if defined(__aarch64__)
#define CHAINS 24
#else
#define CHAINS 12
#endif

volatile REAL factor = 0.5, term = 1, sink;

// Returns the number of floating-point operations done.
double spin(long rounds) {
  const Vector factors = factor - (Vector){0}, terms = term - (Vector){0};
  Vector chains[CHAINS];
#pragma GCC unroll 24
  for (int chain = 0; chain < CHAINS; ++chain) chains[chain] = terms * (REAL)chain;
  for (long round = 0; round < rounds; ++round) {
#pragma GCC unroll 24
    for (int chain = 0; chain < CHAINS; ++chain) chains[chain] = chains[chain] * factors + terms;
  }
  Vector total = {0};
#pragma GCC unroll 24
  for (int chain = 0; chain < CHAINS; ++chain) total += chains[chain];
  for (unsigned lane = 0; lane < VECTOR_BYTES / sizeof(REAL); ++lane) sink = total[lane];
  return 2.0 * rounds * CHAINS * VECTOR_BYTES / sizeof(REAL);
}
