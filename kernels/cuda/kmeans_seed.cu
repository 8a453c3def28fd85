// Greedy k-means++. A step is two launches, `measure_trials` and `choose`, and the host
// queues many steps without waiting for any.
//
// `tried` is trials × rows: each row's D if that trial were taken. `masses` is
// trials × blocks: the potential of each 32 rows. Every sum has a fixed order.
#include "kmeans.cuh"

constexpr int kMaxTrials = 16;
constexpr int kThreads = kWarp * kTeam;

// The entries of `state`: the trial last taken, the number of rows chosen, and
// whether the steps have ended.
enum { kTaken, kChosen, kEnded };

// Leaves each trial's distance from a dense row in every lane of its team.
__device__ __forceinline__ void measure_dense(const float* x, int cols, int64_t row, const int* trials, int count, float (&sums)[kMaxTrials]) {
  for (int j = lane_id() % kTeam; j < cols; j += kTeam) {
    const float v = x[row * cols + j];
#pragma unroll
    for (int t = 0; t < kMaxTrials; t++) {
      const float d = t < count ? v - x[int64_t(trials[t]) * cols + j] : 0;
      sums[t] = fmaf(d, d, sums[t]);
    }
  }
#pragma unroll
  for (int t = 0; t < kMaxTrials; t++)
    if (t < count) sums[t] = group_sum<kTeam>(sums[t]);
}

// The distance between two sparse rows, by merging their columns.
__device__ __forceinline__ float measure_sparse(const float* x, const int64_t* offsets, const unsigned* index, int64_t row, int64_t trial) {
  float own = 0, other = 0, dot = 0;
  const int64_t row_end = offsets[row + 1], trial_end = offsets[trial + 1];
  for (int64_t a = offsets[row], b = offsets[trial]; a < row_end || b < trial_end;) {
    const unsigned left = a < row_end ? index[a] : ~0u, right = b < trial_end ? index[b] : ~0u;
    const float u = left <= right ? x[a++] : 0, v = right <= left ? x[b++] : 0;
    own = fmaf(u, u, own), other = fmaf(v, v, other), dot = fmaf(u, v, dot);
  }
  return sparse_distance(own, other, other - 2 * dot);
}

// Fills `tried` and `masses` for the current trials. A team takes a row, and its
// lanes share the trials. `offsets` is null for dense rows.
extern "C" __global__ void __launch_bounds__(kThreads)
    measure_trials(const float* __restrict__ x, const int64_t* __restrict__ offsets, const unsigned* __restrict__ index, int rows, int cols,
            const float* __restrict__ weights, const int* __restrict__ trials, int count, const int* __restrict__ state, float* tried,
            double* __restrict__ masses) {
  __shared__ float distances[kMaxTrials][kWarp + 4];
  if (state[kEnded]) return;
  const bool active = grid_thread() / kTeam < rows;
  const int64_t row = active ? grid_thread() / kTeam : 0;
  const float current = active ? tried[int64_t(state[kTaken]) * rows + row] : 0;
  float sums[kMaxTrials] = {};
  if (!offsets) measure_dense(x, cols, row, trials, count, sums);

#pragma unroll
  for (int first = 0; first < kMaxTrials; first += kTeam) {
    const int t = first + lane_id() % kTeam;
    if (t >= count) continue;
    float distance = offsets ? measure_sparse(x, offsets, index, row, trials[t]) : 0;
#pragma unroll
    for (int i = first; i < first + kTeam; i++) distance += i == t ? sums[i] : 0;
    distances[t][threadIdx.x / kTeam] = fminf(distance, current);
  }
  __syncthreads();
  // A warp now takes a trial and a lane a row, so that the stores are whole lines.
  const int64_t own = int64_t(blockIdx.x) * kWarp + lane_id();
  const double weight = weights && own < rows ? weights[own] : 1;
  for (int t = warp_id(); t < count; t += kThreads / kWarp) {
    if (own < rows) tried[int64_t(t) * rows + own] = distances[t][lane_id()];
    const double mass = group_sum(weight * distances[t][lane_id()]);
    if (lane_id() == 0) masses[int64_t(t) * gridDim.x + blockIdx.x] = mass;
  }
}

// Finds the first lane at which the running mass passes `target`, and leaves in
// `target` what remains on entering it. Where none does, it takes away the whole
// mass and returns -1. `last` becomes the last lane with any mass, or -1.
__device__ __forceinline__ int pass_mass(double mass, double& target, int& last) {
  const double through = group_scan(mass);
  last = kWarp - 1 - __clz(__ballot_sync(kFullMask, mass > 0));
  const int found = __ffs(__ballot_sync(kFullMask, mass > 0 && through > target)) - 1;
  target -= __shfl_sync(kFullMask, found < 0 ? through : through - mass, found < 0 ? kWarp - 1 : found);
  return found;
}

// The row at which the running potential passes target or, where rounding leaves
// it short, the last row that has any.
__device__ __forceinline__ int draw(double target, const double* masses, int blocks, const float* distances, const float* weights, int rows) {
  int block = 0, found = -1, last;
  for (int first = 0; first < blocks && found < 0; first += kWarp) {
    found = pass_mass(first + lane_id() < blocks ? masses[first + lane_id()] : 0, target, last);
    if (last >= 0) block = first + (found < 0 ? last : found);
  }
  if (found < 0) target = double(kHuge) * kHuge * kHuge;
  const int64_t row = int64_t(block) * kWarp + lane_id();
  found = pass_mass(row < rows ? double(weights ? weights[row] : 1) * distances[row] : 0, target, last);
  return block * kWarp + (found < 0 ? last : found);
}

// Takes the best of the `measured` trials, and draws the next unless `draws` is
// null or the potential is down to `floor`. With none measured, the first row of
// `tried` and `masses` is the start. One block runs, with a warp for each trial.
extern "C" __global__ void __launch_bounds__(kMaxTrials* kWarp)
    choose(const float* __restrict__ tried, const double* __restrict__ masses, const float* __restrict__ weights, int rows, int measured,
           const double* __restrict__ draws, double floor, int* trials, int* state, int* chosen) {
  __shared__ double potentials[kMaxTrials];
  __shared__ int candidates[kMaxTrials];
  const int blocks = (rows - 1) / kWarp + 1;
  const bool ended = state[kEnded];
  if (!ended && warp_id() < max(measured, 1)) {
    double sum = 0;
#pragma unroll 8
    for (int block = lane_id(); block < blocks; block += kWarp) sum += masses[int64_t(warp_id()) * blocks + block];
    sum = group_sum(sum);
    if (lane_id() == 0) potentials[warp_id()] = sum, candidates[warp_id()] = measured ? trials[warp_id()] : 0;
  }
  __syncthreads();
  if (ended) return;

  int best = 0;
  for (int t = 1; t < measured; t++)
    if (potentials[t] < potentials[best]) best = t;
  const bool more = draws && potentials[best] > floor;
  if (threadIdx.x == 0) {
    if (measured) chosen[state[kChosen]++] = candidates[best];
    state[kTaken] = best, state[kEnded] = !more;
  }
  if (!more) return;
  const int row = draw(draws[warp_id()] * potentials[best], masses + int64_t(best) * blocks, blocks, tried + int64_t(best) * rows, weights, rows);
  if (lane_id() == 0) trials[warp_id()] = row;
}
