// What the neural layers share. kernels/neural_layers.go says what each layer computes.
//
// Tensors are row-major and unpadded. A batch is `n` rows of the corpus, listed
// in `rows`. Matrices of words × batch have `step` floats from one word to the next.
#pragma once

#include "common.cuh"

constexpr int kThreads = 128, kWarps = kThreads / kWarp;
constexpr float kNormEpsilon = 1e-5f, kMaxExponent = 40;

__device__ __forceinline__ int64_t grid_warp() { return grid_thread() / kWarp; }
__device__ __forceinline__ float bounded_exp(float x) { return __expf(fminf(fmaxf(x, -kMaxExponent), kMaxExponent)); }

struct Softplus {
  float value, slope;
  __device__ __forceinline__ explicit Softplus(float t) {
    const float e = bounded_exp(-fabsf(t));
    value = (t < 0 ? 0 : t) + log1pf(e);
    slope = (t > 0 ? 1 : e) / (1 + e);
  }
};

// Moves the running moments of column c towards a training batch's. Returns the
// mean and one over the deviation that the batch is to use. One thread calls it for a column.
__device__ __forceinline__ float2 track(float* running, int64_t cols, int64_t c, float mean, float variance, bool training, float momentum) {
  if (training) {
    running[c] += momentum * (mean - running[c]);
    running[cols + c] += momentum * (variance - running[cols + c]);
  } else {
    mean = running[c], variance = running[cols + c];
  }
  return {mean, rsqrtf(variance + kNormEpsilon)};
}

// For sums down the batch, a block takes kStrip columns, and its threads deal the rows into kStripRows parts.
constexpr int kStrip = 8, kStripRows = kThreads / kStrip;
__device__ __forceinline__ int strip_column() { return blockIdx.x * kStrip + threadIdx.x % kStrip; }
__device__ __forceinline__ int strip_row() { return threadIdx.x / kStrip; }

// The sum over the threads of the caller's column, in each of them.
__device__ __forceinline__ float strip_sum(float value) {
  __shared__ float parts[kStripRows][kStrip];
  __syncthreads();  // An earlier call may still be reading.
  parts[strip_row()][threadIdx.x % kStrip] = value;
  __syncthreads();
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kStripRows; i++) sum += parts[i][threadIdx.x % kStrip];
  return sum;
}

// A block sums weight(i)·table[index[i]] over one row's entries, for the 32
// columns that blockIdx.y names. The first warp passes each sum to store.
template <typename Weight, typename Store>
__device__ __forceinline__ void gather_row(int64_t begin, int64_t end, const unsigned* __restrict__ index, const float* __restrict__ table, int cols,
                                           Weight weight, Store store) {
  __shared__ float parts[kWarps][kWarp];
  __shared__ float2 entries[kThreads];
  const int c = blockIdx.y * kWarp + lane_id();
  float sum = 0;
  for (; begin < end; begin += kThreads) {
    const int count = end - begin < kThreads ? end - begin : kThreads;
    if (int(threadIdx.x) < count) entries[threadIdx.x] = {__uint_as_float(index[begin + threadIdx.x]), weight(begin + threadIdx.x)};
    __syncthreads();
#pragma unroll 8
    for (int i = warp_id(); i < count && c < cols; i += kWarps) sum += entries[i].y * table[int64_t(__float_as_uint(entries[i].x)) * cols + c];
    __syncthreads();
  }
  parts[warp_id()][lane_id()] = sum;
  __syncthreads();
  if (warp_id() > 0 || c >= cols) return;
  for (int i = 1; i < kWarps; i++) sum += parts[i][lane_id()];
  store(c, sum);
}

// A warp sums weight(b)·table[b] over the rows of the batch that have its word,
// in their order, and passes each column's sum to store. It lists the rows first,
// so that their loads overlap.
template <typename Weight, typename Store>
__device__ __forceinline__ void gather_word(const float* __restrict__ counts, int n, const float* __restrict__ table, int table_step, int cols,
                                            Weight weight, Store store) {
  constexpr int kListed = 256, kEach = 4;
  __shared__ float2 lists[kWarps][kListed];
  float2* list = lists[warp_id()];
  for (int first = 0; first < cols; first += kEach * kWarp) {
    float sums[kEach] = {};
    for (int lo = 0; lo < n; lo += kListed) {
      int listed = 0;
      for (int at = lo; at < min(n, lo + kListed); at += kWarp) {
        const int b = at + lane_id();
        const bool has = b < n && counts[b] != 0;
        const unsigned having = __ballot_sync(kFullMask, has);
        if (has) list[listed + __popc(having & ((1u << lane_id()) - 1))] = {__int_as_float(b * table_step), weight(b)};
        listed += __popc(having);
      }
      __syncwarp();
#pragma unroll 4
      for (int i = 0; i < listed && first + lane_id() < cols; i++) {
        const float2 entry = list[i];
#pragma unroll
        for (int j = 0; j < kEach; j++) {
          const int c = first + j * kWarp + lane_id();
          if (c < cols) sums[j] += entry.y * table[__float_as_int(entry.x) + c];
        }
      }
      __syncwarp();
    }
#pragma unroll
    for (int j = 0; j < kEach; j++) {
      if (const int c = first + j * kWarp + lane_id(); c < cols) store(c, sums[j]);
    }
  }
}
