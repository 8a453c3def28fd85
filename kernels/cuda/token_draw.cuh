// Two ways for a group of lanes to draw one token's topic from
//
//   p(k) ∝ (α[k] + n[k]) · W[word,k]
//
// The groups of a warp run in step, each on its own document, and every warp
// function is called by all 32 lanes. What one group needs, the others run
// too, but no group's result depends on it.
//
// A sampler has three methods. fetch(word) announces a document's first word.
// prepare(own) gives each lane one of the next Width tokens. draw(token) returns
// the topic in every lane of the group.
#pragma once

#include "token_random.cuh"
#include "token_table.cuh"

constexpr int kNoTopic = -1;

struct Table {
  const float* __restrict__ cells;
  const TopicInfo* __restrict__ topic;
  const float4* __restrict__ heads;
  const WordInfo* __restrict__ word;
  const Alias* __restrict__ alias;  // draws k in proportion to α[k]
  int topics;
  float smoothing;
  float own_count;  // what a token added to its cell: 1 or 0
  float alpha_sum;
  int rounds;  // of trials, before a draw walks the whole row

  __device__ __forceinline__ float cell(uint32_t w, int k) const { return __ldg(&cells[int64_t(w) * topics + k]); }
};

template <int GroupWidth>
struct Group {
  static constexpr int Width = GroupWidth;

  __device__ __forceinline__ static int lane() { return threadIdx.x % Width; }
  __device__ __forceinline__ static bool owns(int k) { return uint32_t(k) % Width == lane(); }
  __device__ __forceinline__ static int slot(int k) { return uint32_t(k) / Width; }

  template <typename T>
  __device__ __forceinline__ static T from(int source, T value) {
    return __shfl_sync(kFullMask, value, source, Width);
  }

  // The value of the group's first lane for which `chosen` holds, or else `otherwise`.
  __device__ __forceinline__ static int first(bool chosen, int value, int otherwise) {
    const unsigned lanes = __ballot_sync(kFullMask, chosen) & group_mask<Width>();
    value = __shfl_sync(kFullMask, value, (__ffs(lanes) - 1) & (kWarp - 1));
    return lanes ? value : otherwise;
  }
};

// A lane's view of its group's document. A group without one has length 0.
template <int Width, typename Count>
struct Document : Group<Width> {
  Count* counts;  // the lane's own topics' counts, in shared memory, kWarp apart
  const uint32_t* words;
  uint16_t* assigned;
  int length;
  uint64_t key;

  __device__ __forceinline__ Count& count(int slot) const { return counts[slot * kWarp]; }

  // Random bits for token i. Stream 0 is its first draw, 1 its walk of the row, and 2 + r its trials' round r.
  __device__ __forceinline__ uint64_t bits(uint32_t stream, int i, int lane = 0) const {
    return key_at(key, uint64_t(stream) << 32 | uint32_t(i * Width + lane));
  }
};

// A token as the one lane that prepares it sees it.
struct OwnToken {
  uint32_t word;
  int topic;
  float alpha, weight;  // of that topic; the weight includes the token's own count
};

// The token being drawn. Its topic so far has a mass of its own, since its
// weight differs from the table's; that topic's count reads as 0 meanwhile.
struct Token {
  int index, turn;  // in the document, and among the prepared tokens
  bool live;        // false past the document's end
  uint32_t word, next_word;
  int topic;
  float mass;     // of that topic, in the lane that owns it; 0 in the others
  float uniform;  // the same in every lane
};

// A lane's share of a total mass: it covers [end − own, end).
template <int Width>
struct Span {
  float own, end, total;

  __device__ __forceinline__ explicit Span(float mass)
      : own(mass), end(group_scan<Width>(mass)), total(Group<Width>::from(Width - 1, end)) {}

  __device__ __forceinline__ float within(float x) const { return x - (end - own); }

  // The k of the lane that covers x, or kNoTopic for an x past the total.
  __device__ __forceinline__ int choose(float x, int k) const {
    return Group<Width>::first(own > 0 && x < end, k, kNoTopic);
  }
};

// The mass of a topic other than the token's, given α, n and W. A model that
// adds terms to the conditional supplies a type like this one.
struct PlainTerms {
  __device__ __forceinline__ float operator()(int /*k*/, float alpha, float count, float weight) const {
    return (alpha + count) * weight;
  }
};

