// The mixture kernel in float32, for every GPU. mixture.cuh has the plan, and
// mixture_tensor.cu faster twins of score_full and moments_full.
#include "mixture.cuh"

namespace {

constexpr int kChunk = 32;  // columns staged at once
using Tile = float[kChunk][kThreads + 1];

// Copies `width` columns from `column` of the block's kThreads rows to tile[column][row].
__device__ __forceinline__ void stage_rows(Tile& tile, const float* points, int rows, int cols, int column, int width) {
  const int first = blockIdx.x * kThreads, down = kThreads / width, across = kThreads % width;
  int row = threadIdx.x / width, j = threadIdx.x % width;
  const float* corner = points + int64_t(first) * cols + column;
  if (width == kChunk && first + kThreads <= rows) {
#pragma unroll 16
    for (int i = 0; i < kThreads; i += kWarps) tile[j][row + i] = load_row(corner + j, row + i, cols);
    return;
  }
#pragma unroll 4
  for (int i = 0; i < width; i++) {
    tile[j][row] = first + row < rows ? load_row(corner + j, row, cols) : 0.0f;
    row += down, j += across;
    if (j >= width) row++, j -= width;
  }
}

// Each lane holds one column of the square.
struct PlainProduct {
  float total[kSquare] = {};

  __device__ __forceinline__ void add(const float (*down)[kStagedPitch], const float (*across)[kStagedPitch], int height, bool) {
    float column[kStep];
#pragma unroll
    for (int m = 0; m < kStep; m++) column[m] = across[m][lane_id()];
#pragma unroll
    for (int i = 0; i < kSquare; i += 4) {
      if (i >= height) break;
      float4 sum = make_float4(0, 0, 0, 0);
#pragma unroll
      for (int m = 0; m < kStep; m++) {
        const float4 t = *reinterpret_cast<const float4*>(&down[m][i]);
        sum.x += t.x * column[m], sum.y += t.y * column[m], sum.z += t.z * column[m], sum.w += t.w * column[m];
      }
      total[i] += sum.x, total[i + 1] += sum.y, total[i + 2] += sum.z, total[i + 3] += sum.w;
    }
  }

  __device__ __forceinline__ void store(float (*square)[kStagedPitch]) const {
#pragma unroll
    for (int i = 0; i < kSquare; i++) square[i][lane_id()] = total[i];
  }
};

// The draw in (0, 1] of a row: kernels.MixturePass.Uniform.
__device__ __forceinline__ float uniform(uint64_t key, int64_t row) { return float(int(key_at(key, row) >> 40) + 1) / (1 << 24); }

}  // namespace

// A block scores kThreads rows against kWarp components, each thread 4 against 8.
// The mean is subtracted first: a product of x² and x on tensor cores would
// lose every digit for a cluster that is far from the origin for its width.
extern "C" __global__ void __launch_bounds__(kThreads)
    score_diagonal(const float* points, int rows, int cols, const float* bias, const float* means, const float* factors,
                   int components, float* scores, int pitch) {
  constexpr int kRows = kThreads / kWarp, kOwn = kWarp / kWarps;
  __shared__ Tile tile;
  __shared__ __align__(16) float2 parameters[kChunk][kWarp + 2];
  const int lane = lane_id(), own = warp_id() * kOwn, first = blockIdx.y * kWarp + own;
  float squared[kOwn][kRows] = {};
  for (int column = 0; column < cols; column += kChunk) {
    const int width = min(kChunk, cols - column);
    __syncthreads();
    stage_rows(tile, points, rows, cols, column, width);
#pragma unroll
    for (int k = 0; k < kOwn; k++) {
      const int at = min(first + k, components - 1) * cols + column + min(lane, width - 1);
      parameters[lane][own + k] = make_float2(means[at], factors[at]);
    }
    __syncthreads();
    if (first >= components) continue;
#pragma unroll 2
    for (int j = 0; j < width; j++) {
#pragma unroll
      for (int k = 0; k < kOwn; k += 2) {
        const float4 p = *reinterpret_cast<const float4*>(&parameters[j][own + k]);
#pragma unroll
        for (int r = 0; r < kRows; r++) {
          const float x = tile[j][r * kWarp + lane], a = (x - p.x) * p.y, b = (x - p.z) * p.w;
          squared[k][r] += a * a, squared[k + 1][r] += b * b;
        }
      }
    }
  }
#pragma unroll
  for (int k = 0; k < kOwn; k++) {
    if (first + k >= components) break;
    const float b = bias[first + k];
#pragma unroll
    for (int r = 0; r < kRows; r++) scores[(first + k) * pitch + blockIdx.x * kThreads + r * kWarp + lane] = gaussian_score(b, squared[k][r]);
  }
}

