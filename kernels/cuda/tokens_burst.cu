// The samplers of bursty documents. With m the counts of the token's word in its document,
//
//   p(k) ∝ g[k]·(B[k]·W[word,k] + m[k]),  g[k] = (α[k] + n[k]) / (n[k] + B[k])
//
// The first part is plain LDA's mass damped by B/(n + B), so that envelope covers
// it. The second is in few topics, and joins the mass that is drawn without rejection.
#include "token_sweep.cuh"

template <typename Count>
struct __align__(2 * sizeof(Count)) BurstCell {
  Count n, m;
};

struct __align__(8) BurstTopic {
  float alpha, burst;
};

// A run is the neighbouring tokens of one word. m counts the current run, unless it has only one token.
template <int Width, typename Count>
struct BurstyDocument : Document<Width, BurstCell<Count>> {
  using Cell = BurstCell<Count>;

  const BurstTopic* topics;
  uint32_t slot_count;
  uint32_t run_start, run_end;
  uint32_t in_run;  // has bit slot % 32 for each of the lane's topics that the run has had

  __device__ __forceinline__ static uint32_t topic_of(uint32_t assignment) { return assignment % kRepeat; }

  __device__ __forceinline__ BurstTopic topic(uint32_t k) const {
    const float2 pair = __ldg(reinterpret_cast<const float2*>(topics) + k);
    return {pair.x, pair.y};
  }

  __device__ __forceinline__ static float share(BurstTopic topic, Count n) {
    return __fdividef(topic.alpha + float(n), float(n) + topic.burst);
  }

  __device__ __forceinline__ void open(const Table& table, uint32_t) {
    slot_count = this->own_slots(table);
    this->count_topics(table, warp_id() * this->slots(table) * this->kSlotBytes, this->length, kRepeat - 1);
  }

  __device__ __forceinline__ bool in_long_run() const { return run_end - run_start > 1; }

  __device__ __forceinline__ void join_run(uint32_t k) {
    if (!this->owns(k)) return;
    this->cell(this->slot(k)).m++;
    in_run |= 1u << this->slot(k) % 32;
  }

  __device__ __forceinline__ void start_run(const Token& token) {
    run_start = token.index, run_end = token.index + 1, in_run = 0;
    if (token.next_word != token.word || run_end == this->length) return;
    join_run(token.topic);
#pragma unroll 1
    do join_run(topic_of(this->assigned[run_end]));
    while (++run_end < this->length && __ldg(this->words + run_end) == token.word);
  }

  // Unlike a plain document's, the count of the token's topic stays in its cell.
  __device__ __forceinline__ float take(const Table&, const Token& token, float, float weight) {
    if (token.live && (token.index == 0 || token.index == run_end)) start_run(token);
    float own = 0;
    if (this->holds(token)) {
      Cell& cell = this->cell(this->slot(token.topic));
      cell.n--, cell.m -= in_long_run();
      own = mass(this->slot(token.topic), 0, weight);
    }
    __syncwarp();  // Any lane's proposal reads the counts.
    return own;
  }

  __device__ __forceinline__ void put(const Token& token, uint32_t drawn) {
    __syncwarp();
    if (token.live && this->owns(drawn)) this->cell(this->slot(drawn)).n++;
    if (token.live && in_long_run()) join_run(drawn);
  }

  // Empties m at the end of a run. Going backwards, what is left of it counts the
  // tokens that each one follows. Training marks the repeats, and takes them out
  // of word_topic, to which the sweep adds every token.
  __device__ __forceinline__ void finish(const Table& table, const Token& token, uint32_t* word_topic) {
    if (!token.live || token.index + 1 != run_end || !in_long_run()) return;
#pragma unroll 1
    for (uint32_t i = run_end; i-- > run_start;) {
      const uint32_t k = this->assigned[i];
      __syncwarp(this->mask);
      if (!this->owns(k)) continue;
      const float before = float(--this->cell(this->slot(k)).m);
      if (before == 0 || !word_topic) continue;
      const float fresh = topic(k).burst * table.weight(token.word, k);
      if (key_fraction(this->bits(Stream::kMarks, i)) * (before + fresh) >= before) continue;
      this->assigned[i] = k + kRepeat;
      atomicSub(&word_topic[uint64_t(token.word) * table.topics + k], 1u);
    }
    __syncwarp(this->mask);
  }

  __device__ __forceinline__ float mass(uint32_t slot, float, float weight) const {
    const BurstTopic t = topic(this->topic_at(slot));
    const Cell cell = this->cell(slot);
    return share(t, cell.n) * fmaf(t.burst, weight, float(cell.m));
  }

  static constexpr float kUnit = kFactorUnit;
  static constexpr bool kHeadLacksPrior = false;

  __device__ __forceinline__ float head_factor(const Token& token, float entry) const {
    const uint32_t k = at_slot<Width>(entry, Width, this->lane);
    const BurstTopic t = topic(k);
    return share(t, this->head_cell(entry).n) * t.burst * (k == token.topic ? 0 : kFactorScale);
  }

  // Calls visit(k, g·m) for the lane's topics in the run, other than the token's.
  template <typename Visit>
  __device__ __forceinline__ void each_repeated(const Token& token, Visit visit) const {
#pragma unroll 1
    for (uint32_t left = token.live ? in_run : 0; left != 0; left &= left - 1) {
#pragma unroll 1
      for (uint32_t slot = __ffs(left) - 1; slot < slot_count; slot += 32) {
        const Cell cell = this->cell(slot);
        const uint32_t k = this->topic_at(slot);
        if (cell.m > 0 && k != token.topic) visit(k, share(topic(k), cell.n) * float(cell.m));
      }
    }
  }

  __device__ __forceinline__ float sure_mass(const Token& token) const {
    float sum = token.mass;
    each_repeated(token, [&](uint32_t, float mass) { sum += mass; });
    return sum;
  }

  __device__ __forceinline__ uint32_t sure_topic(const Token& token, float x) const {
    uint32_t found = token.topic;
    x -= token.mass;
    each_repeated(token, [&](uint32_t k, float mass) {
      if (x >= 0) found = k;
      x -= mass;
    });
    return found;
  }

  __device__ __forceinline__ float damping(uint32_t k) const {
    const float burst = topic(k).burst;
    return __fdividef(burst, float(this->shared_at(this->offset_of(k)).n) + burst);
  }
};

// Shared memory, not registers, limits the blocks at many topics.
#define BURST_KERNEL(name, Sampler, Width, Count)                                                          \
  extern "C" __global__ void __launch_bounds__(128, 4) name(SAMPLE_PARAMETERS, const BurstTopic* bursts) { \
    BurstyDocument<Width, Count> doc = {};                                                                 \
    doc.topics = bursts;                                                                                   \
    sample<Sampler>(doc, SAMPLE_ARGUMENTS);                                                                \
  }

BURST_KERNEL(burst_rows8, RowSampler, 8, uint16_t)
BURST_KERNEL(burst_heads8, HeadSampler, 8, uint16_t)
BURST_KERNEL(burst_heads32, HeadSampler, 32, uint16_t)
// One kernel takes the documents whose counts can pass 65,535, at any number of topics.
BURST_KERNEL(burst_long, RowSampler, 32, uint32_t)