// Draws by walking the word's whole row twice: to sum it, and to find the topic.
template <typename Doc, typename Terms>
__device__ __forceinline__ int draw_from_row(const Table& table, const Doc& doc, const Token& token, float uniform,
                                             const Terms& terms) {
  const float* row = table.cells + int64_t(token.word) * table.topics;
  const auto mass = [&](int k) {
    const TopicInfo topic = table.topic[k];
    const float weight = table_weight(__ldg(&row[k]), table.smoothing, topic.scale);
    const float other = terms(k, topic.alpha, float(uint32_t(doc.count(Doc::slot(k)))), weight);
    return k == token.topic ? token.mass : other;
  };
  float sum = 0;
#pragma unroll 2
  for (int k = Doc::lane(); k < table.topics; k += Doc::Width) sum += mass(k);
  const Span<Doc::Width> span(sum);
  const float x = uniform * span.total;
  float rest = fmaxf(span.within(x), 0);
  int found = kNoTopic;
#pragma unroll 2
  for (int k = Doc::lane(); k < table.topics; k += Doc::Width) {
    const float m = mass(k);
    if (rest >= 0 && m > 0) found = k;
    rest -= m;
  }
  found = span.choose(x, found);
  return found == kNoTopic ? token.topic : found;
}

// Walks the whole row for every token: right for few topics, and for any terms.
template <typename Doc, typename Terms = PlainTerms>
struct RowSampler {
  const Table& table;
  const Doc& doc;
  Terms terms;

  __device__ __forceinline__ void fetch(uint32_t) {}
  __device__ __forceinline__ void prepare(const OwnToken&) {}
  __device__ __forceinline__ int draw(const Token& token) {
    return draw_from_row(table, doc, token, token.uniform, terms);
  }
};

// Draws by rejection, at a cost that does not grow with the number of topics.
// With z the token's topic so far, the envelope has these parts:
//
//   sure    z's mass, and Σ (n[k] + α[k])·excess[k] over the head's other topics
//   tokens  bound·N: proposes the topic of any of the document's N tokens
//   prior   bound·Σα: proposes k in proportion to α[k]
//
// A proposal other than z is accepted with probability floor[k] / bound. Each
// lane makes one trial a round, and the first lane to succeed wins. Whatever
// ends without a topic is drawn afresh from the whole row, which is also exact.
template <typename Doc>
struct HeadSampler {
  static constexpr int Width = Doc::Width;

  const Table& table;
  const Doc& doc;
  float head[kHeadEntries];
  WordInfo prepared;

  __device__ __forceinline__ void fetch(uint32_t word) {
#pragma unroll
    for (int j = 0; j < kHeadLoads; j++) {
      const float4 part = __ldg(&table.heads[head_index<Width>(word, Doc::lane()) + j * Width]);
      head[4 * j] = part.x, head[4 * j + 1] = part.y, head[4 * j + 2] = part.z, head[4 * j + 3] = part.w;
    }
  }

  // Takes the token's own topic out of the head's prior mass. The difference may
  // cancel, so it is raised past its rounding error; draw_sure rejects the surplus.
  __device__ __forceinline__ void prepare(const OwnToken& own) {
    prepared = table.word[own.word];
    const float excess = head_entry(own.weight, prepared.bound, Doc::slot(own.topic));
    prepared.prior_mass = fmaf(-own.alpha, excess, prepared.prior_mass * (1 + 0x1p-18f));
  }

  __device__ __forceinline__ int draw(const Token& token) {
    const float bound = Doc::from(token.turn, prepared.bound);
    const Masses counted = weigh(token.mass, [&](int slot) { return float(uint32_t(doc.count(slot))); });
    const float sure = counted.span.total + Doc::from(token.turn, prepared.prior_mass);

    // The first proposal and the next head are loaded while other work goes on.
    Trial trial = propose(token, 0, token.live, sure, bound);
    const int sure_topic = draw_sure(token, counted, token.uniform * sure);
    if (token.next_word != token.word) fetch(token.next_word);

    constexpr int kUndecided = -2;
    int topic = token.live ? kUndecided : token.topic;
    for (int round = 1;; round++) {
      topic = Doc::first(topic == kUndecided && accepts(token, trial, bound), trial.sure ? sure_topic : trial.topic, topic);
      if (__all_sync(kFullMask, topic >= 0)) return topic;
      if (round >= table.rounds || __all_sync(kFullMask, topic != kUndecided)) break;
      trial = propose(token, round, topic == kUndecided, sure, bound);
    }
    const int walked = draw_from_row(table, doc, token, key_fraction(doc.bits(1, token.index)), PlainTerms());
    return topic >= 0 ? topic : walked;
  }

