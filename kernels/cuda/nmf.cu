// Non-negative factorisation: kernels/nmf.go says what each pass computes.
//
// A warp takes one segment of a row, and keeps the row's own factor in registers. It gathers the other
// factor's row once for each entry, and uses it for both the fitted value and the sum. Nothing is
// scattered, and no sum depends on the order in which blocks run.
#include "common.cuh"
#include "digamma.cuh"

constexpr int kThreads = 256;
constexpr int kTotalThreads = 1024;
constexpr int kDenseSegment = 4096;
constexpr float kMinMean = 1e-25f, kMinFactor = 1e-15f;

// kernels.Divergence, and what a pass sums.
enum Divergence { kKL, kFrobenius, kTables };
enum Sum { kAbove, kBelow, kLoss, kObservedLoss };

// Stirling's series for ln Γ(a + n) − ln Γ(a), likewise.
__device__ __forceinline__ double log_rising(double a, double n) {
  double shifted = 1;
#pragma unroll 1
  for (; a < 8; a += 1) shifted *= a / (a + n);
  const double p = 1 / a, q = 1 / (a + n);
  return log(shifted) + (a - 0.5) * log1p(n * p) + n * (log(a + n) - 1) + (q - p) / 12 - (q * q * q - p * p * p) / 360;
}

__device__ __forceinline__ float weight_of(int divergence, int sum, float x, float mean) {
  if (divergence == kFrobenius) return sum == kAbove ? x : mean;
  if (sum == kBelow) return 1;
  mean = fmaxf(mean, kMinMean);
  return divergence == kKL ? __fdividef(x, mean) : digamma_rise(mean, x);
}

// What a stored entry adds to the loss.
__device__ __forceinline__ double term_of(int divergence, bool observed, double x, float mean) {
  if (divergence == kFrobenius) return observed ? (x - mean) * (x - mean) / 2 : x * (x / 2 - mean);
  const double positive = fmaxf(mean, kMinMean);
  if (divergence == kTables) return -log_rising(positive, x);
  return (x > 0 ? x * (log(x / positive) - 1) : 0) + (observed ? mean : 0);
}

// Each lane of a group holds its part of Batch dot products. It gets the whole of number lane % Batch,
// for Batch - 1 shuffles and one for each doubling of the group beyond Batch.
template <int Group, int Batch>
__device__ __forceinline__ float scatter_sums(float (&parts)[Batch]) {
#pragma unroll
  for (int half = Batch / 2; half > 0; half /= 2) {
    const bool upper = lane_id() & half;
#pragma unroll
    for (int i = 0; i < half; i++) {
      const float keep = upper ? parts[i + half] : parts[i], give = upper ? parts[i] : parts[i + half];
      parts[i] = keep + __shfl_xor_sync(kFullMask, give, half);
    }
  }
#pragma unroll
  for (int step = Batch; step < Group; step *= 2) parts[0] += __shfl_xor_sync(kFullMask, parts[0], step);
  return parts[0];
}

// The long row that holds a part: the last whose first part is not past it.
__device__ __forceinline__ int row_of_part(int part, const int* long_rows, const int* first_parts, int count) {
  int low = 0;
  for (int high = count; high - low > 1;) {
    const int middle = low + (high - low) / 2;
    (first_parts[middle] <= part ? low : high) = middle;
  }
  return long_rows[low];
}

// A warp's entries. Entry i has the value values[i·step], and the other factor's row index[i] or first + i.
struct Segment {
  const float* values;
  const uint32_t* index;
  int64_t step;
  int first, length;
};