// A thread scores one row against the block's `group` components. Component k's
// factor is transposed and padded to side × side, at factors + k·factor_step.
extern "C" __global__ void __launch_bounds__(kThreads, 8)
    score_full(const float* points, int rows, int cols, const float* bias, const float* means, const float* factors, int side,
               int64_t factor_step, int components, int group, float* scores, int pitch) {
  constexpr int kOutputs = 8;
  __shared__ Tile tile;
  int staged = -1;
  for (int k = blockIdx.y * group; k < min(components, int(blockIdx.y + 1) * group); k++) {
    float squared = 0;
    for (int top = 0; top < cols; top += kOutputs) {
      float z[kOutputs] = {};
      const int end = min(top + kOutputs, cols);
      const float4* f = reinterpret_cast<const float4*>(factors + k * factor_step + top);
      const float* mean = means + k * cols;
      for (int column = 0; column < end; column += kChunk) {
        if (column != staged) {
          __syncthreads();
          stage_rows(tile, points, rows, cols, column, min(kChunk, cols - column));
          __syncthreads();
          staged = column;
        }
#pragma unroll 4
        for (int j = column; j < min(column + kChunk, end); j++, f += side / 4, mean++) {
          const float4 a = __ldg(f), b = __ldg(f + 1);
          const float t = tile[j - column][threadIdx.x] - __ldg(mean);
          z[0] += a.x * t, z[1] += a.y * t, z[2] += a.z * t, z[3] += a.w * t;
          z[4] += b.x * t, z[5] += b.y * t, z[6] += b.z * t, z[7] += b.w * t;
        }
      }
#pragma unroll
      for (int i = 0; i < kOutputs; i++) squared += z[i] * z[i];
    }
    scores[k * pitch + blockIdx.x * kThreads + threadIdx.x] = gaussian_score(bias[k], squared);
  }
}

// A warp scores one document. The table and the peaks are those of
// kernels.Multinomials.ByWord, and `bases` receives what the scores leave out.
extern "C" __global__ void __launch_bounds__(kThreads)
    score_words(const int64_t* offsets, const uint32_t* index, const float* counts, int rows, const float* bias, const float* table,
                const float* peaks, int width, int components, float* scores, int pitch, double* bases) {
  constexpr int kPiece = 64;  // words summed in float32
  const int row = blockIdx.x * kWarps + warp_id();
  if (row >= rows) return;
  const int64_t begin = offsets[row], end = offsets[row + 1];
  double base = 0;
  for (int64_t i = begin + lane_id(); i < end; i += kWarp) base += double(counts[i]) * peaks[index[i]];
  base = group_sum(base);
  if (lane_id() == 0) bases[row] = base;
  for (int k = lane_id(); k < components; k += kWarp) {
    float score = bias[k];
    for (int64_t piece = begin; piece < end; piece += kPiece) {
      const int length = end - piece < kPiece ? int(end - piece) : kPiece;
      float sum = 0;
#pragma unroll 8
      for (int i = 0; i < length; i++) sum += __ldg(counts + piece + i) * __ldg(table + int64_t(__ldg(index + piece + i)) * width + k);
      score += sum;
    }
    scores[k * pitch + row] = score;
  }
}

