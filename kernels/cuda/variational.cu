// Variational inference for topic models: kernels/variational.go says what each step computes.
//
// A group of Width lanes shares a row of topics, with topic lane + j·Width in its j-th register, and a
// document's own rows never leave the chip. Whatever is summed over documents is rounded to a fixed
// point and added with integer atomics, so no sum depends on the order in which blocks run.
#include "common.cuh"
#include "digamma.cuh"

using Fixed = unsigned long long;

constexpr int kThreads = 128;
constexpr float kUnit = 1 << 24;  // 1 as a Fixed
constexpr float kWholeShare = 65535, kMinShape = 0.05f, kMinMean = 1e-25f, kTableScale = 1 << 30;

// The places in `sums`. The documents' tables follow, and then the totals.
enum Sum { kLogLikelihood, kWordTables, kDocTables };

// A negative value wraps around. Most expected counts round to zero, and cost no traffic.
__device__ __forceinline__ void add_fixed(Fixed* sum, float value) {
  if (const long long fixed = __float2ll_rn(value * kUnit)) atomicAdd(sum, Fixed(fixed));
}

__device__ __forceinline__ float geometric(float shape) { return exp_digamma(fmaxf(shape, kMinShape)); }

__device__ __forceinline__ float tables_of(float prior, float n) { return fminf(n, prior * digamma_rise(prior, n)); }

template <int Width, int Each, typename Visit>
__device__ __forceinline__ void each_topic(int topics, Visit visit) {
#pragma unroll
  for (int j = 0; j < Each; j++) {
    if (const int k = lane_id() % Width + j * Width; k < topics) visit(j, k);
  }
}

// A warp takes a document, and each of its groups takes an entry at a time.
template <int Width, int Each>
__device__ __forceinline__ void mean_field(const int64_t* offsets, const uint32_t* index, const float* values, int docs, int topics, const float* table,
                                           const float* alpha, int repeats, float tolerance, Fixed* fresh, Fixed* sums, float* doc_counts) {
  const int64_t doc = grid_thread() / kWarp;
  if (doc >= docs) return;
  const int64_t first = offsets[doc], end = offsets[doc + 1];
  const auto each = [&](auto visit) { each_topic<Width, Each>(topics, visit); };
  // m is touched once in a repeat, and would crowd the registers.
  __shared__ float held[Each][kThreads];
  const auto m = [&](int j) -> float& { return held[j][threadIdx.x]; };
  float a[Each] = {}, b[Each] = {}, length = 0;
  each([&](int j, int) { a[j] = 1, m(j) = 0; });
  for (int64_t i = first + lane_id(); i < end; i += kWarp) length += values[i];
  length = group_sum(length);
  // Visits each entry with its row in b. A group past the end repeats the last entry, with no count.
  const auto each_entry = [&](auto visit) {
    for (int64_t at = first; at < end; at += kWarp / Width) {
      const int64_t mine = at + lane_id() / Width, i = min(mine, end - 1), row = int64_t(__ldg(index + i)) * topics;
      float dot = 0;
      each([&](int j, int k) { b[j] = __ldg(table + row + k), dot += a[j] * b[j]; });
      visit(row, mine < end ? __ldg(values + i) : 0.f, fmaxf(group_sum<Width>(dot), kMinMean));
    }
  };
  for (int repeat = 0; repeat < repeats; repeat++) {
    float sum[Each] = {}, moved = 0;
    each_entry([&](int64_t, float count, float dot) {
      const float ratio = __fdividef(count, dot);
      each([&](int j, int) { sum[j] += ratio * b[j]; });
    });
#pragma unroll
    for (int j = 0; j < Each; j++) {
#pragma unroll
      for (int step = Width; step < kWarp; step *= 2) sum[j] += __shfl_xor_sync(kFullMask, sum[j], step);
    }
    each([&](int j, int k) {
      const float next = a[j] * sum[j];
      moved += fabsf(next - m(j));
      m(j) = next, a[j] = geometric(next + __ldg(alpha + k));
    });
    if (group_sum<Width>(moved) <= tolerance * length) break;  // Every group holds the same bits.
  }
  float likelihood = 0;
  each_entry([&](int64_t row, float count, float dot) {
    const float ratio = __fdividef(count, dot);
    likelihood += count * logf(dot / kTableScale);
    if (fresh) each([&](int j, int k) { add_fixed(fresh + row + k, a[j] * b[j] * ratio); });
  });
  likelihood = group_sum(lane_id() % Width == 0 ? likelihood : 0.f);
  if (lane_id() == 0) add_fixed(sums + kLogLikelihood, likelihood);
  if (lane_id() >= Width) return;
  each([&](int j, int k) {
    add_fixed(sums + kDocTables + k, tables_of(alpha[k], m(j)));
    if (doc_counts) doc_counts[doc * topics + k] = m(j);
  });
}

