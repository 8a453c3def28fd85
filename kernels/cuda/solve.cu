// A Bayesian regression for each row of a sparse matrix: kernels.Solve. With n
// unknowns, each entry gives z = √w · (v, 1, x − c), and the row's equations and
// its error both follow from the (n+1) × (n+1) moments Σ z·zᵀ. A block takes a
// segment of a row, and has a thread for each 4 × 4 tile of the moments' triangle.
#include "common.cuh"

constexpr int kMaxThreads = 352;
constexpr int kChunk = 32;  // entries gathered at a time
constexpr float kLeastPivot = 1e-6f;

#define SOLVE_PARAMETERS                                                                                                          \
  int n, int stride, const float *__restrict__ prior, float noise, const float *__restrict__ scales, bool draw, uint64_t key, \
      float *__restrict__ out, float *__restrict__ variances, float *__restrict__ errors, float *__restrict__ parts
#define SOLVE_ARGUMENTS n, stride, prior, noise, scales, draw, key, out, variances, errors

// The stride of the factors of scales and of errors.
constexpr int kNarrow = 4;

// The block's dynamic shared memory.
struct Space {
  int width, pitch;  // n+1 rounded up to fours, and one more so that a column spans the banks
  float* chunk;      // kChunk × width, and later two vectors
  float* square;     // width × pitch: the moments on and above the diagonal, and L below it
  __device__ explicit Space(int n)
      : width((n + 4) / 4 * 4), pitch(width + 1), chunk(dynamic_shared<float>()), square(chunk + kChunk * width) {}
  __device__ float& at(int i, int j) const { return square[i * pitch + j]; }
};

// Solves the row whose moments are in the square. Thread i has row i of L, and thread n the right-hand side.
__device__ __forceinline__ void finish(const Space& s, int64_t row, int n, int stride, const float* __restrict__ prior, float noise,
                                       const float* __restrict__ scales, bool draw, uint64_t key, float* __restrict__ out,
                                       float* __restrict__ variances, float* __restrict__ errors) {
  const int i = threadIdx.x;
  const float scale = scales ? noise * scales[row * kNarrow] : noise;
  float *inverses = s.chunk, *t = s.chunk + s.width;
  float diagonal = 1;
  for (int j = 0; j < n; j++) {
    float v = 0;
    if (i >= j && i <= n) {
      const float entry = v = fmaf(scale, s.at(j, i), prior[i < n ? j * n + i : n * n + j]);
      for (int p = 0; p < j; p++) v = fmaf(-s.at(i, p), s.at(j, p), v);
      if (i == j) diagonal = entry, inverses[j] = rsqrtf(fmaxf(v, kLeastPivot * entry));
    }
    __syncthreads();
    if (i > j && i <= n) s.at(i, j) = v * inverses[j];
    __syncthreads();
  }

  float y = i < n ? s.at(n, i) : -1;
  if (draw && i < n) {
    // The lower tail, where a float has digits to spare, and then the side.
    const uint64_t bits = key_at(key_at(key, row), i), above = bits >> 63;
    const float tail = normcdfinvf((float((above ? ~bits : bits) >> 12) + 0.5f) * 0x1p-52f);
    y += above ? -tail : tail;
  }
  for (int j = n - 1; j >= 0; j--) {
    if (i == j) t[j] = y *= inverses[j];
    __syncthreads();
    if (i < j) y = fmaf(-s.at(j, i), t[j], y);
  }

  float error = 0, logs = 0;
  if (i <= n) {
    for (int j = 0; j < i; j++) error = fmaf(s.at(j, i), t[j], error);
    error = y * (2 * error + y * s.at(i, i));
  }
  if (i < n) out[row * stride + i] = y;
  if (i < n && variances) {
    variances[row * stride + i] = 1 / diagonal;
    error += s.at(i, i) / diagonal, logs = -logf(diagonal);
  }
  error = block_sum(error), logs = block_sum(logs);
  if (i == 0) errors[row * kNarrow] = fmaxf(error, 0), errors[row * kNarrow + 1] = logs;
}