// A block takes kWarp rows, and each of its warps a run of the components. It
// adds to its own two totals, the log-likelihood and the entropy. `weights`,
// `bases`, `members` and the outputs after it may each be null.
extern "C" __global__ void __launch_bounds__(8 * kWarp)
    assign(float* scores, int pitch, int rows, int components, int assignment, uint64_t key, int64_t first_row, const float* weights,
           double base, const double* bases, double* totals, uint32_t* members, int32_t* labels, double* log_densities,
           float* responsibilities) {
  enum { kSoft, kHard, kDrawn };
  constexpr float kMinResponsibility = 1.0f / (1 << 24), kMinExponent = -30;
  __shared__ float peaks[8][kWarp], sums[8][kWarp], gaps[8][kWarp];
  __shared__ int bests[8][kWarp], drawn[kWarp];
  const int lane = lane_id(), warp = warp_id(), warps = blockDim.x / kWarp, row = blockIdx.x * kWarp + lane;
  const bool live = row < rows;
  const int lo = components * warp / warps, hi = components * (warp + 1) / warps;
  float* own = scores + row;
  const auto score = [&](int k) { return live ? own[k * pitch] : 0.0f; };

  float peak = -INFINITY;
  int label = lo;
#pragma unroll 8
  for (int k = lo; k < hi; k++) {
    const float s = score(k);
    if (s > peak) peak = s, label = k;
  }
  peaks[warp][lane] = peak, bests[warp][lane] = label;
  __syncthreads();
#pragma unroll 1
  for (int w = warps - 1; w >= 0; w--) {
    if (peaks[w][lane] >= peak) peak = peaks[w][lane], label = bests[w][lane];
  }
  const auto exponent = [&](int k) { return fmaxf(score(k) - peak, kMinExponent); };

  float sum = 0, gap = 0;
#pragma unroll 8
  for (int k = lo; k < hi; k++) {
    const float d = exponent(k), e = __expf(d);
    sum = __fadd_rn(sum, e), gap += e * d;
  }
  sums[warp][lane] = sum, gaps[warp][lane] = gap;
  __syncthreads();
  float total = 0, before = 0;
  gap = 0;
#pragma unroll 1
  for (int w = 0; w < warps; w++) {
    if (w == warp) before = total;
    total += sums[w][lane], gap += gaps[w][lane];
  }

  if (assignment == kDrawn) {
    // The running sums repeat the additions above, so one warp holds the target.
    const float target = total * uniform(key, first_row + row);
    if (before < target && target <= before + sum) {
      int k = lo;
      for (float running = 0; k < hi - 1; k++) {
        running = __fadd_rn(running, __expf(exponent(k)));
        if (before + running >= target) break;
      }
      drawn[lane] = k;
    }
    __syncthreads();
    label = drawn[lane];
  }

  const float weight = !live ? 0.0f : weights ? weights[row] : 1.0f, inverse = 1 / total;
  if (members || responsibilities) {
#pragma unroll 4
    for (int k = lo; k < hi; k++) {
      float r = __expf(exponent(k)) * inverse;
      if (r < kMinResponsibility) r = 0;
      if (responsibilities && live) responsibilities[row * components + k] = r;
      if (!members) continue;
      const float share = weight * (assignment == kSoft ? r : float(k == label));
      if (share > 0) own[k * pitch] = share;
      const uint32_t word = __ballot_sync(kFullMask, share > 0);
      if (lane == 0) members[k * (pitch / kWarp) + blockIdx.x] = word;
    }
  }
  if (warp > 0) return;
  const float log_total = logf(total);
  const double log_density = base + (bases && live ? bases[row] : 0) + peak + log_total;
  if (labels && live) labels[row] = label;
  if (log_densities && live) log_densities[row] = log_density;
  const float entropy = assignment == kSoft ? log_total - gap * inverse : assignment == kHard ? log_total : 0.0f;
  const double block_likelihood = group_sum(weight * log_density), block_entropy = group_sum(double(weight) * entropy);
  if (lane == 0) totals[blockIdx.x] += block_likelihood, totals[pitch / kWarp + blockIdx.x] += block_entropy;
}

