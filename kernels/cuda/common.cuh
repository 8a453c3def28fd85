// Helpers for every kernel. Blocks are one-dimensional unless a kernel says otherwise.
//
// A group is Width neighbouring lanes of a warp, Width a power of two. Every
// lane named in `mask` must make the same call.
#pragma once

#include <stdint.h>

constexpr int kWarp = 32;
constexpr unsigned kFullMask = 0xffffffffu;

__device__ __forceinline__ int lane_id() { return threadIdx.x % kWarp; }
__device__ __forceinline__ int warp_id() { return threadIdx.x / kWarp; }

// The start and the step of a loop that spreads items over the whole grid.
__device__ __forceinline__ int64_t grid_thread() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ __forceinline__ int64_t grid_threads() { return int64_t(gridDim.x) * blockDim.x; }

// random.Key.At: the key of item i, which is also the key's i-th random number.
__device__ __forceinline__ uint64_t key_at(uint64_t key, uint64_t i) {
  uint64_t x = key + (i + 1) * 0x9e3779b97f4a7c15ull;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ x >> 27) * 0x94d049bb133111ebull;
  return x ^ x >> 31;
}

// The block's dynamic shared memory.
template <typename T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __align__(128) unsigned char dynamic_shared_bytes[];
  return reinterpret_cast<T*>(dynamic_shared_bytes);
}

// The mask of the calling lane's group.
template <int Width>
__device__ __forceinline__ unsigned group_mask() {
  return (kFullMask >> (kWarp - Width)) << (lane_id() & ~(Width - 1));
}

// The group's sum, the same bits in every lane.
template <int Width = kWarp, typename T>
__device__ __forceinline__ T group_sum(T value, unsigned mask = kFullMask) {
#pragma unroll
  for (int step = Width / 2; step > 0; step /= 2) value += __shfl_xor_sync(mask, value, step, Width);
  return value;
}

// The group's largest value, in every lane.
template <int Width = kWarp, typename T>
__device__ __forceinline__ T group_max(T value, unsigned mask = kFullMask) {
#pragma unroll
  for (int step = Width / 2; step > 0; step /= 2) value = max(value, __shfl_xor_sync(mask, value, step, Width));
  return value;
}

// The sum over the group's lanes up to and including the caller.
template <int Width = kWarp, typename T>
__device__ __forceinline__ T group_scan(T value, unsigned mask = kFullMask) {
#pragma unroll
  for (int step = 1; step < Width; step *= 2) {
    const T below = __shfl_up_sync(mask, value, step, Width);
    if (lane_id() % Width >= step) value += below;
  }
  return value;
}

// The block's sum, in every thread, added in a fixed order. The block is whole warps.
template <typename T>
__device__ __forceinline__ T block_sum(T value) {
  __shared__ T partial[kWarp];
  value = group_sum(value);
  __syncthreads();  // An earlier call may still be reading `partial`.
  if (lane_id() == 0) partial[warp_id()] = value;
  __syncthreads();
  return group_sum(lane_id() < int(blockDim.x) / kWarp ? partial[lane_id()] : T(0));
}