// Solves the rows that are one segment, and leaves the other segments' squares in parts.
extern "C" __global__ void __launch_bounds__(kMaxThreads, 3)
    segments(SOLVE_PARAMETERS, const int64_t* __restrict__ starts, const int* __restrict__ targets, const unsigned* __restrict__ index,
             const float* __restrict__ values, const float4* __restrict__ other, const float* __restrict__ other_scales,
             const float* __restrict__ other_variances) {
  __shared__ unsigned columns[kChunk];
  __shared__ float weights[kChunk], rests[kChunk];
  const Space s(n);
  const int me = threadIdx.x, threads = blockDim.x, quads = s.width / 4, tiles = quads * (quads + 1) / 2;
  // Where there are few tiles, teams of threads share out a chunk's entries.
  const int teams = threads / tiles, team = me / tiles;
  int top = me % tiles, left = 0;
  while (top > left) top -= ++left;
  float4* chunk = reinterpret_cast<float4*>(s.chunk);

  float sums[4][4] = {}, spread = 0;
  const int64_t end = starts[blockIdx.x + 1];
  for (int64_t begin = starts[blockIdx.x]; begin < end; begin += kChunk) {
    const int count = min(end - begin, int64_t(kChunk));
    if (me < count) {
      const unsigned column = columns[me] = index[begin + me];
      rests[me] = values[begin + me] - reinterpret_cast<const float*>(other)[int64_t(column) * stride + n - 1];
      weights[me] = other_scales ? other_scales[int64_t(column) * kNarrow] : 1;
    }
    __syncthreads();
#pragma unroll 2
    for (int slot = me; slot < count * quads; slot += threads) {
      const int entry = slot / quads, k = slot % quads * 4;
      const float4 v = k < stride ? other[(int64_t(columns[entry]) * stride + k) / 4] : float4{};
      const float root = sqrtf(weights[entry]);
      const auto z = [&](int at, float value) { return root * (at == n - 1 ? 1 : at == n ? rests[entry] : value); };
      chunk[slot] = {z(k, v.x), z(k + 1, v.y), z(k + 2, v.z), z(k + 3, v.w)};
    }
    if (other_variances && me < n) {
#pragma unroll 4
      for (int entry = 0; entry < count; entry++) spread = fmaf(weights[entry], other_variances[int64_t(columns[entry]) * stride + me], spread);
    }
    __syncthreads();
    for (int entry = team; entry < count && team < teams; entry += teams) {
      const float4 a = chunk[entry * quads + top], b = chunk[entry * quads + left];
      const float as[4] = {a.x, a.y, a.z, a.w}, bs[4] = {b.x, b.y, b.z, b.w};
#pragma unroll
      for (int i = 0; i < 16; i++) sums[i / 4][i % 4] = fmaf(as[i / 4], bs[i % 4], sums[i / 4][i % 4]);
    }
  }

  for (int i = me; i < s.width * s.pitch; i += threads) s.square[i] = 0;
  for (int turn = 0; turn < teams; turn++) {
    __syncthreads();
    if (team != turn) continue;
#pragma unroll
    for (int i = 0; i < 16; i++) s.at(4 * top + i / 4, 4 * left + i % 4) += sums[i / 4][i % 4];
  }
  __syncthreads();
  // The bias's variance belongs to the target.
  if (const int k = me == n - 1 ? n : me; me < n) s.at(k, k) += spread;
  __syncthreads();

  const int64_t target = targets[blockIdx.x];
  if (target >= 0) return finish(s, target, SOLVE_ARGUMENTS);
  for (int i = me; i < s.width * s.pitch; i += threads) parts[~target * s.width * s.pitch + i] = s.square[i];
}

// Solves row rows[b] from the parts from firsts[b] to firsts[b+1].
extern "C" __global__ void __launch_bounds__(kMaxThreads) long_rows(SOLVE_PARAMETERS, const int* __restrict__ rows, const int* __restrict__ firsts) {
  const Space s(n);
  const int size = s.width * s.pitch;
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    double sum = 0;
#pragma unroll 4
    for (int64_t part = firsts[blockIdx.x]; part < firsts[blockIdx.x + 1]; part++) sum += parts[part * size + i];
    s.square[i] = sum;
  }
  __syncthreads();
  finish(s, rows[blockIdx.x], SOLVE_ARGUMENTS);
}
