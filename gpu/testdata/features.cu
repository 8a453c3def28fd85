// Correct kernels that use each feature of CUDA that the emulator provides.
// Their tests pass on the emulator and on a GPU alike, if the two agree.
//
// gpufit:arch compute_80
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include "common.cuh"

// One warp; out has a row of 32 for each operation.
extern "C" __global__ void shuffles(const uint32_t* in, uint32_t* out, int operand, int width) {
  const uint32_t value = in[lane_id()];
  out += lane_id();
  out[0] = __shfl_sync(kFullMask, value, operand, width);
  out[32] = __shfl_up_sync(kFullMask, value, operand, width);
  out[64] = __shfl_down_sync(kFullMask, value, operand, width);
  out[96] = __shfl_xor_sync(kFullMask, value, operand, width);
}

// One warp, of which only the lanes in mask take part.
extern "C" __global__ void votes(const int32_t* in, int32_t* out, uint32_t mask) {
  if (!(mask >> lane_id() & 1)) return;
  const int32_t value = in[lane_id()];
  out += lane_id();
  out[0] = __ballot_sync(mask, value > 0);
  out[32] = __match_any_sync(mask, value);
  out[64] = __reduce_add_sync(mask, value);
  out[96] = __reduce_min_sync(mask, value);
  out[128] = __reduce_max_sync(mask, uint32_t(value));
  out[160] = 2 * __any_sync(mask, value > 0) + __all_sync(mask, value > -3);
}

// Each group of eight lanes scans its values once more than the group before, so the groups drift apart.
extern "C" __global__ void scans(int64_t* values) {
  int64_t value = values[grid_thread()];
  for (int i = 0; i <= lane_id() / 8; i++) value = group_scan<8>(value, group_mask<8>());
  values[grid_thread()] = value - group_max(value);
}

extern "C" __global__ void __launch_bounds__(256) block_sums(const float4* in, int64_t n, double* sums) {
  double sum = 0;
  for (int64_t i = grid_thread(); i < n; i += grid_threads()) {
    const float4 v = __ldg(in + i);
    sum += v.x + v.y + v.z + v.w;
  }
  const double squares = block_sum(sum * sum);
  sum = block_sum(sum);
  if (threadIdx.x == 0) sums[2 * blockIdx.x] = sum, sums[2 * blockIdx.x + 1] = squares;
}

// Counts values in shared memory, then adds the counts to `totals`.
extern "C" __global__ void histogram(const uint16_t* in, int n, int bins, unsigned long long* totals, float* count) {
  extern __shared__ uint32_t counts[];
  for (int i = threadIdx.x; i < bins; i += blockDim.x) counts[i] = 0;
  __syncthreads();
  for (int64_t i = grid_thread(); i < n; i += grid_threads()) atomicAdd(&counts[in[i]], 1), atomicAdd(count, 1.0f);
  __syncthreads();
  for (int i = threadIdx.x; i < bins; i += blockDim.x) atomicAdd(&totals[i], counts[i]);
}

// Reverses 128 values, the last two replaced by zeros, through an asynchronous copy.
extern "C" __global__ void staged_reverse(const float* in, float* out) {
  float* tile = dynamic_shared<float>();
  __pipeline_memcpy_async(tile + 4 * lane_id(), in + 4 * lane_id(), 16, lane_id() == 31 ? 8 : 0);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncwarp();
  for (int i = lane_id(); i < 128; i += kWarp) out[i] = tile[127 - i];
}

// One thread for each value; out has a row of eight for each.
extern "C" __global__ void conversions(const float* in, uint32_t* out) {
  const float x = in[threadIdx.x];
  const uint32_t bits = __float_as_uint(x);
  out += 8 * threadIdx.x;
  out[0] = __half_as_ushort(__float2half_rn(x));
  out[1] = __half_as_ushort(__float2half_ru(x));
  out[2] = __float_as_uint(__half2float(__float2half_rz(x)));
  out[3] = __float2int_rn(x);
  out[4] = __float2uint_rz(x);
  out[5] = __float_as_uint(__uint2float_rz(bits));
  out[6] = __brev(bits) ^ __byte_perm(bits, 0, 0x0123) ^ __funnelshift_l(bits, bits, 7);
  out[7] = __umulhi(bits, bits) + __popc(bits) + 100 * __clz(bits) + 10000 * __ffs(bits);
}

// c = a·bᵀ + 1 for 16×16 matrices.
template <typename Input, typename Stored, int K>
__device__ void product(const float* a, const float* b, float* c) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) Stored tiles[2][256];
  for (int i = lane_id(); i < 256; i += kWarp) tiles[0][i] = Stored(a[i]), tiles[1][i] = Stored(b[i]);
  __syncwarp();
  fragment<matrix_a, 16, 16, K, Input, row_major> left;
  fragment<matrix_b, 16, 16, K, Input, col_major> right;
  fragment<accumulator, 16, 16, K, float> sum;
  fill_fragment(sum, 1.0f);
  for (int k = 0; k < 16; k += K) {
    load_matrix_sync(left, tiles[0] + k, 16);
    load_matrix_sync(right, tiles[1] + k, 16);
    if constexpr (K == 8)
      for (int i = 0; i < left.num_elements; i++) left.x[i] = __float_to_tf32(left.x[i]), right.x[i] = __float_to_tf32(right.x[i]);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c, sum, 16, mem_row_major);
}

extern "C" __global__ void product_half(const float* a, const float* b, float* c) { product<half, half, 16>(a, b, c); }
extern "C" __global__ void product_tf32(const float* a, const float* b, float* c) { product<nvcuda::wmma::precision::tf32, float, 8>(a, b, c); }

extern "C" __global__ void arguments(double* out, bool a, int16_t b, int32_t c, uint32_t d, int64_t e, float f, double g, const int* h) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f, out[6] = g, out[7] = h == nullptr;
}

extern "C" __global__ void positions(int32_t* out) { out[(blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] = 100 * blockIdx.y + 10 * blockIdx.x + threadIdx.x; }

extern "C" __global__ void shuffle_loop(uint32_t* out, int steps) {
  uint32_t value = threadIdx.x;
  for (int i = 0; i < steps; i++) value += __shfl_xor_sync(kFullMask, value, i);
  out[grid_thread()] = value;
}
