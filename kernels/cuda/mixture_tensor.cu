// Full covariances on tensor cores. mixture.cuh has the plan.
//
// Each float32 operand is split into two TF32 numbers, and three products
// stand for one, which keeps about 21 of its 24 bits. The mean is subtracted in
// float32 before the split, so those are bits of a distance, not of a position.
//
// Which element of a tile a lane holds is not documented, but it is the same for
// all fragments of one type. So the pack kernels load each operand once through
// wmma and save every lane's four elements side by side, and the scoring loop
// reads a fragment with one coalesced 16-byte load and no shared memory.
//
// gpufit:arch compute_80
#include <mma.h>

#include "mixture.cuh"

namespace wmma = nvcuda::wmma;

namespace {

constexpr int kSide = 16, kDepth = 8;  // a product is kSide × kDepth by kDepth × kSide
template <typename Layout>
using Left = wmma::fragment<wmma::matrix_a, kSide, kSide, kDepth, wmma::precision::tf32, Layout>;
using Right = wmma::fragment<wmma::matrix_b, kSide, kSide, kDepth, wmma::precision::tf32, wmma::row_major>;
using Sum = wmma::fragment<wmma::accumulator, kSide, kSide, kDepth, float>;

template <typename Fragment>
__device__ __forceinline__ float4 elements(const Fragment& f) {
  static_assert(Fragment::num_elements == 4);
  return make_float4(f.x[0], f.x[1], f.x[2], f.x[3]);
}

template <typename Fragment>
__device__ __forceinline__ void set_elements(Fragment& f, float4 v) {
  f.x[0] = v.x, f.x[1] = v.y, f.x[2] = v.z, f.x[3] = v.w;
}

template <typename Fragment>
struct Split {
  Fragment high, low;

  // Splits the float32 values in `high`.
  __device__ __forceinline__ void split() {
    constexpr unsigned kHalf = 0x1000, kKept = ~0x1fffu;
#pragma unroll
    for (int i = 0; i < Fragment::num_elements; i++) {
      const float whole = high.x[i];
      high.x[i] = __uint_as_float((__float_as_uint(whole) + kHalf) & kKept);
      low.x[i] = __uint_as_float(__float_as_uint(whole - high.x[i]) & kKept);
    }
  }

  __device__ __forceinline__ void load(const float* tile, int pitch) {
    wmma::load_matrix_sync(high, tile, pitch);
    split();
  }
};

template <typename A>
__device__ __forceinline__ void multiply_add(Sum& sum, const Split<A>& a, const Split<Right>& b) {
  wmma::mma_sync(sum, a.low, b.high, sum);
  wmma::mma_sync(sum, a.high, b.low, sum);
  wmma::mma_sync(sum, a.high, b.high, sum);
}

// The square is 2 × 2 tiles.
struct TensorProduct {
  Sum total[2][2];

  __device__ __forceinline__ TensorProduct() {
#pragma unroll
    for (int i = 0; i < 4; i++) wmma::fill_fragment(total[i / 2][i % 2], 0.0f);
  }

  __device__ __forceinline__ void add(const float (*down)[kStagedPitch], const float (*across)[kStagedPitch], int height, bool diagonal) {
    constexpr int kSteps = kStep / kDepth;
    Split<Right> b[2][kSteps];
#pragma unroll
    for (int i = 0; i < 2 * kSteps; i++) b[i / kSteps][i % kSteps].load(&across[i % kSteps * kDepth][i / kSteps * kSide], kStagedPitch);
#pragma unroll
    for (int i = 0; i < 2; i++) {
      if (i * kSide >= height) break;
      Split<Left<wmma::col_major>> a[kSteps];
#pragma unroll
      for (int s = 0; s < kSteps; s++) a[s].load(&down[s * kDepth][i * kSide], kStagedPitch);
#pragma unroll
      for (int j = 0; j < 2; j++) {
        if (diagonal && j > i) break;
        // Tensor cores round their sums towards zero, so long sums are kept outside them.
        Sum step;
        wmma::fill_fragment(step, 0.0f);
#pragma unroll
        for (int s = 0; s < kSteps; s++) multiply_add(step, a[s], b[j][s]);
#pragma unroll
        for (int e = 0; e < Sum::num_elements; e++) total[i][j].x[e] += step.x[e];
      }
    }
  }

  __device__ __forceinline__ void store(float (*square)[kStagedPitch]) const {
#pragma unroll
    for (int i = 0; i < 4; i++) wmma::store_matrix_sync(&square[i / 2 * kSide][i % 2 * kSide], total[i / 2][i % 2], kStagedPitch, wmma::mem_row_major);
  }
};

}  // namespace

