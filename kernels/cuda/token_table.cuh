// The frozen table of a sweep, as tokens_table.cu writes it and the samplers read it.
//
//   W[w,k] = (cells[w,k] + smoothing) · topic[k].scale
//
// The cells are counts under one β. Under a shaped prior, or once drawn, they are
// the weights themselves, with the smoothing 0 and the scales 1.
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

constexpr uint32_t kRepeat = 1 << 15;  // kernels.Repeat

constexpr int kHeadLoads = 3;  // of 16 bytes, by each lane
constexpr int kHeadEntries = 4 * kHeadLoads;

// Groups of 8 serve up to 2,048 topics, and groups of 32 up to 16,384.
template <int Width>
constexpr uint32_t kSlotMask = Width == 8 ? 0xff : 0x1ff;

// Heads are stored times kHeadScale, so that a count needs no conversion: the
// bits of an integer up to 2²⁴ are the float count·2⁻¹⁴⁹, and its product with
// a stored entry is count·excess·kHeadUnit. No kernel may flush subnormals.
constexpr float kHeadScale = 0x1p126f, kHeadUnit = 0x1p-23f;
// No bound is less, so an excess is a normal number, and scaling keeps its slot.
constexpr float kLeastBound = 0x1p-100f;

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
template <int Width>
__device__ __forceinline__ float head_entry(float weight, float bound, uint32_t slot) {
  if (!(weight > bound)) return 0;
  const uint32_t excess = __float_as_uint(__fsub_rn(weight, bound));
  return __uint_as_float(((excess + kSlotMask<Width> - slot) & ~kSlotMask<Width>) | slot);
}

// base + stride × the entry's slot, for a stride below 256. For a slot of one byte, that is one instruction.
template <int Width>
__device__ __forceinline__ uint32_t at_slot(float entry, uint32_t stride, uint32_t base) {
  if (kSlotMask<Width> == 0xff) return __dp4a(__float_as_uint(entry), stride, base);
  return (__float_as_uint(entry) & kSlotMask<Width>) * stride + base;
}

// A lane's first part of a word's head. Its others follow Width apart.
template <int Width, typename Float4>
__device__ __forceinline__ Float4* head_of(Float4* heads, uint32_t word, uint32_t lane) {
  return heads + lane + uint64_t(word) * (kHeadLoads * Width);
}
