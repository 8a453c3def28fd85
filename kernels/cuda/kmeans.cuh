// What the k-means modules share. kernels/kmeans.go says what they compute.
#pragma once

#include "common.cuh"

// Every search kernel starts with these parameters. It finds the centres of
// `count` rows: those listed in `rows`, or the first where that is null. Results
// go to the row's place in the list. `distances` may be null. Where `sums` is
// not, `labels` holds the clusters that the rows are now summed in, or -1.
#define SEARCH_PARAMETERS                                                                                        \
  const float *__restrict__ x, int cols, const float *__restrict__ weights, const double *__restrict__ scales,   \
      const int *__restrict__ rows, int count, int clusters, int *__restrict__ labels, float *__restrict__ distances, \
      unsigned long long *sums, int copies

constexpr float kHuge = 3e38f;
constexpr float kSparseZero = 1e-5f;

// This many lanes share an exact distance, so each reads whole 32-byte sectors.
constexpr int kTeam = 8;

// One copy of the fixed-point sums. Blocks spread over the copies so that their
// atomics seldom meet; integer addition makes the order irrelevant.
struct Sums {
  unsigned long long* table;
  const double* scales;
  int cols;

  __device__ Sums(unsigned long long* sums, int copies, int clusters, const double* scales, int cols)
      : table(sums + int64_t(blockIdx.x % copies) * clusters * (cols + 1)), scales(scales), cols(cols) {}

  // Moves a row's value in one column between clusters. Column `cols` takes the value 1.
  __device__ void move(int from, int to, int column, float weight, float value) const {
    const unsigned long long fixed = __double2ll_rz(double(weight) * value * scales[column]);
    atomicAdd(table + int64_t(to) * (cols + 1) + column, fixed);
    if (from >= 0) atomicAdd(table + int64_t(from) * (cols + 1) + column, 0 - fixed);
  }
};

// A centre and how far it is, by any measure that keeps the order.
struct Choice {
  float value;
  int centre;

  __device__ void offer(Choice other) {
    if (other.value < value || (other.value == value && other.centre < centre)) *this = other;
  }

  // Leaves the warp's best in every lane, where runs of `Alike` lanes already agree.
  template <int Alike>
  __device__ void agree() {
#pragma unroll
    for (int step = Alike; step < kWarp; step *= 2)
      offer({__shfl_xor_sync(kFullMask, value, step), __shfl_xor_sync(kFullMask, centre, step)});
  }
};

// Takes |x|², |c|² and |c|² − 2x·c.
__device__ __forceinline__ float sparse_distance(float row, float centre, float score) {
  return row + score > kSparseZero * (row + centre) ? row + score : 0.0f;
}