// Group lanes share a row of a factor, Chunks float4s each, and take Batch entries at a time. A factor's
// row is `width` float4s. The sum goes to `out`, or the loss to `loss`.
template <int Group, int Chunks, int Batch, bool Loss>
__device__ __forceinline__ void sweep(const Segment& s, const float4* own, const float4* other, int width, int divergence, int sum, float4* out, double* loss) {
  constexpr int kStep = kWarp / Group * Batch;
  const int lane = lane_id() % Group, mine = lane_id() / Group * Batch + lane % Batch;
  const float4 zero = make_float4(0, 0, 0, 0);
  // A lane past the row's end has a = 0 and reads the row's last chunk again, which costs no branch and no sector.
  float4 a[Chunks], total[Chunks];
  const float4* column[Chunks];
#pragma unroll
  for (int c = 0; c < Chunks; c++) {
    const int chunk = lane + c * Group;
    a[c] = chunk < width ? __ldg(own + chunk) : zero;
    column[c] = other + min(chunk, width - 1);
    total[c] = zero;
  }
  // An entry past the segment's end repeats the last, with no weight.
  uint32_t next_row = 0;
  float next_x = 0;
  const auto fetch = [&](int at) {
    const int i = min(at + mine, s.length - 1);
    next_row = s.index ? __ldcs(s.index + i) : uint32_t(s.first + i);
    next_x = s.index ? __ldcs(s.values + i) : __ldg(s.values + i * s.step);
  };
  if (s.length > 0) fetch(0);
  double terms = 0;
  for (int at = 0; at < s.length; at += kStep) {
    const uint32_t row = next_row;
    const float x = next_x;
    if (at + kStep < s.length) fetch(at + kStep);
    float4 b[Batch][Chunks];
    float parts[Batch];
#pragma unroll
    for (int t = 0; t < Batch; t++) {
      const uint64_t bytes = uint64_t(__shfl_sync(kFullMask, row, t, Group)) * uint32_t(width * sizeof(float4));
#pragma unroll
      for (int c = 0; c < Chunks; c++) b[t][c] = __ldg(reinterpret_cast<const float4*>(reinterpret_cast<const char*>(column[c]) + bytes));
    }
#pragma unroll
    for (int t = 0; t < Batch; t++) {
      parts[t] = 0;
#pragma unroll
      for (int c = 0; c < Chunks; c++) parts[t] = fmaf(a[c].x, b[t][c].x, fmaf(a[c].y, b[t][c].y, fmaf(a[c].z, b[t][c].z, fmaf(a[c].w, b[t][c].w, parts[t]))));
    }
    const float mean = scatter_sums<Group>(parts);
    const bool live = at + mine < s.length;
    if constexpr (Loss) {
      if (live && lane < Batch) terms += term_of(divergence, sum == kObservedLoss, x, mean);
    } else {
      const float weight = live ? weight_of(divergence, sum, x, mean) : 0;
#pragma unroll
      for (int t = 0; t < Batch; t++) {
        const float w = __shfl_sync(kFullMask, weight, t, Group);
#pragma unroll
        for (int c = 0; c < Chunks; c++) {
          total[c] = make_float4(fmaf(w, b[t][c].x, total[c].x), fmaf(w, b[t][c].y, total[c].y), fmaf(w, b[t][c].z, total[c].z), fmaf(w, b[t][c].w, total[c].w));
        }
      }
    }
  }
  if constexpr (Loss) {
    terms = group_sum(terms);
    if (lane_id() == 0) *loss = terms;
  } else {
    const auto across_groups = [](float v) {
#pragma unroll
      for (int step = Group; step < kWarp; step *= 2) v += __shfl_xor_sync(kFullMask, v, step);
      return v;
    };
#pragma unroll
    for (int c = 0; c < Chunks; c++) {
      float4 v = total[c];
      v.x = across_groups(v.x), v.y = across_groups(v.y), v.z = across_groups(v.z), v.w = across_groups(v.w);
      if (lane_id() < Group && lane + c * Group < width) out[lane + c * Group] = v;
    }
  }
}

// A sparse matrix's segments are as in gpu/matrix.go; a long row's sums go to `parts`. A dense matrix has
// no `starts`. Its segment is a piece of one of `rows` rows, and each piece fills one copy of `out`.
#define NMF_PASS(name, Group, Chunks, Batch, Loss, Blocks)                                                                         \
  extern "C" __global__ void __launch_bounds__(kThreads, Blocks)                                                                   \
      name(int64_t segments, const int64_t* starts, const int* targets, const int* long_rows, const int* first_parts,              \
           int long_count, const uint32_t* index, const float* values, int rows, int length, int64_t row_step, int64_t step,       \
           const float4* own, const float4* other, int width, int divergence, int sum, float4* out, float4* parts, double* loss) { \
    const int64_t segment = grid_thread() / kWarp;                                                                                 \
    if (segment >= segments) return;                                                                                               \
    Segment s;                                                                                                                     \
    int64_t row, place = segment;                                                                                                  \
    if (starts) {                                                                                                                  \
      const int64_t start = starts[segment];                                                                                       \
      s = {values + start, index + start, 1, 0, int(starts[segment + 1] - start)};                                                 \
      row = place = targets[segment];                                                                                              \
      if (place < 0) place = ~place, out = parts, row = row_of_part(place, long_rows, first_parts, long_count);                    \
    } else {                                                                                                                       \
      const int first = segment / rows * kDenseSegment;                                                                            \
      row = segment % rows;                                                                                                        \
      s = {values + row * row_step + first * step, nullptr, step, first, min(length - first, kDenseSegment)};                      \
    }                                                                                                                              \
    sweep<Group, Chunks, Batch, Loss>(s, own + row * width, other, width, divergence, sum, Loss ? nullptr : out + place * width,   \
                                      Loss ? loss + segment : nullptr);                                                            \
  }

