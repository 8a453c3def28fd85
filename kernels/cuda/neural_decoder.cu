// The decoders. Their matrices have a row for each word, so batch normalisation
// is a warp's sum along a row, and a softmax runs down a column: first within
// spans of kSpan words, and then across the spans.
#include "neural.cuh"

constexpr int kSpan = 32;

// What turns a word's raw product x into its logit.
struct __align__(16) WordScale {
  float a, c, mean, inverse;
  __device__ __forceinline__ float logit(float x) const { return a * x + c; }
};

extern "C" __global__ void __launch_bounds__(kThreads)
    scale_words(const float* __restrict__ raw, int64_t step, int words, int n, const float* __restrict__ scale, const float* __restrict__ shift,
                float* running, bool training, float momentum, WordScale* __restrict__ scales) {
  const int64_t w = grid_warp();
  if (w >= words) return;
  raw += w * step;
  float mean = 0, variance = 0;
  if (training) {
    for (int b = lane_id(); b < n; b += kWarp) mean += raw[b];
    mean = group_sum(mean) / n;
    for (int b = lane_id(); b < n; b += kWarp) variance += (raw[b] - mean) * (raw[b] - mean);
    variance = group_sum(variance) / n;
  }
  if (lane_id() > 0) return;
  const float2 m = track(running, words, w, mean, variance, training, momentum);
  scales[w] = {scale[w] * m.y, shift[w] - scale[w] * m.y * m.x, m.x, m.y};
}

// A thread takes one of n columns within one span, and leaves two numbers at parts[column·spans + span].
struct SpanColumn {
  int column, spans;
  int64_t span, begin, end;
  __device__ __forceinline__ SpanColumn(int words, int n)
      : column(grid_thread() % n), spans((words + int64_t(kSpan) - 1) / kSpan), span(grid_thread() / n), begin(span * kSpan), end(min(begin + kSpan, int64_t(words))) {}
  __device__ __forceinline__ void leave(float2* parts, float x, float y) const {
    if (span < spans) parts[int64_t(column) * spans + span] = {x, y};
  }
};

// Leaves the largest logit and the sum of exponentials under it. Without scales, a logit is raw + shift.
extern "C" __global__ void __launch_bounds__(kThreads) softmax_spans(const float* __restrict__ raw, int64_t step, int words, int n,
                                                                     const WordScale* __restrict__ scales, const float* __restrict__ shift, float2* __restrict__ parts) {
  const SpanColumn me(words, n);
  float logits[kSpan], top = -INFINITY, sum = 0;
#pragma unroll
  for (int i = 0; i < kSpan; i++) {
    const int64_t w = me.begin + i;
    logits[i] = w >= me.end ? -INFINITY : scales ? scales[w].logit(raw[w * step + me.column]) : raw[w * step + me.column] + shift[w];
    top = fmaxf(top, logits[i]);
  }
#pragma unroll
  for (int i = 0; i < kSpan; i++) sum += me.begin + i < me.end ? bounded_exp(logits[i] - top) : 0;
  me.leave(parts, top, sum);
}

// A warp finds a column's log-sum-exp. Given out, it adds up the row's multinomial loss too.
extern "C" __global__ void __launch_bounds__(kThreads)
    softmax_join(const float2* __restrict__ parts, int spans, int n, float* __restrict__ normalizers, const int* __restrict__ rows,
                 const int64_t* __restrict__ offsets, const unsigned* __restrict__ index, const float* __restrict__ values, const float* __restrict__ raw,
                 int64_t step, const WordScale* __restrict__ scales, const float* __restrict__ code, int k, float* __restrict__ out) {
  const int64_t b = grid_warp();
  if (b >= n) return;
  parts += b * spans;
  float top = -INFINITY, sum = 0, loss = 0;
#pragma unroll 4
  for (int s = lane_id(); s < spans; s += kWarp) top = fmaxf(top, parts[s].x);
  top = group_max(top);
#pragma unroll 4
  for (int s = lane_id(); s < spans; s += kWarp) sum += parts[s].y * bounded_exp(parts[s].x - top);
  const float normalizer = top + logf(group_sum(sum));
  if (lane_id() == 0) normalizers[b] = normalizer;
  if (!out) return;
  const int64_t end = offsets[rows[b] + 1];
#pragma unroll 4
  for (int64_t i = offsets[rows[b]] + lane_id(); i < end; i += kWarp) loss += values[i] * (normalizer - scales[index[i]].logit(raw[index[i] * step + b]));
  loss = group_sum(loss);
  if (lane_id() == 0) out[b] = loss + code[b * (k + 1) + k];
}

