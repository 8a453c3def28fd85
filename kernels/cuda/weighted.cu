// Steps of conjugate gradients on each row's weighted ridge regression: see
// kernels.Refinement. A factor's rows are `stride` floats apart, a multiple of
// four, and padded with zeros. Column `bias` is the last.
#include "common.cuh"
#include "quads.cuh"

constexpr int kThreads = 256, kQuads = 5;
constexpr float kEnough = 1e-10f, kLeast = 1e-24f;

// One row's entries, and the block's shared space.
struct Row {
  const unsigned* index;
  const float *values, *weights;
  const float4* other;
  int length, stride, bias, width;
  float ridge;
  float* partials;  // stride + 4 floats for each team
};

// Sets out[0..bias] to half the gradient at theta, and out[stride] to Σ w·e².
// Without Affine it leaves out the terms that theta does not change. A team of
// `width` lanes takes an entry: the gathered row stays in its registers for both
// the dot product and the sum. It starts and ends with the block in step.
template <bool Affine>
__device__ __forceinline__ void apply(const Row& r, const float* theta, float* out) {
  const int quads = r.stride / 4, teams = blockDim.x / r.width, team = threadIdx.x / r.width, member = threadIdx.x % r.width;
  const auto probe = [&](int c) { return c < r.bias ? theta[c] : Affine && c == r.bias ? 1.0f : 0.0f; };
  float4 own[kQuads], sum[kQuads] = {};
#pragma unroll
  for (int q = 0; q < kQuads; q++) {
    const int c = 4 * (member + q * r.width);
    own[q] = {probe(c), probe(c + 1), probe(c + 2), probe(c + 3)};
  }
  const float shift = theta[r.bias];
  float total = 0, squares = 0;
  for (int64_t first = 0; first < r.length; first += teams) {
    const bool live = first + team < r.length;
    const int64_t entry = live ? first + team : first;
    const float4* from = r.other + int64_t(r.index[entry]) * quads;
    float4 v[kQuads];
    float e = 0;
#pragma unroll
    for (int q = 0; q < kQuads; q++) {
      v[q] = member + q * r.width < quads ? from[member + q * r.width] : float4{};
      e = fmaf(own[q].x, v[q].x, fmaf(own[q].y, v[q].y, fmaf(own[q].z, v[q].z, fmaf(own[q].w, v[q].w, e))));
    }
    for (int step = r.width / 2; step > 0; step /= 2) e += __shfl_xor_sync(kFullMask, e, step);
    e += Affine ? shift - r.values[entry] : shift;
    const float weighted = live ? r.weights[entry] * e : 0;
    total += weighted, squares = fmaf(weighted, e, squares);
#pragma unroll
    for (int q = 0; q < kQuads; q++) add_scaled(sum[q], weighted, v[q]);
  }
  float4* mine = reinterpret_cast<float4*>(r.partials) + team * (quads + 1);
#pragma unroll
  for (int q = 0; q < kQuads; q++) {
    if (member + q * r.width < quads) mine[member + q * r.width] = sum[q];
  }
  if (member == 0) mine[quads] = {squares, total, 0, 0};
  __syncthreads();
  for (int c = threadIdx.x; c <= r.bias + 1; c += blockDim.x) {
    const int from = c < r.bias ? c : c == r.bias ? r.stride + 1 : r.stride;
    float all = c < r.bias ? r.ridge * theta[c] : 0;
    for (int t = 0; t < teams; t++) all += r.partials[t * (r.stride + 4) + from];
    out[c <= r.bias ? c : r.stride] = all;
  }
  __syncthreads();
}

// a·b over n values. Every warp finds the same bits.
__device__ __forceinline__ float warp_dot(const float* a, const float* b, int n) {
  float sum = 0;
  for (int c = lane_id(); c < n; c += kWarp) sum = fmaf(a[c], b[c], sum);
  return group_sum(sum);
}

// A block of whole warps takes row rows[blockIdx.x] through all its steps. width is a power of
// two, with width·kQuads·4 ≥ stride. Shared memory holds 4 + teams vectors of stride + 4 floats.
extern "C" __global__ void __launch_bounds__(kThreads, 2)
    refine_rows(const int* __restrict__ rows, const int64_t* __restrict__ offsets, const unsigned* __restrict__ index,
                const float* __restrict__ values, const float* __restrict__ weights, const float4* __restrict__ other, int cols, int stride,
                int width, int steps, float ridge, float* __restrict__ own, float* __restrict__ errors) {
  const int64_t row = rows[blockIdx.x], begin = offsets[row];
  float *theta = dynamic_shared<float>(), *gradient = theta + stride + 4, *direction = gradient + stride + 4, *bent = direction + stride + 4;
  const Row r = {index + begin, values + begin, weights + begin, other, int(offsets[row + 1] - begin), stride, cols - 1, width, ridge, bent + stride + 4};
  own += row * stride;
  for (int c = threadIdx.x; c < cols; c += blockDim.x) theta[c] = own[c];
  __syncthreads();
  apply<true>(r, theta, gradient);
  float size = warp_dot(gradient, gradient, cols), kept = 0;
  double objective = double(gradient[stride]) + ridge * warp_dot(theta, theta, r.bias);
  const float enough = kEnough * size + kLeast;
  for (int step = 0; step < steps && size > enough; step++) {
    for (int c = threadIdx.x; c < cols; c += blockDim.x) direction[c] = step ? fmaf(kept, direction[c], gradient[c]) : gradient[c];
    __syncthreads();
    apply<false>(r, direction, bent);
    const float curvature = warp_dot(direction, bent, cols), before = size;
    if (!(curvature > 0)) break;
    const float length = size / curvature;
    objective -= double(length) * size;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) theta[c] -= length * direction[c], gradient[c] -= length * bent[c];
    __syncthreads();
    size = warp_dot(gradient, gradient, cols), kept = size / before;
  }
  objective -= ridge * warp_dot(theta, theta, r.bias);
  for (int c = threadIdx.x; c < cols; c += blockDim.x) own[c] = theta[c];
  if (threadIdx.x == 0) errors[4 * row] = objective < 0 ? 0 : objective, errors[4 * row + 1] = gradient[r.bias];
}
