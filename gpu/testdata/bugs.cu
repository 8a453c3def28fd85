// Planted bugs, which the emulator must catch. Each kernel takes a buffer of 64
// integers and the number 64, and most run as two blocks of 64 threads.
#include <cuda_pipeline.h>
#include <mma.h>

#include "common.cuh"

#define BUG(name) extern "C" __global__ void name(int32_t* data, int n)

BUG(write_past_end) { if (grid_thread() <= n) data[grid_thread()] = 1; }
BUG(read_before_start) { if (grid_thread() < n) data[grid_thread()] = threadIdx.x ? 0 : data[-1]; }
BUG(misaligned_vector) { if (grid_thread() == 0) *reinterpret_cast<int4*>(data + n / 64) = make_int4(n, n, n, n); }
BUG(index_overflows) { if (grid_thread() == 0) data[0] = n * (n << 20); }

__device__ __noinline__ void store(int32_t* array, int i) { array[i] = i; }

BUG(static_shared_overrun) {
  __shared__ int32_t tile[64], next[64];
  next[threadIdx.x] = 0;
  store(tile, threadIdx.x + 1);
  __syncthreads();
  if (grid_thread() == 0) data[0] = tile[n - 1] + next[n - 1];
}

BUG(dynamic_shared_overrun) { dynamic_shared<int32_t>()[threadIdx.x + 1] = n; }

BUG(missing_barrier) {
  __shared__ int32_t tile[64];
  tile[threadIdx.x] = n;
  __syncwarp();
  atomicAdd(data, tile[63 - threadIdx.x]);
}

BUG(missing_syncwarp) {
  __shared__ int32_t tile[64];
  tile[threadIdx.x] = __shfl_xor_sync(kFullMask, n, 1);
  atomicAdd(data, tile[threadIdx.x ^ 1]);
}

BUG(missing_atomic) { if (threadIdx.x == 0) data[0] += n; }

BUG(barrier_after_return) {
  if (threadIdx.x >= n - 1) return;
  __syncthreads();
}

BUG(barrier_in_branches) {
  if (threadIdx.x < n / 2) {
    __syncthreads();
  } else {
    __syncthreads();
  }
}

BUG(shuffle_in_branch) {
  if (lane_id() < n / 4) atomicAdd(data, __shfl_xor_sync(kFullMask, n, 1));
  __syncthreads();
}

BUG(masks_differ) { atomicAdd(data, __shfl_xor_sync(lane_id() == 0 ? 0xffff : kFullMask, n, 1)); }
BUG(mask_omits_caller) { atomicAdd(data, __ballot_sync(0xffff, n)); }

BUG(misaligned_tile) {
  using namespace nvcuda::wmma;
  fragment<accumulator, 16, 16, 16, float> tile;
  fill_fragment(tile, 0);
  store_matrix_sync(reinterpret_cast<float*>(data) + n / 16, tile, 16, mem_row_major);
}

extern "C" __global__ void __launch_bounds__(32) bounded(int32_t* data, int n) { data[0] = n; }

// These run to the end, and give themselves away by what they write.

BUG(unset_shared) {
  __shared__ int32_t tile[64];
  if (threadIdx.x == 0) store(tile, blockIdx.x);
  __syncthreads();
  if (threadIdx.x < 2) data[2 * blockIdx.x + threadIdx.x] = threadIdx.x ? tile[1 - blockIdx.x] : dynamic_shared<int32_t>()[0];
}

BUG(shuffle_from_absent_lane) {
  if (grid_thread() < 4) data[threadIdx.x] = __shfl_sync(0xf, n, 4);
}

BUG(copy_not_awaited) {
  if (grid_thread() >= 4) return;
  int32_t* slot = dynamic_shared<int32_t>() + threadIdx.x;
  *slot = 0;
  __pipeline_memcpy_async(slot, data + threadIdx.x, 4);
  __pipeline_commit();
  __pipeline_wait_prior(1);
  data[threadIdx.x] = *slot;
}

// Records the order in which threads start.
BUG(arrival_order) { data[1 + atomicAdd(data, 1)] = grid_thread(); }
