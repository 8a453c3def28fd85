// The frozen table of a sweep, as tokens_table.cu writes it and the samplers read it.
//
//   W[w,k] = (cells[w,k] + smoothing) · topic[k].scale
//
// A group of Width lanes works on a row. Topic k belongs to lane k % Width,
// where it has the slot k / Width.
//
// A word's head holds each lane's kHeadEntries heaviest topics, and its bound
// is at least every other weight. A head entry is the excess of a weight over
// the bound, as a float whose low bits are the slot. The value of that whole
// float counts as the excess, so the packing loses nothing: the floor, which is
// W less the excess, makes up the difference and stays in [0, bound].
#pragma once

#include "common.cuh"

constexpr int kHeadLoads = 3;  // of 16 bytes, by each lane
constexpr int kHeadEntries = 4 * kHeadLoads;
constexpr int kSlotBits = 9;
constexpr uint32_t kSlotMask = (1u << kSlotBits) - 1;

struct __align__(8) TopicInfo {
  float alpha, scale;
};

struct __align__(8) WordInfo {
  float bound;
  float prior_mass;  // Σ α[k]·excess[k]
};

// One column of an alias table: it yields itself with probability keep / 2³², and else `other`.
struct __align__(8) Alias {
  uint32_t keep, other;
};

// Every kernel must get the same bits from these two, so no step may be fused with another.
__device__ __forceinline__ float table_weight(float cell, float smoothing, float scale) {
  return __fmul_rn(__fadd_rn(cell, smoothing), scale);
}

// The least float that ends in `slot` and is at least weight − bound, or 0 if there is no excess.
__device__ __forceinline__ float head_entry(float weight, float bound, uint32_t slot) {
  if (!(weight > bound)) return 0;
  return __uint_as_float(((__float_as_uint(__fsub_rn(weight, bound)) + kSlotMask - slot) & ~kSlotMask) | slot);
}

__device__ __forceinline__ int entry_slot(float entry) { return __float_as_uint(entry) & kSlotMask; }

// The index, among float4s, of a lane's first part of a head. Its others follow Width apart.
template <int Width>
__device__ __forceinline__ int64_t head_index(uint32_t word, int lane) {
  return int64_t(word) * (kHeadLoads * Width) + lane;
}
