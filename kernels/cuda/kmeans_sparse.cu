// k-means on sparse rows. The centres are held by column, so that each entry of
// a row meets 32 of them in one coalesced load.
#include "kmeans.cuh"

constexpr int kThreads = 256;
constexpr int kEach = 4;  // centres that a lane holds at once

__device__ __forceinline__ int padded(int clusters) { return (clusters + kWarp - 1) / kWarp * kWarp; }

// Writes the centres as columns × padded(clusters). A block takes 32 × 32.
extern "C" __global__ void __launch_bounds__(kThreads)
    transpose(const float* __restrict__ centres, int clusters, int cols, float* __restrict__ table) {
  __shared__ float tile[kWarp][kWarp + 1];
  const int64_t first_column = int64_t(blockIdx.x) * kWarp, first_centre = blockIdx.y * kWarp;
  for (int i = warp_id(); i < kWarp; i += kThreads / kWarp) {
    const int64_t k = first_centre + i, j = first_column + lane_id();
    tile[i][lane_id()] = k < clusters && j < cols ? centres[k * cols + j] : 0;
  }
  __syncthreads();
  for (int i = warp_id(); i < kWarp && first_column + i < cols; i += kThreads / kWarp)
    table[(first_column + i) * padded(clusters) + first_centre + lane_id()] = tile[lane_id()][i];
}

// Gives each centre's |c|². A block takes a centre.
extern "C" __global__ void __launch_bounds__(kThreads) square(const float* __restrict__ centres, int cols, float* __restrict__ squares) {
  const float* centre = centres + int64_t(blockIdx.x) * cols;
  double sum = 0;
  for (int64_t j = threadIdx.x; j < cols; j += kThreads) sum += double(centre[j]) * centre[j];
  sum = block_sum(sum);
  if (threadIdx.x == 0) squares[blockIdx.x] = sum;
}

// A warp takes a row, whose values are in x.
extern "C" __global__ void __launch_bounds__(kThreads)
    search_sparse(SEARCH_PARAMETERS, const int64_t* __restrict__ offsets, const unsigned* __restrict__ index, const float* __restrict__ table,
           const float* __restrict__ squares) {
  const int64_t place = grid_thread() / kWarp;
  if (place >= count) return;
  const int64_t row = rows ? rows[place] : place, begin = offsets[row], end = offsets[row + 1];
  const int previous = sums ? labels[place] : -1, width = padded(clusters);

  Choice best = {kHuge, 0};
  for (int first = lane_id(); first < width; first += kEach * kWarp) {
    float dots[kEach] = {};
#pragma unroll 4
    for (int64_t entry = begin; entry < end; entry++) {
      const float* column = table + int64_t(index[entry]) * width + first;
#pragma unroll
      for (int i = 0; i < kEach; i++)
        if (first + i * kWarp < width) dots[i] = fmaf(x[entry], column[i * kWarp], dots[i]);
    }
#pragma unroll
    for (int i = 0; i < kEach; i++) {
      const int k = first + i * kWarp;
      if (k < clusters) best.offer({squares[k] - 2 * dots[i], k});
    }
  }
  best.agree<1>();

  if (distances) {
    float square = 0;
    for (int64_t entry = begin + lane_id(); entry < end; entry += kWarp) square = fmaf(x[entry], x[entry], square);
    square = group_sum(square);
    if (lane_id() == 0) distances[place] = sparse_distance(square, squares[best.centre], best.value);
  }
  __syncwarp();  // Every lane has read the label.
  if (best.centre == previous) return;
  if (lane_id() == 0) labels[place] = best.centre;
  if (!sums) return;
  const Sums totals(sums, copies, clusters, scales, cols);
  const float weight = weights ? weights[row] : 1;
  for (int64_t entry = begin + lane_id(); entry <= end; entry += kWarp)
    totals.move(previous, best.centre, entry < end ? index[entry] : cols, weight, entry < end ? x[entry] : 1);
}