// Writes packed[tile][step][lane] for `tiles` tiles of kSide rows, with zeros
// outside the matrix. If `repeat` is set, tile t is kSide copies of row t. A
// warp takes kWarp columns of a tile.
extern "C" __global__ void __launch_bounds__(kThreads)
    pack_tiles(const float* matrix, int rows, int cols, int tiles, bool repeat, float4* packed) {
  constexpr int kPitch = kWarp + 4;
  __shared__ __align__(32) float staged[kWarps][kSide][kPitch];
  const int chunks = (cols + kWarp - 1) / kWarp, steps = (cols + kDepth - 1) / kDepth, task = blockIdx.x * kWarps + warp_id();
  const int tile = task / chunks, column = task % chunks * kWarp, j = column + lane_id();
  if (tile >= tiles) return;
#pragma unroll
  for (int i = 0; i < kSide; i++) {
    const int row = repeat ? tile : tile * kSide + i;
    staged[warp_id()][i][lane_id()] = row < rows && j < cols ? __ldg(matrix + int64_t(row) * cols + j) : 0.0f;
  }
  __syncwarp();
  for (int at = 0; at < kWarp && column + at < cols; at += kDepth) {
    Left<wmma::row_major> f;
    wmma::load_matrix_sync(f, &staged[warp_id()][0][at], kPitch);
    packed[(int64_t(tile) * steps + (column + at) / kDepth) * kWarp + lane_id()] = elements(f);
  }
}

// Writes packed[factor][step][tile][high, low][lane] from transposed side × side factors.
extern "C" __global__ void __launch_bounds__(kThreads) pack_factors(const float* factors, int side, int64_t tasks, float4* packed) {
  const int64_t task = int64_t(blockIdx.x) * kWarps + warp_id();
  if (task >= tasks) return;
  const int tiles = side / kSide;
  Split<Right> f;
  f.load(factors + task / tiles * kDepth * side + task % tiles * kSide, side);
  packed[2 * task * kWarp + lane_id()] = elements(f.high);
  packed[(2 * task + 1) * kWarp + lane_id()] = elements(f.low);
}

// A warp scores 64 rows against the block's `group` components, two tiles of
// the factor's rows at a time. It skips the tiles above the diagonal.
extern "C" __global__ void __launch_bounds__(kThreads, 3)
    score_tensor(const float4* points, int rows, int cols, const float* bias, const float4* means, const float4* factors, int side,
               int64_t factor_step, int components, int group, float* scores, int pitch) {
  constexpr int kTiles = 4, kRows = kTiles * kSide, kPitch = kRows + 4;
  __shared__ __align__(32) float squares[kWarps][kSide][kPitch];
  const int first = (blockIdx.x * kWarps + warp_id()) * kRows, steps = (cols + kDepth - 1) / kDepth, lane = lane_id();
  if (first >= rows) return;
  const float4* x = points + int64_t(first / kSide) * steps * kWarp + lane;
  float(*square)[kPitch] = squares[warp_id()];
  for (int k = blockIdx.y * group; k < min(components, int(blockIdx.y + 1) * group); k++) {
    const float4* mean = means + int64_t(k) * steps * kWarp + lane;
    float squared[kRows / kWarp] = {};
    for (int top = 0; top < cols; top += 2 * kSide) {
      Sum z[kTiles][2];
#pragma unroll
      for (int i = 0; i < 2 * kTiles; i++) wmma::fill_fragment(z[i / 2][i % 2], 0.0f);
      // Packed, a factor takes twice its floats.
      const float4* factor = factors + k * factor_step / 2 + top / kSide * 2 * kWarp + lane;
      for (int step = 0; step < min(steps, (top + 2 * kSide) / kDepth); step++, factor += side / kSide * 2 * kWarp) {
        const float4 m = __ldg(mean + step * kWarp);
        Split<Right> b[2];
#pragma unroll
        for (int j = 0; j < 2; j++) set_elements(b[j].high, __ldg(factor + 2 * j * kWarp)), set_elements(b[j].low, __ldg(factor + (2 * j + 1) * kWarp));
        Split<Left<wmma::row_major>> a[kTiles];
#pragma unroll
        for (int t = 0; t < kTiles; t++) {
          const float4 v = __ldg(x + (t * steps + step) * kWarp);
          set_elements(a[t].high, make_float4(v.x - m.x, v.y - m.y, v.z - m.z, v.w - m.w));
          a[t].split();
        }
#pragma unroll
        for (int j = 0; j < 2; j++) {
          if (step * kDepth >= top + (j + 1) * kSide || top + j * kSide >= cols) continue;
#pragma unroll
          for (int t = 0; t < kTiles; t++) multiply_add(z[t][j], a[t], b[j]);
        }
      }
      __syncwarp();
#pragma unroll
      for (int t = 0; t < kTiles; t++) {
#pragma unroll
        for (int e = 0; e < Sum::num_elements; e++) z[t][0].x[e] = z[t][0].x[e] * z[t][0].x[e] + z[t][1].x[e] * z[t][1].x[e];
        wmma::store_matrix_sync(&square[0][t * kSide], z[t][0], kPitch, wmma::mem_col_major);
      }
      __syncwarp();
#pragma unroll
      for (int i = 0; i < kSide; i++) {
        const float2 v = *reinterpret_cast<const float2*>(&square[i][2 * lane]);
        squared[0] += v.x, squared[1] += v.y;
      }
    }
    *reinterpret_cast<float2*>(scores + k * pitch + first + 2 * lane) = make_float2(gaussian_score(bias[k], squared[0]), gaussian_score(bias[k], squared[1]));
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, 3)
    moments_tensor(const float* points, int rows, int cols, const float* means, int components, const float* shares,
                 const uint32_t* members, int pitch, int slices, double* sizes, double* sums, double* scatter) {
  sum_full_moments<TensorProduct>(points, rows, cols, means, components, shares, members, pitch, slices, sizes, sums, scatter);
}
