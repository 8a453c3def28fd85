// Builds a sweep's table, which token_table.cuh describes, from word-topic counts.
//
// The passes over the cells run on slabs × topics threads. Each stays in one
// column and leaves one partial result, and those are combined in a fixed order.
// They read `counts`, or where that is null, the counts that `cells` holds.
#include "token_random.cuh"
#include "token_table.cuh"

// Every step-th word from first, up to the end of its group.
struct Slab {
  int64_t first, end, step, group;
};

// A thread's part of a column, and the words' priors there: kernels.Priors.Cell.
struct Column {
  Slab slab;
  int topics, k;
  float beta;
  const float *by_word, *by_cell;  // or null

  __device__ __forceinline__ int64_t total_index() const { return slab.group * topics + k; }

  // Calls visit(the cell's index, its prior).
  template <int Unrolled, typename Visit>
  __device__ __forceinline__ void each(Visit visit) const {
    const int64_t end = slab.end * topics, step = slab.step * topics;
    int64_t w = slab.first;
#pragma unroll Unrolled
    for (int64_t i = w * topics + k; i < end; i += step, w += slab.step)
      visit(i, by_cell ? beta * __ldg(by_cell + i) : by_word ? beta * __ldg(by_word + w) : beta);
  }
};

#define COLUMN_PARAMETERS                                                                              \
  const Slab *slabs, int threads, int topics, float beta, const float *by_word, const float *by_topic, \
      const float *by_cell

// Declares `column`, or ends a thread that has none.
#define TAKE_COLUMN                                                                                              \
  if (grid_thread() >= threads) return;                                                                          \
  const int k = int(grid_thread()) % topics;                                                                     \
  const Column column = {slabs[int(grid_thread()) / topics], topics, k, by_topic ? beta * by_topic[k] : beta, by_word, \
                         by_cell}

// Copies the counts to the cells, and sums them with their priors.
extern "C" __global__ void sum_columns(COLUMN_PARAMETERS, const uint32_t* __restrict__ counts,
                                       float* __restrict__ cells, double* __restrict__ partial) {
  TAKE_COLUMN;
  double sum = 0;
  if (counts && !by_word && !by_cell)  // A loop without branches keeps several loads in flight.
    column.each<4>([&](int64_t i, float prior) { sum += (cells[i] = float(counts[i])) + prior; });
  else
    column.each<2>([&](int64_t i, float prior) { sum += (counts ? cells[i] = float(counts[i]) : cells[i]) + prior; });
  partial[grid_thread()] = sum;
}

// A warp's topic and group, in the two kernels that combine the partial results.
// Group g has the slabs from first_slab[g] up to first_slab[g+1].
struct Total {
  int64_t index, first, end;  // The lane's partial results lie kWarp·topics apart.

  __device__ __forceinline__ static Total of(const int64_t* first_slab, int topics) {
    const int64_t index = grid_thread() / kWarp, group = index / topics, k = index % topics;
    return {index, (first_slab[group] + lane_id()) * topics + k, first_slab[group + 1] * topics};
  }
};

// Sets groups × topics scales to 1 / their sums. The topics get them unless `shaped`.
extern "C" __global__ void scale_columns(const double* partial, const int64_t* first_slab, int64_t totals, int topics,
                                         const float* alpha, double* scales, TopicInfo* topic, bool shaped) {
  if (grid_thread() / kWarp >= totals) return;
  const auto [index, first, end] = Total::of(first_slab, topics);
  double sum = 0;
  for (int64_t i = first; i < end; i += kWarp * topics) sum += partial[i];
  sum = group_sum(sum);
  if (lane_id() != 0) return;
  scales[index] = 1 / sum;
  if (index < topics) topic[index] = {alpha[index], shaped ? 1 : float(1 / sum)};
}

// Turns the counts in the cells into weights. less_own, unless null, gets the weights
// with one count less: a sampler's own subtraction would lose a small prior to rounding.
extern "C" __global__ void weigh_cells(COLUMN_PARAMETERS, const double* scales, float* __restrict__ cells,
                                       float* __restrict__ less_own) {
  TAKE_COLUMN;
  const float scale = scales[column.total_index()];
  column.each<2>([&](int64_t i, float prior) {
    if (less_own) less_own[i] = table_weight(fmaxf(cells[i] - 1, 0), prior, scale);
    cells[i] = table_weight(cells[i], prior, scale);
  });
}

// Sets each cell to the logarithm of a draw from Gamma(count + prior), and each
// partial result to the logarithm of the sum of its draws.
extern "C" __global__ void draw_columns(COLUMN_PARAMETERS, const uint32_t* counts, float* cells, uint64_t key,
                                        double* partial) {
  TAKE_COLUMN;
  float largest = -INFINITY;
  double sum = 0;  // of the draws, over exp(largest)
  column.each<1>([&](int64_t i, float prior) {
    const float draw = key_log_gamma(key_at(key, i), (counts ? float(counts[i]) : cells[i]) + prior);
    const float ratio = expf(-fabsf(draw - largest));
    sum = draw > largest ? sum * ratio + 1 : sum + ratio;
    largest = fmaxf(largest, draw);
    cells[i] = draw;
  });
  partial[grid_thread()] = largest + log(sum);
}

// Sets groups × topics logarithms of the sums of the draws, and gives each topic the scale 1.
extern "C" __global__ void total_draws(const double* partial, const int64_t* first_slab, int64_t totals, int topics,
                                       const float* alpha, double* log_total, TopicInfo* topic) {
  if (grid_thread() / kWarp >= totals) return;
  const auto [index, first, end] = Total::of(first_slab, topics);
  double largest = -INFINITY, sum = 0;
  for (int64_t i = first; i < end; i += kWarp * topics) largest = max(largest, partial[i]);
  largest = group_max(largest);
  for (int64_t i = first; i < end; i += kWarp * topics) sum += exp(partial[i] - largest);
  sum = group_sum(sum);
  if (lane_id() != 0) return;
  log_total[index] = largest + log(sum);
  if (index < topics) topic[index] = {alpha[index], 1};
}

// Turns the logarithms of the draws into columns that sum to 1 in each group.
extern "C" __global__ void normalize_draws(COLUMN_PARAMETERS, const double* log_total, float* cells) {
  TAKE_COLUMN;
  const double total = log_total[column.total_index()];
  column.each<4>([&](int64_t i, float) { cells[i] = expf(float(cells[i] - total)); });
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
