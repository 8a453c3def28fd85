// Draws from the keys of package internal/random.
#pragma once

#include "common.cuh"

// Key.Below: a number in [0, n), from the top 32 bits.
__device__ __forceinline__ uint32_t key_below(uint64_t key, uint32_t n) { return __umulhi(uint32_t(key >> 32), n); }

// A number in [0, 1), from the low 24 bits.
__device__ __forceinline__ float key_fraction(uint64_t key) { return float(uint32_t(key) & 0xffffff) * 0x1p-24f; }

// Marsaglia's multiply-with-carry generator. A key seeds it for a few dozen
// numbers, each of which costs a seventh of a key_at.
struct QuickRandom {
  uint64_t state;

  __device__ __forceinline__ uint32_t next() {
    state = uint64_t(uint32_t(state)) * 4294883355u + (state >> 32);
    return uint32_t(state) ^ uint32_t(state >> 32);
  }
};

// A draw from Exponential(1) that keeps its relative precision near 0.
__device__ __forceinline__ float key_exponential(uint64_t key) {
  return -log1pf(-fminf((float(key >> 24) + 0.5f) * 0x1p-40f, 1 - 0x1p-24f));
}

// log(1+y) − y + y²/2 − y³/3. For a small y those terms cancel, so it sums the rest of the series.
__device__ __forceinline__ float log1p_remainder(float y, float log1p_y) {
  if (fabsf(y) > 0.1f) return log1p_y - y * (1 - y * (0.5f - y * (1.0f / 3)));
  return y * y * y * y * (-0.25f + y * (0.2f + y * (-1.0f / 6 + y * (1.0f / 7 - y * 0.125f))));
}

// The logarithm of a draw from Gamma(shape, 1), as random.LogGamma. With
// v = (1+y)³, Marsaglia and Tsang's test log u < x²/2 + d·(1 − v + log v) is
// log u < 3d·log1p_remainder(y), which float32 can judge at any shape.
__device__ __forceinline__ float key_log_gamma(uint64_t key, float shape) {
  float boost = 0;
  if (shape < 1) {
    boost = -key_exponential(key_at(key, 0)) / shape;
    shape += 1;
  }
  const float d = shape - 1.0f / 3, c = rsqrtf(9 * d);
  for (uint32_t i = 1;; i += 2) {
    const uint64_t bits = key_at(key, i);
    const float y = c * sqrtf(2 * key_exponential(bits)) * cospif(2 * key_fraction(bits));
    if (y <= -1) continue;
    const float log1p_y = log1pf(y);
    if (-key_exponential(key_at(key, i + 1)) < 3 * d * log1p_remainder(y, log1p_y))
      return logf(d) + 3 * log1p_y + boost;
  }
}