  // The lane's running sums of masses: the token's own topic, then each entry of the head.
  struct Masses {
    float upto[kHeadEntries + 1];
    Span<Width> span;
  };

  template <typename Factor>
  __device__ __forceinline__ Masses weigh(float own_mass, Factor factor) const {
    float upto[kHeadEntries + 1] = {own_mass};
#pragma unroll
    for (int j = 0; j < kHeadEntries; j++) upto[j + 1] = fmaf(factor(entry_slot(head[j])), head[j], upto[j]);
    Masses masses = {{}, Span<Width>(upto[kHeadEntries])};
#pragma unroll
    for (int j = 0; j <= kHeadEntries; j++) masses.upto[j] = upto[j];
    return masses;
  }

  // The topic whose mass covers x, or kNoTopic for an x past the total.
  __device__ __forceinline__ int find(const Token& token, const Masses& masses, float x) const {
    const float rest = masses.span.within(x);
    float entry = head[kHeadEntries - 1];
#pragma unroll
    for (int j = kHeadEntries - 2; j >= 0; j--) entry = rest < masses.upto[j + 1] ? head[j] : entry;
    return masses.span.choose(x, rest < masses.upto[0] ? token.topic : entry_slot(entry) * Width + Doc::lane());
  }

  // The topic at x in the sure part. Only an x past the counts' share needs the head's α.
  __device__ __forceinline__ int draw_sure(const Token& token, const Masses& counted, float x) const {
    const int topic = find(token, counted, x);
    const bool past = token.live && topic == kNoTopic;
    if (!__any_sync(kFullMask, past)) return topic;
    const Masses prior = weigh(0, [&](int slot) {
      const int k = slot * Width + Doc::lane();
      return past && k != token.topic ? __ldg(&table.topic[k].alpha) : 0;
    });
    const int by_prior = find(token, prior, x - counted.span.total);
    return past ? by_prior : topic;
  }

  // One lane's point under the envelope. Unless sure, it is accepted if height < floor[topic]·width.
  struct Trial {
    bool sure;
    int topic;
    float height, width;
  };

  __device__ __forceinline__ Trial propose(const Token& token, int round, bool wanted, float sure, float bound) const {
    const uint64_t bits = doc.bits(2 + round, token.index, Doc::lane());
    const float length = float(doc.length), tokens = bound * length;
    const float x = key_fraction(bits) * (sure + tokens + bound * table.alpha_sum) - sure;
    const bool by_token = x < tokens;
    Trial trial = {x < 0, token.topic, by_token ? x : x - tokens, by_token ? length : table.alpha_sum};

    // A trial behind a sure one cannot win, and need not touch memory.
    const unsigned up_to_here = group_mask<Width>() & ((2u << lane_id()) - 1);
    if ((__ballot_sync(kFullMask, trial.sure) & up_to_here) != 0 || !wanted) return trial;
    const uint64_t pick = (bits >> 24) * uint32_t(by_token ? doc.length : table.topics);  // 40 bits of fraction
    const uint32_t index = pick >> 40;
    if (by_token) {
      trial.topic = doc.assigned[index];
    } else {
      const Alias alias = table.alias[index];
      trial.topic = uint32_t(pick >> 8) < alias.keep ? index : alias.other;
    }
    return trial;
  }

  __device__ __forceinline__ bool accepts(const Token& token, const Trial& trial, float bound) const {
    if (trial.topic == token.topic) return trial.sure;
    const float scale = __ldg(&table.topic[trial.topic].scale);
    const float weight = table_weight(table.cell(token.word, trial.topic), table.smoothing, scale);
    return trial.height < (weight - head_entry(weight, bound, Doc::slot(trial.topic))) * trial.width;
  }
};
