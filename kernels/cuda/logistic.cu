// The logits of documents under a logistic-normal prior: kernels.LogitStep. A
// thread has a document. It takes the topics kBlock at a time: their conditional
// means are one product of its logits with the prior's weights, which every
// thread reads at the same address, and each draw then corrects the later means.
#include "token_random.cuh"

constexpr int kThreads = 64;
constexpr int kBlock = 32;
constexpr float kMaxLogit = 30, kLeastRest = 1e-20f;
constexpr float kLeastSize = 0.1f;  // of ρ in ω's moments, whose variance cancels below it
constexpr float kPi = 3.14159265f;

struct LogitRandom : QuickRandom {
  __device__ __forceinline__ float uniform() { return float(next() >> 9) * 0x1p-23f + 0x1p-24f; }
  // __logf's absolute error could take a draw near 0 below it.
  __device__ __forceinline__ float exponential() { return fmaxf(-__logf(uniform()), 0); }
  __device__ __forceinline__ float2 normals() {
    const float radius = sqrtf(2 * exponential()), angle = (2 * uniform() - 1) * kPi;
    return {radius * __sinf(angle), radius * __cosf(angle)};
  }
  // An inverse Gaussian of mean 1, given y = Normal² · variance / 2.
  __device__ __forceinline__ float inverse_gaussian(float y) {
    const float larger = 1 + y + sqrtf(y * (2 + y));
    return uniform() * (1 + larger) < 1 ? larger : __fdividef(1, larger);
  }
};

// random.JumpWeight.
__device__ __forceinline__ float jump_weight(float x) {
  constexpr float rate = kPi * kPi / 8;
  x = fmaxf(x, 1e-6f);
  const float q = expf(x < 0.7f ? -2 / x : -8 * rate * x), grown = expm1f(rate * fminf(x, 1));
  return (x < 0.7f ? grown - 2 * (q - q * q * q * q) * (1 + grown) : sqrtf(2 * kPi * x) * (1 + q) - 1) / x;
}

// PG(b, c), as random.PolyaGammaExact or as the inverse Gaussian of its mean and variance.
template <bool Exact>
__device__ __forceinline__ float polya_gamma(LogitRandom& random, float b, float c, float normal) {
  const float trials = fmaxf(b, 1);
  if (Exact) {
    constexpr float bound = 1.6f;
    const float s = sqrtf(kPi * kPi + c * c) / 2;
    double sum = b / s * random.inverse_gaussian(normal * normal / (2 * trials * s));
    for (double left = double(b) * bound / s - random.exponential(); left > 0; left -= random.exponential()) {
      const float root = random.normals().x / s;
      if (random.uniform() * bound < jump_weight(root * root)) sum += root * root;
    }
    return float(sum) / 4;
  }
  c = fmaxf(fabsf(c), kLeastSize);
  const float e = expf(-c), t = (1 - e) / (1 + e);
  const float y = __fdividef(normal * normal * fmaxf(2 * t - c * (1 - t * t), 0), 2 * trials * c * t * t);
  return b * t / (2 * c) * random.inverse_gaussian(y);
}

// The rounds on one topic's log-odds.
template <bool Exact>
__device__ __forceinline__ float draw_odds(LogitRandom& random, float odds, float mean, float precision, float count, float length, int rounds) {
  const float h = count / 4, step = rsqrtf(precision + h), pull = sqrtf(h), shift = precision * mean + (count - length / 2);
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
    const float2 normals = random.normals();
    const float total = precision + polya_gamma<Exact>(random, length, odds, normals.x);
    odds = shift / total + normals.y * rsqrtf(total);
    const float next = mean + ((odds - mean) * pull + random.normals().x) * step;
    const float from = __expf(-fabsf(odds)), to = __expf(-fabsf(next));
    const float gain = count * (fminf(next, 0) - fminf(odds, 0)) - (length - count) * (fmaxf(next, 0) - fmaxf(odds, 0)) -
                       length * log1pf(__fdividef(to - from, 1 + from));
    if (gain > -random.exponential()) odds = next;
  }
  return odds;
}

// Adds by times kBlock values of a row to means.
__device__ __forceinline__ void add_weights(float (&means)[kBlock], const float4* __restrict__ row, float by) {
#pragma unroll
  for (int i = 0; i < kBlock; i += 4) {
    const float4 w = __ldg(row + i / 4);
    means[i] += by * w.x, means[i + 1] += by * w.y, means[i + 2] += by * w.z, means[i + 3] += by * w.w;
  }
}