// Each entry depends on the last, so a group takes a document.
template <int Width, int Each>
__device__ __forceinline__ void collapse(const int64_t* offsets, const uint32_t* index, const float* values, int docs, int topics, const float* counts,
                                         const float* alpha, const float* scales, float beta, uint16_t* shares, Fixed* fresh, Fixed* sums) {
  const int64_t doc = grid_thread() / Width;
  if (doc >= docs) return;
  const int64_t first = offsets[doc], end = offsets[doc + 1];
  const unsigned mask = group_mask<Width>();
  const auto each = [&](auto visit) { each_topic<Width, Each>(topics, visit); };
  constexpr float kShare = 1 / kWholeShare;
  float m[Each] = {}, likelihood = 0;
  for (int64_t i = first; i < end; i++) each([&](int j, int k) { m[j] += __ldg(values + i) * kShare * shares[i * topics + k]; });
  for (int64_t i = first; i < end; i++) {
    const int64_t row = int64_t(__ldg(index + i)) * topics;
    float product[Each] = {}, old[Each] = {}, norm = 0;
    each([&](int j, int k) {
      old[j] = shares[i * topics + k];
      const float d = fmaxf(m[j] - old[j] * kShare, 0) + __ldg(alpha + k);
      product[j] = d * (fmaxf(__ldg(counts + row + k) - old[j] * kShare, 0) + beta) * __ldg(scales + k);
      norm += product[j];
    });
    norm = group_sum<Width>(norm, mask);
    const float count = __ldg(values + i), inverse = __frcp_rn(norm);
    likelihood += count * logf(norm);
    each([&](int j, int k) {
      const float next = rintf(product[j] * inverse * kWholeShare);
      shares[i * topics + k] = uint16_t(next);
      m[j] += count * kShare * (next - old[j]);
      add_fixed(fresh + row + k, count * kShare * next);
    });
  }
  each([&](int j, int k) { add_fixed(sums + kDocTables + k, tables_of(alpha[k], fmaxf(m[j], 0))); });
  if (lane_id() % Width == 0) add_fixed(sums + kLogLikelihood, likelihood);
}

#define VARIATIONAL_KERNELS(Most, Width)                                                                                                               \
  extern "C" __global__ void __launch_bounds__(kThreads)                                                                                               \
      mean_field_##Most(const int64_t* offsets, const uint32_t* index, const float* values, int docs, int topics, const float* table,                  \
                        const float* alpha, int repeats, float tolerance, Fixed* fresh, Fixed* sums, float* doc_counts) {                              \
    mean_field<Width, Most / Width>(offsets, index, values, docs, topics, table, alpha, repeats, tolerance, fresh, sums, doc_counts);                  \
  }                                                                                                                                                    \
  extern "C" __global__ void __launch_bounds__(kThreads)                                                                                               \
      collapse_##Most(const int64_t* offsets, const uint32_t* index, const float* values, int docs, int topics, const float* counts,                   \
                      const float* alpha, const float* scales, float beta, uint16_t* shares, Fixed* fresh, Fixed* sums) {                              \
    collapse<Width, Most / Width>(offsets, index, values, docs, topics, counts, alpha, scales, beta, shares, fresh, sums);                             \
  }

VARIATIONAL_KERNELS(4, 2)
VARIATIONAL_KERNELS(32, 8)
VARIATIONAL_KERNELS(128, 16)
VARIATIONAL_KERNELS(256, 32)
VARIATIONAL_KERNELS(1024, 32)

extern "C" __global__ void __launch_bounds__(kThreads)
    geometric_table(const float* __restrict__ counts, const float* __restrict__ scales, int64_t cells, int topics, float beta, float* __restrict__ table) {
  for (int64_t i = grid_thread(); i < cells; i += grid_threads()) table[i] = geometric(counts[i] + beta) * scales[i % topics];
}

// Moves the counts towards base + weight·fresh, clears `fresh`, and sums the totals and, on request, the
// words' tables. A thread keeps to one topic, and to every slots-th word. Without `fresh` it only sums.
extern "C" __global__ void __launch_bounds__(kThreads)
    renew_counts(float* __restrict__ counts, const float* __restrict__ base, Fixed* __restrict__ fresh, int words, int topics, int slots, float rate,
                 float weight, float least, float beta, bool measure, Fixed* __restrict__ sums) {
  const int slot = grid_thread() / topics, k = grid_thread() % topics;
  if (slot >= slots) return;
  double total = 0, tables = 0;
  for (int64_t i = int64_t(slot) * topics + k; i < int64_t(words) * topics; i += int64_t(slots) * topics) {
    float n = counts[i];
    if (fresh) {
      n = fmaxf(least, (1 - rate) * n + rate * ((base ? base[i] : 0) + weight / kUnit * __ull2float_rn(fresh[i])));
      counts[i] = n, fresh[i] = 0;
    }
    total += n;
    if (measure) tables += tables_of(beta, n);
  }
  add_fixed(sums + kDocTables + topics + k, float(total));
  add_fixed(sums + kWordTables, float(tables));
}
