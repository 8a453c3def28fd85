// Optimal transport between histograms; kernels/transport.go says what each pass computes.
//
// On a line a thread takes a pair. For Sinkhorn's iteration a block takes a pair,
// or a row, and keeps its vectors in shared memory until it has stopped, or in
// global scratch space where they are too long. Every sum of exponentials is made
// about its own largest term, one axis of the grid at a time.
#include "common.cuh"

namespace {

constexpr int kThreads = 256;
constexpr int kVectors = 4;  // that a block holds
constexpr float kLogOfEmpty = -1e30f, kMaxOvershoot = 0.45f, kMaxPotential = 1e9f;
constexpr float kBalanceSteps = 4294967296.0f;  // in a unit

// The axes' costs lie end to end. An absent axis has the length 0.
#define GROUND_PARAMETERS const float *__restrict__ costs, int n0, int n1, int n2, int bins, float *scratch
#define GROUND Ground{costs, n0, n1, n2, bins, scratch}

struct Ground {
  const float* costs;
  int n0, n1, n2, bins;
  float* scratch;

  __device__ __forceinline__ float* vector(int v) const {
    return (scratch ? scratch + int64_t(blockIdx.x) * kVectors * bins : dynamic_shared<float>()) + v * bins;
  }

  // The vector for soften's input. A thread may fill its own bins at any time.
  __device__ __forceinline__ float* input() const { return vector(0); }

  // Returns soft(input), of which a thread may read its own bins.
  __device__ __forceinline__ const float* soften() const {
    float *in = vector(0), *out = vector(1);
    const float* cost = costs;
    int step = bins;
#pragma unroll 1
    for (int axis = 0; axis < 3; axis++) {
      const int n = axis == 0 ? n0 : axis == 1 ? n1 : n2;
      if (n == 0) break;
      step /= n;
      __syncthreads();
      for (int bin = threadIdx.x; bin < bins; bin += blockDim.x) {
        const int i = bin / step % n;
        const float *x = in + (bin - i * step), *c = cost + i;  // The costs are symmetric.
        float most = -3e38f, sum = 0;
        for (int j = 0; j < n; j++) most = fmaxf(most, x[j * step] - c[j * n]);
        for (int j = 0; j < n; j++) sum += __expf(x[j * step] - c[j * n] - most);
        out[bin] = most + __logf(sum);
      }
      float* const done = out;
      out = in, in = done, cost += n * n;
    }
    __syncthreads();
    return in;
  }
};

__device__ __forceinline__ float log_mass(float mass) { return mass > 0 ? logf(mass) : kLogOfEmpty; }

__device__ __forceinline__ const float* histogram(const float* rows, int count, const float* centres, int bins, int i) {
  return i < count ? rows + int64_t(i) * bins : centres + int64_t(i - count) * bins;
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kThreads)
    transport_line(const double* __restrict__ x, int power, int bins, const float* __restrict__ rows, int count,
                   const float* __restrict__ centres, const int* from, const int* to, int64_t pairs, double* results) {
  for (int64_t pair = grid_thread(); pair < pairs; pair += grid_threads()) {
    const float* a = histogram(rows, count, centres, bins, from[pair]);
    const float* b = to ? histogram(rows, count, centres, bins, to[pair]) : a;
    double cost = 0;
    float passed = 0;
    for (int i = 0, j = 0; passed < 1;) {  // Merge the steps of the two quantile functions.
      const float u = a[i], v = b[j], level = fminf(u, v);
      const double gap = fabs(x[i] - x[j]);
      cost += (double(level) - passed) * (power == 1 ? gap : gap * gap);
      passed = level, i += u < v, j += u >= v;
    }
    results[pair] = cost;
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    transport_sinkhorn(GROUND_PARAMETERS, const float* __restrict__ rows, int count, const float* __restrict__ centres,
                       const int* from, const int* to, int64_t pairs, double* results, const double* ceilings,
                       int iterations, float tolerance, float relax, int warm, int keep, float* state) {
  const Ground ground = GROUND;
  float *const f = ground.vector(2), *const g = ground.vector(3), *const input = ground.input();
  for (int64_t pair = blockIdx.x; pair < pairs; pair += gridDim.x) {
    const float* a = histogram(rows, count, centres, bins, from[pair]);
    const float* b = to ? histogram(rows, count, centres, bins, to[pair]) : a;
    const int64_t own = int64_t(from[pair]) * bins;
    for (int i = threadIdx.x; i < bins; i += blockDim.x) {
      f[i] = 0, g[i] = warm ? -state[own + i] : 0;
      input[i] = g[i] + log_mass(b[i]);
    }
    for (int age = 1;; age++) {
      const float part = !to ? -0.5f : age > 1 ? relax : 0, most = to ? kMaxOvershoot : 3e38f;
      float cost = 0, gap = 0;
      const float* soft = ground.soften();
      if (to) {
        for (int i = threadIdx.x; i < bins; i += blockDim.x) {
          const float target = -soft[i], step = target - f[i];
          f[i] = target + fminf(part * step, most);
          cost += a[i] * f[i], gap += age > 1 ? a[i] * fabsf(step) : 0;
          input[i] = f[i] + log_mass(a[i]);
        }
        soft = ground.soften();
      }
      for (int i = threadIdx.x; i < bins; i += blockDim.x) {
        const float target = -soft[i], step = target - g[i];
        cost += b[i] * (to ? target : target + g[i]), gap += b[i] * fabsf(step);
        g[i] = target + fminf(part * step, most);
        input[i] = g[i] + log_mass(b[i]);
        if (keep) state[own + i] = -target;
      }
      cost = block_sum(cost), gap = block_sum(gap);
      if (!(gap > tolerance) || age >= iterations || (ceilings && cost > ceilings[pair])) {
        if (threadIdx.x == 0) results[pair] = cost;
        break;
      }
    }
  }
}

// After the rows come the scalings, which are softened in place.
extern "C" __global__ void __launch_bounds__(kThreads)
    transport_balance(GROUND_PARAMETERS, const float* __restrict__ rows, int count, const float* __restrict__ log_centres,
                      int clusters, const int* labels, const float* shares, float* state, unsigned long long* sums, float* scalings) {
  const Ground ground = GROUND;
  float* const input = ground.input();
  for (int64_t row = blockIdx.x; row < int64_t(count) + clusters; row += gridDim.x) {
    if (row >= count) {
      float* const scaling = scalings + (row - count) * bins;
      for (int i = threadIdx.x; i < bins; i += blockDim.x) input[i] = scaling[i];
      const float* soft = ground.soften();
      for (int i = threadIdx.x; i < bins; i += blockDim.x) scaling[i] = soft[i];
      continue;
    }
    const int64_t own = row * bins, centre = int64_t(labels[row]) * bins;
    for (int i = threadIdx.x; i < bins; i += blockDim.x) input[i] = log_centres[centre + i] - state[own + i];
    const float* soft = ground.soften();
    for (int i = threadIdx.x; i < bins; i += blockDim.x) input[i] = log_mass(rows[own + i]) - soft[i];
    soft = ground.soften();
    const float share = shares[row] * kBalanceSteps;
    for (int i = threadIdx.x; i < bins; i += blockDim.x) {
      state[own + i] = soft[i];
      atomicAdd(sums + centre + i, (unsigned long long)(long long)(share * fminf(fmaxf(soft[i], -kMaxPotential), kMaxPotential)));
    }
  }
}
