// Products of a sparse or dense matrix with a factor. A factor's rows are
// `stride` floats apart, a multiple of four, and padded with zeros.
#include "common.cuh"
#include "quads.cuh"

constexpr int kThreads = 256;

// A warp takes a segment: the entries from starts[s] to starts[s+1], which lie
// in one row. It splits into teams of stride/4 lanes, or all 32 for a wide
// factor, and each team gathers one row of b at a time in 16-byte loads. The sum
// goes to row targets[s] of out or, if that is negative, to row ~targets[s] of parts.
extern "C" __global__ void __launch_bounds__(kThreads)
    sparse(const int64_t* __restrict__ starts, const int* __restrict__ targets, int64_t segments, const unsigned* __restrict__ index,
           const float* __restrict__ values, const float4* __restrict__ b, int stride, float4* __restrict__ out, float4* __restrict__ parts) {
  const int64_t segment = grid_thread() / kWarp;
  if (segment >= segments) return;
  const int quads = stride / 4, width = min(quads, kWarp), teams = kWarp / width, team = lane_id() / width;
  const int quad = blockIdx.y * kWarp + lane_id() % width;
  const int64_t begin = starts[segment];
  const int length = starts[segment + 1] - begin;
  index += begin, values += begin;

  float4 sum = {};
  if (team < teams && quad < quads) {
#pragma unroll 4
    for (int entry = team; entry < length; entry += teams) add_scaled(sum, values[entry], b[int64_t(index[entry]) * quads + quad]);
  }
  for (int step = 1; step < teams; step *= 2) {
    const int by = step * width;
    const float4 above = {__shfl_down_sync(kFullMask, sum.x, by), __shfl_down_sync(kFullMask, sum.y, by),
                          __shfl_down_sync(kFullMask, sum.z, by), __shfl_down_sync(kFullMask, sum.w, by)};
    if (team + step < teams) add_scaled(sum, 1, above);
  }
  if (team > 0 || quad >= quads) return;
  const int64_t target = targets[segment];
  (target < 0 ? parts + ~target * quads : out + target * quads)[quad] = sum;
}

// Row rows[i] of out becomes the sum of the parts from firsts[i] to firsts[i+1].
extern "C" __global__ void __launch_bounds__(kThreads) join(const int* __restrict__ rows, const int* __restrict__ firsts, int count, int stride,
                                                            const float* __restrict__ parts, float* __restrict__ out) {
  const int64_t i = grid_thread() / stride, column = grid_thread() % stride;
  if (i >= count) return;
  double sum = 0;
#pragma unroll 8
  for (int64_t part = firsts[i]; part < firsts[i + 1]; part++) sum += parts[part * stride + column];
  out[int64_t(rows[i]) * stride + column] = sum;
}

constexpr int kTileRows = 128, kTileDepth = 16;

// c (+)= a·b, where c is rows × stride and a is rows × depth, or depth × rows if
// Transposed, with a_step floats from one of its rows to the next. A block takes
// a tile of kTileRows × Cols, and blockIdx.y a span of the depth, whose product
// goes to its own copy of c. The next tiles are fetched into registers while
// these are multiplied.
template <bool Transposed, int Cols>
__device__ __forceinline__ void dense(const float* __restrict__ a, int64_t a_step, int64_t rows, int64_t depth, int64_t span,
                                      const float4* __restrict__ b, int stride, float4* __restrict__ c, bool add) {
  constexpr int kQuads = Cols / 4, kEach = kTileRows * kQuads / kThreads, kLoads = kTileRows * kTileDepth / kThreads;
  __shared__ __align__(16) float left[kTileDepth][kTileRows + 4];
  __shared__ float4 right[kTileDepth][kQuads];
  const int quads = stride / 4, across = (quads + kQuads - 1) / kQuads, me = threadIdx.x;
  const int64_t first_row = int64_t(blockIdx.x / across) * kTileRows, begin = blockIdx.y * span, end = min(begin + span, depth);
  const int quad = blockIdx.x % across * kQuads + me % kQuads, line = me / kQuads;
  // This thread's loads from a: neighbouring threads read neighbouring floats.
  constexpr int kRowStep = Transposed ? 0 : kThreads / kTileDepth, kDepthStep = Transposed ? kThreads / kTileRows : 0;
  const int my_row = Transposed ? me % kTileRows : me / kTileDepth, my_depth = Transposed ? me / kTileRows : me % kTileDepth;

  float next_left[kLoads];
  float4 next_right, sums[kEach] = {};
  const auto fetch = [&](int64_t at) {
#pragma unroll
    for (int n = 0; n < kLoads; n++) {
      const int64_t i = first_row + my_row + n * kRowStep, p = at + my_depth + n * kDepthStep;
      next_left[n] = i < rows && p < end ? a[Transposed ? p * a_step + i : i * a_step + p] : 0;
    }
    next_right = line < kTileDepth && at + line < end && quad < quads ? b[(at + line) * quads + quad] : float4{};
  };
  fetch(begin);
  for (int64_t at = begin; at < end; at += kTileDepth) {
#pragma unroll
    for (int n = 0; n < kLoads; n++) left[my_depth + n * kDepthStep][my_row + n * kRowStep] = next_left[n];
    if (line < kTileDepth) right[line][me % kQuads] = next_right;
    __syncthreads();
    fetch(at + kTileDepth);
#pragma unroll
    for (int p = 0; p < kTileDepth; p++) {
      const float4 y = right[p][me % kQuads];
#pragma unroll
      for (int i = 0; i < kEach; i += 4) {
        const float4 x = *reinterpret_cast<const float4*>(&left[p][line * kEach + i]);
        add_scaled(sums[i], x.x, y), add_scaled(sums[i + 1], x.y, y), add_scaled(sums[i + 2], x.z, y), add_scaled(sums[i + 3], x.w, y);
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kEach; i++) {
    const int64_t row = first_row + line * kEach + i;
    if (row >= rows || quad >= quads) continue;
    float4* to = c + (blockIdx.y * rows + row) * quads + quad;
    if (add) add_scaled(sums[i], 1, *to);
    *to = sums[i];
  }
}

#define DENSE(name, transposed, cols)                                                                                                   \
  extern "C" __global__ void __launch_bounds__(kThreads, 2)                                                                             \
      name(const float* a, int64_t a_step, int64_t rows, int64_t depth, int64_t span, const float4* b, int stride, float4* c, bool add) { \
    dense<transposed, cols>(a, a_step, rows, depth, span, b, stride, c, add);                                                           \
  }
DENSE(dense32, false, 32)
DENSE(dense64, false, 64)
DENSE(transposed32, true, 32)
DENSE(transposed64, true, 64)

// Adds up the copies of n values into whichever of single and twice is given. Eight lanes take a value.
extern "C" __global__ void __launch_bounds__(kThreads)
    fold(const float* __restrict__ copies, int64_t n, int count, float* __restrict__ single, double* __restrict__ twice) {
  const int64_t i = grid_thread() / 8;
  double sum = 0;
#pragma unroll 4
  for (int copy = lane_id() % 8; copy < count && i < n; copy += 8) sum += copies[copy * n + i];
  sum = group_sum<8>(sum);
  if (i >= n || lane_id() % 8) return;
  if (single) single[i] = sum;
  if (twice) twice[i] = sum;
}
