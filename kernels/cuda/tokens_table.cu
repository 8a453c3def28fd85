// Builds a sweep's table, which token_table.cuh describes, from word-topic counts.
//
// The passes over the cells run on slabs × topics threads. Each stays in one
// column and leaves one partial result, and those are combined in a fixed order.
// They read `counts`, or where that is null, the counts that `cells` holds.
#include "token_random.cuh"
#include "token_table.cuh"

// Copies the counts to the cells and sums their columns.
extern "C" __global__ void sum_columns(const uint32_t* __restrict__ counts, float* __restrict__ cells, int64_t size,
                                       int64_t stride, double* __restrict__ partial) {
  if (grid_thread() >= stride) return;
  double sum = 0;
  if (counts) {
#pragma unroll 4
    for (int64_t i = grid_thread(); i < size; i += stride) sum += cells[i] = float(counts[i]);
  } else {
#pragma unroll 4
    for (int64_t i = grid_thread(); i < size; i += stride) sum += cells[i];
  }
  partial[grid_thread()] = sum;
}

// Gives each topic the scale 1 / (its total + prior_total). One warp a topic.
extern "C" __global__ void scale_columns(const double* partial, int slabs, int topics, double prior_total,
                                         const float* alpha, TopicInfo* topic) {
  const int k = grid_thread() / kWarp;
  if (k >= topics) return;
  double sum = 0;
  for (int slab = lane_id(); slab < slabs; slab += kWarp) sum += partial[slab * topics + k];
  sum = group_sum(sum);
  if (lane_id() == 0) topic[k] = {alpha[k], float(1 / (sum + prior_total))};
}

// Sets each cell to the logarithm of a draw from Gamma(count + beta), and each
// partial result to the logarithm of the sum of its draws.
extern "C" __global__ void draw_columns(const uint32_t* counts, float* cells, int64_t size, int64_t stride, float beta,
                                        uint64_t key, double* partial) {
  if (grid_thread() >= stride) return;
  float largest = -INFINITY;
  double sum = 0;  // of the draws, over exp(largest)
  for (int64_t i = grid_thread(); i < size; i += stride) {
    const float draw = key_log_gamma(key_at(key, i), (counts ? float(counts[i]) : cells[i]) + beta);
    const float ratio = expf(-fabsf(draw - largest));
    sum = draw > largest ? sum * ratio + 1 : sum + ratio;
    largest = fmaxf(largest, draw);
    cells[i] = draw;
  }
  partial[grid_thread()] = largest + log(sum);
}

// Gives each topic the logarithm of the sum of its draws, and the scale 1. One warp a topic.
extern "C" __global__ void total_draws(const double* partial, int slabs, int topics, const float* alpha,
                                       double* log_total, TopicInfo* topic) {
  const int k = grid_thread() / kWarp;
  if (k >= topics) return;
  double largest = partial[k], sum = 0;
  for (int slab = lane_id(); slab < slabs; slab += kWarp) largest = max(largest, partial[slab * topics + k]);
  largest = group_max(largest);
  for (int slab = lane_id(); slab < slabs; slab += kWarp) sum += exp(partial[slab * topics + k] - largest);
  sum = group_sum(sum);
  if (lane_id() != 0) return;
  log_total[k] = largest + log(sum);
  topic[k] = {alpha[k], 1};
}

// Turns the logarithms of the draws into columns that sum to 1.
extern "C" __global__ void normalize_draws(float* cells, int64_t size, int64_t stride, int topics,
                                           const double* log_total) {
  if (grid_thread() >= stride) return;
  const double total = log_total[int(grid_thread()) % topics];
#pragma unroll 4
  for (int64_t i = grid_thread(); i < size; i += stride) cells[i] = expf(float(cells[i] - total));
}

// Writes each word's head and bound. One group a word.
template <int Width>
__device__ __forceinline__ void build_heads(const float* __restrict__ cells, int64_t words, int topics, float smoothing,
                                            const TopicInfo* __restrict__ topic, float4* heads, WordInfo* info) {
  const int64_t word = grid_thread() / Width;
  if (word >= words) return;
  constexpr uint32_t kMask = kSlotMask<Width>;
  const int lane = threadIdx.x % Width;
  const float* row = cells + word * topics;
  const auto weight = [&](int k) { return table_weight(row[k], smoothing, topic[k].scale); };

  // The lane's heaviest topics, in descending order: a weight's top bits, then its slot.
  uint32_t top[kHeadEntries + 1] = {};
#pragma unroll 4
  for (int k = lane; k < topics; k += Width) {
    uint32_t rank = (__float_as_uint(weight(k)) & ~kMask) | uint32_t(k) / Width;
#pragma unroll
    for (uint32_t& held : top) {
      const uint32_t lighter = min(held, rank);
      held = max(held, rank);
      rank = lighter;
    }
  }

  // Packing rounds an excess up. The bound must cover that too, or a floor would be negative.
  const float rounding = fmaxf(__uint_as_float(top[0] | kMask) * ((kMask + 1) * 0x1p-22f), kLeastBound);
  const unsigned group = group_mask<Width>();
  const float bound = group_max<Width>(fmaxf(__uint_as_float(top[kHeadEntries] | kMask), rounding), group);

  float entry[kHeadEntries], prior_mass = 0;
#pragma unroll
  for (int j = 0; j < kHeadEntries; j++) {
    entry[j] = 0;
    if (top[j] == 0) continue;  // The lane has fewer topics.
    const int slot = top[j] & kMask, k = slot * Width + lane;
    const float excess = head_entry<Width>(weight(k), bound, slot);
    prior_mass += topic[k].alpha * excess;
    entry[j] = excess * kHeadScale;
  }
#pragma unroll
  for (int j = 0; j < kHeadLoads; j++)
    head_of<Width>(heads, word, lane)[j * Width] =
        make_float4(entry[4 * j], entry[4 * j + 1], entry[4 * j + 2], entry[4 * j + 3]);
  prior_mass = group_sum<Width>(prior_mass, group);
  if (lane == 0) info[word] = {bound, prior_mass};
}

extern "C" __global__ void build_heads8(const float* cells, int64_t words, int topics, float smoothing,
                                        const TopicInfo* topic, float4* heads, WordInfo* info) {
  build_heads<8>(cells, words, topics, smoothing, topic, heads, info);
}

extern "C" __global__ void build_heads32(const float* cells, int64_t words, int topics, float smoothing,
                                         const TopicInfo* topic, float4* heads, WordInfo* info) {
  build_heads<32>(cells, words, topics, smoothing, topic, heads, info);
}