// Each is named for the most components that it takes.
NMF_PASS(sums32, 8, 1, 8, false, 3)
NMF_PASS(sums64, 16, 1, 8, false, 3)
NMF_PASS(sums128, 32, 1, 8, false, 3)
NMF_PASS(sums256, 32, 2, 4, false, 2)
NMF_PASS(sums1024, 32, 8, 1, false, 1)
NMF_PASS(loss32, 8, 1, 8, true, 2)
NMF_PASS(loss128, 32, 1, 8, true, 2)
NMF_PASS(loss1024, 32, 8, 1, true, 1)

// Applies kernels.Multiplicative. A thread keeps to one component, and to every slots-th row. Its sums of
// the means and of the shapes' terms go to a row of `partial`, which is slots × 2·stride.
extern "C" __global__ void __launch_bounds__(kThreads)
    rescale(float* __restrict__ own, const float* __restrict__ above, const float* __restrict__ below, const float* __restrict__ rates, int rows,
            int rank, int stride, int slots, float prior, float l2, bool geometric, bool measure, double* __restrict__ partial) {
  const int slot = grid_thread() / stride, k = grid_thread() % stride;
  if (slot >= slots) return;
  const float reach = 2 / l2;
  double means = 0, shapes = 0;
  for (int64_t row = slot; row < rows && k < rank; row += slots) {
    const int64_t i = row * stride + k;
    const float a = own[i], s = above[i], extra = a * s, n = prior + extra;
    const float r = fmaxf(rates[k] + (below ? below[i] : 0), kMinMean), inverse = 1 / (r + l2 * a);
    const float mean = fminf(n * inverse, a + r * reach), top = geometric ? exp_digamma(n) : n;
    own[i] = fmaxf(geometric ? top * inverse : mean, fminf(s, kMinFactor));
    means += mean;
    if (measure) shapes += log_rising(prior, extra) - extra * log(double(top));
  }
  partial[2 * int64_t(slot) * stride + k] = means;
  partial[(2 * int64_t(slot) + 1) * stride + k] = shapes;
}

// Sums each column of `partial`, a block to a column.
extern "C" __global__ void __launch_bounds__(kTotalThreads) totals(const double* partial, int64_t rows, double* out) {
  double sum = 0;
  for (int64_t row = threadIdx.x; row < rows; row += blockDim.x) sum += partial[row * gridDim.x + blockIdx.x];
  sum = block_sum(sum);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

// kernels.Descent, a thread to a row. The block's rows lie transposed in shared memory, so that no two
// threads meet in a bank, and all read one value of `gram` at a time. Its rows are padded to `stride`, and
// kernels.Descent.Steps follow them.
extern "C" __global__ void __launch_bounds__(kThreads)
    descend(float* out, const float* start, const float* __restrict__ targets, const float* __restrict__ gram, int rows, int rank, int stride,
            float l1, int sweeps, double* fits) {
  const int height = blockDim.x, pitch = height + 1;
  const int64_t first = int64_t(blockIdx.x) * height;
  const int used = int(min(int64_t(height), rows - first)) * stride;
  float* tile = dynamic_shared<float>();
  for (int i = threadIdx.x; i < used; i += height) tile[i % stride * pitch + i / stride] = start[first * stride + i];
  __syncthreads();
  if (first + threadIdx.x < rows) {
    float* a = tile + threadIdx.x;
    const float *target = targets + (first + threadIdx.x) * stride, *steps = gram + rank * stride;
    double fit = 0;
    // One more sweep, which changes nothing, measures the fit.
    for (int sweep = 0; sweep <= sweeps; sweep++) {
      for (int k = 0; k < rank; k++) {
        const float old = a[k * pitch], t = target[k];
        if (sweep < sweeps) a[k * pitch] = 0;
        float even = 0, odd = 0;
        for (int l = 0; l < stride; l += 4) {
          const float4 g = __ldg(reinterpret_cast<const float4*>(gram + k * stride + l));
          even = fmaf(g.x, a[l * pitch], fmaf(g.z, a[(l + 2) * pitch], even));
          odd = fmaf(g.y, a[(l + 1) * pitch], fmaf(g.w, a[(l + 3) * pitch], odd));
        }
        if (sweep < sweeps) {
          a[k * pitch] = fmaxf((t - (even + odd) - l1) * steps[2 * k] + steps[2 * k + 1] * old, 0);
        } else {
          fit += old * (double(even + odd) - 2 * t);
        }
      }
    }
    fits[first + threadIdx.x] = fit;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < used; i += height) out[first * stride + i] = tile[i % stride * pitch + i / stride];
}

extern "C" __global__ void __launch_bounds__(kThreads) extrapolate(float* out, const float* from, const float* to, int64_t n, float step) {
  const int64_t i = grid_thread();
  if (i < n) out[i] = fmaxf(fmaf(step, to[i] - from[i], to[i]), 0);
}
