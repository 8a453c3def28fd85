// Functions of the digamma function ψ.
#pragma once

// ψ(a + n) − ψ(a), by recurrence up to where the asymptotic series holds.
__device__ __forceinline__ float digamma_rise(float a, float n) {
  if (n == 1) return __fdividef(1, a);
  float rise = 0;
#pragma unroll 1
  for (; a < 6; a += 1) rise += __fdividef(__fdividef(n, a + n), a);
  const float p = __fdividef(1, a), q = __fdividef(1, a + n);
  return rise + log1pf(n * p) + n * p * q * (0.5f + (p + q) * (1.f / 12 - (p * p + q * q) / 120));
}

// exp ψ(n), as in cpu/internal/update.
__device__ __forceinline__ float exp_digamma(float n) {
  const float u = n * (n + 3), top = -3 - 2 * n, y = n + 3.5f, r = 1 / y;
  return (y + r * (1.f / 24 + r * r * (-37.f / 5760 + r * r * (10313.f / 2903040)))) * expf(top / u + top / (u + 2));
}