// A count x of mean μ and size r, given t = ln(μ/r).
struct Count {
  float x, r, t;
  Softplus soft;
  __device__ __forceinline__ Count(float x, float log_p, float length, float log_r)
      : x(x), r(expf(log_r)), t(log_p + fmaxf(logf(length), -kMaxExponent) - log_r), soft(t) {}
  // The loss's slope along t.
  __device__ __forceinline__ float pull() const { return (r + x) * soft.slope - x; }

  // The gamma functions' differences cancel in float32, so they are taken in float64.
  __device__ __forceinline__ float loss() const {
    const float ways = x == 0 ? 0 : x == 1 ? logf(r) : float(lgamma(double(x) + r) - lgamma(double(r)) - lgamma(x + 1.0));
    return (r + x) * soft.value - x * t - ways;
  }
  // The loss's slope along ln r.
  __device__ __forceinline__ float by_log_size() const {
    float rise = x;
    if (x != 0 && x != 1) {  // r·(ψ(r + x) − ψ(r)), by six steps up and then the series
      double from = r, to = from + x, sum = 0;
      for (int i = 0; i < 6; i++, from++, to++) sum += x / (from * to);
      rise = r * (sum + log1pf(x / from) + x / (2 * from * to) + (1 / (from * from) - 1 / (to * to)) / 12);
    }
    return r * soft.value - pull() - rise;
  }
};

// Leaves the negative-binomial loss and its slope along all the logits.
extern "C" __global__ void __launch_bounds__(kThreads)
    count_spans(const float* __restrict__ raw, const float* __restrict__ counts, int64_t step, int words, int n, const WordScale* __restrict__ scales,
                const float* __restrict__ log_sizes, const float* __restrict__ normalizers, const float* __restrict__ lengths, float2* __restrict__ parts) {
  const SpanColumn me(words, n);
  const int b = me.column;
  float loss = 0, pull = 0;
  for (int64_t w = me.begin; w < me.end; w++) {
    const Count count(counts[w * step + b], scales[w].logit(raw[w * step + b]) - normalizers[b], lengths[b], log_sizes[w]);
    loss += count.loss(), pull += count.pull();
  }
  me.leave(parts, loss, pull);
}

extern "C" __global__ void __launch_bounds__(kThreads)
    count_join(const float2* __restrict__ parts, int spans, int n, const float* __restrict__ code, int k, float* __restrict__ pulls, float* __restrict__ out) {
  const int64_t b = grid_warp();
  if (b >= n) return;
  float loss = 0, pull = 0;
#pragma unroll 4
  for (int s = lane_id(); s < spans; s += kWarp) loss += parts[b * spans + s].x, pull += parts[b * spans + s].y;
  loss = group_sum(loss), pull = group_sum(pull);
  if (lane_id() == 0) out[b] = loss + code[b * (k + 1) + k], pulls[b] = pull;
}

// A warp takes a word back through the likelihood, the softmax and batch normalisation.
template <bool Dispersed>
__device__ __forceinline__ void word_backward(const float* __restrict__ raw, const float* __restrict__ counts, int64_t step, int words, int n,
                                              const WordScale* __restrict__ scales, const float* __restrict__ normalizers, const float* __restrict__ lengths,
                                              const float* __restrict__ out_gradient, const float* __restrict__ log_sizes, const float* __restrict__ pulls,
                                              float* __restrict__ gradient, float* by_scale, float* by_shift, float* by_log_size) {
  const int64_t w = grid_warp();
  if (w >= words) return;
  raw += w * step, counts += w * step, gradient += w * step;
  const WordScale s = scales[w];
  float sum = 0, moment = 0, size = 0;
  for (int b = lane_id(); b < n; b += kWarp) {
    const float log_p = s.logit(raw[b]) - normalizers[b];
    float g;
    if (Dispersed) {
      const Count count(counts[b], log_p, lengths[b], log_sizes[w]);
      g = count.pull() - bounded_exp(log_p) * pulls[b];
      size += out_gradient[b] * count.by_log_size();
    } else {
      g = bounded_exp(log_p) * lengths[b] - counts[b];
    }
    gradient[b] = g *= out_gradient[b];
    sum += g, moment += g * (raw[b] - s.mean) * s.inverse;
  }
  sum = group_sum(sum), moment = group_sum(moment);
  if (Dispersed) size = group_sum(size);
  for (int b = lane_id(); b < n; b += kWarp) gradient[b] = s.a * (gradient[b] - (sum + (raw[b] - s.mean) * s.inverse * moment) / n);
  if (lane_id() > 0) return;
  by_scale[w] = moment, by_shift[w] = sum;
  if (Dispersed) by_log_size[w] = size;
}

