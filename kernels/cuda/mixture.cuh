// What the mixture modules share.
//
// A pass takes the rows a window at a time. A window's scores, components ×
// pitch, are small enough to stay in L2 from the kernel that writes them, through
// `assign`, which turns them into shares and marks each component's members, to
// the kernel that sums the moments. Every sum has one owner and a fixed order.
#pragma once

#include "common.cuh"

constexpr int kThreads = 128;
constexpr int kWarps = kThreads / kWarp;
constexpr float kMaxSquaredDistance = 1e37f;

// fminf gives the cap for a NaN.
__device__ __forceinline__ float gaussian_score(float bias, float squared) { return bias - 0.5f * fminf(squared, kMaxSquaredDistance); }

// Returns first[row·cols]. Counted in bytes, the address takes one instruction.
__device__ __forceinline__ float load_row(const float* first, uint32_t row, int cols) {
  return __ldg(reinterpret_cast<const float*>(reinterpret_cast<const char*>(first) + uint64_t(row) * (uint32_t(cols) * 4u)));
}

constexpr int kBatch = kWarp * kWarp;  // rows: each lane reads one word of members
constexpr int kStep = 16;              // members whose loads are in flight at once

// The members of one component among a batch of rows.
struct Members {
  __align__(16) float share[kBatch];
  __align__(16) uint16_t row[kBatch];

  // Lists them from the component's words and shares, and returns their number,
  // which it pads to whole steps with shares of zero. It adds the shares to
  // `size`, of which each lane holds a part.
  __device__ __forceinline__ int list(const uint32_t* words, const float* shares, int first, int rows, float& size) {
    uint32_t word = first + lane_id() * kWarp < rows ? words[first / kWarp + lane_id()] : 0;
    const int end = group_scan(__popc(word));
    const int count = __shfl_sync(kFullMask, end, kWarp - 1);
    const int padded = (count + kStep - 1) / kStep * kStep;
    __syncwarp();  // The last batch's list may still be in use.
    for (int at = end - __popc(word); word != 0; word &= word - 1) row[at++] = lane_id() * kWarp + __ffs(word) - 1;
    __syncwarp();
#pragma unroll 4
    for (int at = lane_id(); at < padded; at += kWarp) {
      if (at >= count) row[at] = 0;
      const float value = at < count ? shares[first + row[at]] : 0.0f;
      share[at] = value;
      size += value;
    }
    __syncwarp();
    return padded;
  }
};

// One warp's share of the moments: a part of one component's, over every
// `slices`-th batch of the window. Each slice has its own float64 sums.
struct Task {
  int component, part, slice;

  __device__ __forceinline__ Task(int components, int parts) {
    const int task = blockIdx.x * kWarps + warp_id();
    part = task % parts, component = task / parts % components, slice = task / parts / components;
  }
};

constexpr int kSquare = 32;       // the side of the part of a scatter that one warp sums
constexpr int kStagedPitch = 40;  // spreads a wmma load over the banks

// Sums the full moments. A part is one square on or below the scatter's
// diagonal. Each step stages √share·(x − mean) for the square's rows and for its
// columns, and Product adds the one's transpose times the other.
template <typename Product>
__device__ __forceinline__ void sum_full_moments(const float* points, int rows, int cols, const float* means, int components,
                                                 const float* shares, const uint32_t* members, int pitch, int slices,
                                                 double* sizes, double* sums, double* scatter) {
  __shared__ Members lists[kWarps];
  __shared__ __align__(32) float tiles[kWarps][2 * kStep][kStagedPitch];
  const int bands = (cols + kSquare - 1) / kSquare, lane = lane_id();
  const Task task(components, bands * (bands + 1) / 2);
  if (task.slice >= slices) return;
  int top = 0, left = task.part * kSquare;
  while (left > top) top += kSquare, left -= top;
  const bool diagonal = left == top, inside = top + lane < cols;
  // Lanes past the last column repeat it, into parts of the square that are never stored.
  const int height = min(kSquare, cols - top), own = min(top + lane, cols - 1);
  const float* mean = means + int64_t(task.component) * cols;
  const float row_mean = mean[own], column_mean = diagonal ? 0.0f : mean[left + lane];

  Members& list = lists[warp_id()];
  float(*down)[kStagedPitch] = tiles[warp_id()], (*across)[kStagedPitch] = diagonal ? down : down + kStep;
  Product product;
  float size = 0, sum = 0;
  bool any = false;
  for (int first = task.slice * kBatch; first < rows; first += slices * kBatch) {
    const int count = list.list(members + task.component * (pitch / kWarp), shares + task.component * pitch, first, rows, size);
    for (int at = lane; at < count; at += kWarp) list.share[at] = sqrtf(list.share[at]);
    const float* batch = points + int64_t(first) * cols;
    for (int at = 0; at < count; at += kStep) {
      float x[kStep], step_sum = 0;
#pragma unroll
      for (int m = 0; m < kStep; m++) x[m] = load_row(batch + own, list.row[at + m], cols);
      __syncwarp();
#pragma unroll
      for (int m = 0; m < kStep; m++) {
        const float root = list.share[at + m], t = root * (x[m] - row_mean);
        down[m][lane] = t;
        step_sum += root * t;
      }
      if (!diagonal) {
#pragma unroll
        for (int m = 0; m < kStep; m++) x[m] = load_row(batch + left + lane, list.row[at + m], cols);
#pragma unroll
        for (int m = 0; m < kStep; m++) across[m][lane] = list.share[at + m] * (x[m] - column_mean);
      }
      __syncwarp();
      product.add(down, across, height, diagonal);
      sum += step_sum, any = true;
    }
  }
  if (!any) return;

  const int64_t owner = int64_t(task.slice) * components + task.component;
  size = group_sum(size);
  if (task.part == 0 && lane == 0) sizes[owner] += size;
  if (diagonal && inside) sums[owner * cols + top + lane] += sum;
  __syncwarp();
  product.store(down);
  __syncwarp();
  double* out = scatter + (owner * cols + top) * cols + left + lane;
#pragma unroll 8
  for (int i = 0; i < height; i++) {
    if (left + lane <= top + i) out[int64_t(i) * cols] += down[i][lane];
  }
}