// A part is kWarp columns, one in each lane.
extern "C" __global__ void __launch_bounds__(kThreads)
    moments_diagonal(const float* points, int rows, int cols, const float* means, int components, const float* shares,
                     const uint32_t* members, int pitch, int slices, double* sizes, double* sums, double* squares) {
  __shared__ Members lists[kWarps];
  const Task task(components, (cols + kWarp - 1) / kWarp);
  if (task.slice >= slices) return;
  const int column = task.part * kWarp + lane_id(), j = min(column, cols - 1);
  const float mean = means[task.component * cols + j];
  Members& list = lists[warp_id()];
  float size = 0, sum = 0, square = 0;
  for (int first = task.slice * kBatch; first < rows; first += slices * kBatch) {
    const int count = list.list(members + task.component * (pitch / kWarp), shares + task.component * pitch, first, rows, size);
    const float* batch = points + int64_t(first) * cols + j;
    for (int at = 0; at < count; at += kStep) {
      float x[kStep], step_sum = 0, step_square = 0;
#pragma unroll
      for (int m = 0; m < kStep; m++) x[m] = load_row(batch, list.row[at + m], cols);
#pragma unroll
      for (int m = 0; m < kStep; m++) {
        const float t = x[m] - mean, weighted = list.share[at + m] * t;
        step_sum += weighted, step_square += weighted * t;
      }
      sum += step_sum, square += step_square;
    }
  }
  size = group_sum(size);
  if (size == 0) return;
  const int64_t owner = int64_t(task.slice) * components + task.component;
  if (column == 0) sizes[owner] += size;
  if (column < cols) sums[owner * cols + column] += sum, squares[owner * cols + column] += square;
}

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    moments_full(const float* points, int rows, int cols, const float* means, int components, const float* shares,
                 const uint32_t* members, int pitch, int slices, double* sizes, double* sums, double* scatter) {
  sum_full_moments<PlainProduct>(points, rows, cols, means, components, shares, members, pitch, slices, sizes, sums, scatter);
}

// A warp adds one document to each component that it is a member of. The sums
// are integers in units of 1/scale, so the order of the additions is immaterial.
extern "C" __global__ void __launch_bounds__(kThreads)
    count_words(const int64_t* offsets, const uint32_t* index, const float* counts, int rows, int words, int components,
                const float* shares, const uint32_t* members, int pitch, double scale, unsigned long long* sizes,
                unsigned long long* sums) {
  const int row = blockIdx.x * kWarps + warp_id();
  if (row >= rows) return;
  const int64_t begin = offsets[row], end = offsets[row + 1];
  for (int first = 0; first < components; first += kWarp) {
    const int own = first + lane_id();
    const bool member = own < components && (members[own * (pitch / kWarp) + row / kWarp] >> row % kWarp & 1);
    for (uint32_t left = __ballot_sync(kFullMask, member); left != 0; left &= left - 1) {
      const int k = first + __ffs(left) - 1;
      const double share = scale * shares[k * pitch + row];
      if (lane_id() == 0) atomicAdd(sizes + k, (unsigned long long)(share + 0.5));
      for (int64_t i = begin + lane_id(); i < end; i += kWarp) {
        atomicAdd(sums + int64_t(k) * words + index[i], (unsigned long long)(share * counts[i] + 0.5));
      }
    }
  }
}

// Sets out[i] to the sum of slices × length parts over the slices.
extern "C" __global__ void sum_slices(const double* parts, int slices, int64_t length, double* out) {
  const int64_t i = grid_thread();
  if (i >= length) return;
  double sum = 0;
#pragma unroll 8
  for (int slice = 0; slice < slices; slice++) sum += parts[slice * length + i];
  out[i] = sum;
}

// Block b sets out[b] to the sum of its `length` totals.
extern "C" __global__ void sum_totals(const double* totals, int length, double* out) {
  double sum = 0;
  for (int i = threadIdx.x; i < length; i += blockDim.x) sum += totals[blockIdx.x * length + i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}