#define WORD_BACKWARD(name, dispersed)                                                                                                                \
  extern "C" __global__ void __launch_bounds__(kThreads)                                                                                              \
      name(const float* raw, const float* counts, int64_t step, int words, int n, const WordScale* scales, const float* normalizers,                  \
           const float* lengths, const float* out_gradient, const float* log_sizes, const float* pulls, float* gradient, float* by_scale,             \
           float* by_shift, float* by_log_size) {                                                                                                     \
    word_backward<dispersed>(raw, counts, step, words, n, scales, normalizers, lengths, out_gradient, log_sizes, pulls, gradient, by_scale, by_shift, \
                             by_log_size);                                                                                                            \
  }
WORD_BACKWARD(multinomial_backward, false)
WORD_BACKWARD(count_backward, true)

extern "C" __global__ void __launch_bounds__(kThreads) admixture_topics(const float* __restrict__ logits, const float* __restrict__ shift,
                                                                        const float* __restrict__ normalizers, int64_t size, int k, float* __restrict__ topics) {
  const int64_t i = grid_thread();
  if (i < size) topics[i] = bounded_exp(logits[i] + shift[i / k] - normalizers[i % k]);
}

// A block takes a row, and kTeam lanes a word, so that they read whole sectors of its topics.
// `ratios` receives count over probability, at the row's words alone.
extern "C" __global__ void __launch_bounds__(kThreads)
    admixture_forward(const int* __restrict__ rows, const int64_t* __restrict__ offsets, const unsigned* __restrict__ index, const float* __restrict__ values,
                      const float* __restrict__ topics, const float* __restrict__ code, int k, int64_t step, float* __restrict__ ratios, float* __restrict__ out) {
  const int b = blockIdx.x;
  code += b * (k + 1);
  float loss = 0;
  constexpr int kTeam = 8;
  const int member = threadIdx.x % kTeam;
#pragma unroll 2
  for (int64_t first = offsets[rows[b]], end = offsets[rows[b] + 1]; first < end; first += kThreads / kTeam) {
    const int64_t own = first + threadIdx.x / kTeam, i = min(own, end - 1);
    const float* word = topics + int64_t(index[i]) * k;
    float p = 0;
#pragma unroll 8
    for (int j = member; j < k; j += kTeam) p += code[j] * word[j];
    p = group_sum<kTeam>(p);
    if (member > 0 || own >= end) continue;
    ratios[index[i] * step + b] = values[i] / p;
    loss -= values[i] * logf(p);
  }
  loss = block_sum(loss);
  if (threadIdx.x == 0) out[b] = loss + code[k];
}

extern "C" __global__ void __launch_bounds__(kThreads)
    admixture_codes(const int* __restrict__ rows, const int64_t* __restrict__ offsets, const unsigned* __restrict__ index, const float* __restrict__ topics, int k,
                    int64_t step, const float* __restrict__ ratios, const float* __restrict__ out_gradient, float* __restrict__ gradient) {
  const int b = blockIdx.x;
  gather_row(
      offsets[rows[b]], offsets[rows[b] + 1], index, topics, k, [&](int64_t i) { return ratios[index[i] * step + b]; },
      [&](int c, float sum) { gradient[b * (k + 1) + c] = -out_gradient[b] * sum; });
  if (threadIdx.x == 0 && blockIdx.y == 0) gradient[b * (k + 1) + k] = out_gradient[b];
}

// Each topic's Σ_w probability·gradient, which is Σ_b code·gradient.
extern "C" __global__ void __launch_bounds__(kThreads)
    admixture_totals(const float* __restrict__ code, const float* __restrict__ gradient, int n, int k, float* __restrict__ totals) {
  const int c = strip_column();
  float sum = 0;
#pragma unroll 4
  for (int b = strip_row(); b < n && c < k; b += kStripRows) sum += code[b * (k + 1) + c] * gradient[b * (k + 1) + c];
  sum = strip_sum(sum);
  if (strip_row() == 0 && c < k) totals[c] = sum;
}

extern "C" __global__ void __launch_bounds__(kThreads)
    admixture_words(const float* __restrict__ counts, const float* __restrict__ ratios, int64_t step, int words, int n, const float* __restrict__ code, int k,
                    const float* __restrict__ topics, const float* __restrict__ totals, const float* __restrict__ out_gradient, float* __restrict__ gradient,
                    float* __restrict__ by_shift) {
  const int64_t w = grid_warp();
  if (w >= words) return;
  float total = 0;
  gather_word(
      counts + w * step, n, code, k + 1, k, [&](int b) { return ratios[w * step + b] * out_gradient[b]; },
      [&](int c, float sum) { total += gradient[w * k + c] = -topics[w * k + c] * (sum + totals[c]); });
  total = group_sum(total);
  if (lane_id() == 0) by_shift[w] = total;
}