// prior has rows of 4·quads values: for each topic its weights on the others,
// then the intercepts, then the precisions, and kBlock more values to read past.
#define LOGIT_PARAMETERS                                                                                                              \
  int64_t docs, int topics, const float4 *__restrict__ prior, int rounds, uint64_t key, int64_t first, const uint64_t *__restrict__ keys, \
      const float4 *__restrict__ counts, float4 *__restrict__ logits, float4 *__restrict__ mixtures, float4 *__restrict__ totals
#define LOGIT_ARGUMENTS docs, topics, prior, rounds, key, first, keys, counts, logits, mixtures, totals

template <bool Exact>
__device__ __forceinline__ void scan(LOGIT_PARAMETERS) {
  const int64_t d = grid_thread();
  if (d >= docs) return;
  const int quads = (topics + 3) / 4;
  counts += d * quads, logits += d * quads, mixtures += d * quads;
  const float4 *intercepts = prior + 4 * quads * quads, *precisions = intercepts + quads;
  LogitRandom random{{key_at(keys ? keys[d] : key_at(key, first + d), 0)}};

  // mixtures first holds Σ exp η over the later topics, so that no sum cancels, and then exp η.
  float length = 0, sum = 0;
  for (int q = quads - 1; q >= 0; q--) {
    const float4 n = counts[q], eta = logits[q];
    const auto pass = [&](int i, float logit) {
      const float later = sum;
      if (4 * q + i < topics) sum += __expf(logit);
      return later;
    };
    float4 after;
    after.w = pass(3, eta.w), after.z = pass(2, eta.z), after.y = pass(1, eta.y), after.x = pass(0, eta.x);
    mixtures[q] = after, length += n.x + n.y + n.z + n.w;
  }

  float before = 0, means[kBlock];
  for (int q = 0; q < quads; q++) {
    if (q % (kBlock / 4) == 0) {
#pragma unroll
      for (float& mean : means) mean = 0;
      add_weights(means, intercepts + q, 1);
#pragma unroll 1
      for (int j = 0; j < quads; j++) {
        const float4 eta = logits[j], *row = prior + 4 * j * quads + q;
        add_weights(means, row, eta.x), add_weights(means, row + quads, eta.y);
        add_weights(means, row + 2 * quads, eta.z), add_weights(means, row + 3 * quads, eta.w);
      }
    }
    const float4 n = counts[q], precision = __ldg(precisions + q);
    float4 eta = logits[q], power = mixtures[q];
    const auto draw = [&](int i, float& logit, float& after, float count, float precision) {
      if (4 * q + i >= topics) return;
      const float offset = __logf(fmaxf(before + after, kLeastRest));
      const float odds = draw_odds<Exact>(random, logit - offset, means[i] - offset, precision, count, length, rounds);
      const float next = fminf(fmaxf(odds + offset, -kMaxLogit), kMaxLogit);
      add_weights(means, prior + (4 * q + i) * quads + q, next - logit);
      logit = next, before += after = __expf(next);
    };
    draw(0, eta.x, power.x, n.x, precision.x), draw(1, eta.y, power.y, n.y, precision.y);
    draw(2, eta.z, power.z, n.z, precision.z), draw(3, eta.w, power.w, n.w, precision.w);
    logits[q] = eta, mixtures[q] = power;
#pragma unroll
    for (int i = 0; i < kBlock - 4; i++) means[i] = means[i + 4];  // The next quad's come first.
  }

  const float scale = 1 / before;
  for (int q = 0; q < quads; q++) {
    const float4 power = mixtures[q], share = {power.x * scale, power.y * scale, power.z * scale, power.w * scale};
    mixtures[q] = share;
    if (!totals) continue;
    const float4 total = totals[d * quads + q];
    totals[d * quads + q] = {total.x + share.x, total.y + share.y, total.z + share.z, total.w + share.w};
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, 6) logits_matched(LOGIT_PARAMETERS) { scan<false>(LOGIT_ARGUMENTS); }
extern "C" __global__ void __launch_bounds__(kThreads, 4) logits_exact(LOGIT_PARAMETERS) { scan<true>(LOGIT_ARGUMENTS); }
