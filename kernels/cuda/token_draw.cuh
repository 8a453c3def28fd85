// Two ways for a group of lanes to draw one token's topic from
//
//   p(k) ∝ (α[k] + n[k]) · W[word,k]
//
// or from what the document's type makes of that (token_document.cuh).
//
// The groups of a warp run in step, each on its own document, and every warp
// function is called by all 32 lanes. What one group needs, the others run
// too, but no group's result depends on it.
//
// A sampler has three methods. fetch(word) announces a document's first word.
// prepare(own) gives each lane one of the next Width tokens. draw(token) returns
// the topic in every lane of the group.
#pragma once

#include "token_document.cuh"

// A lane's share of the group's total mass: it covers [start, start + own).
template <int Width>
struct Span {
  float own, start, total;

  __device__ __forceinline__ static Span of(float mass) {
    const float end = group_scan<Width>(mass);
    return {mass, end - mass, Group<Width>::from(Width - 1, end)};
  }

  // The k of the lane that covers x, which is below the total.
  __device__ __forceinline__ int choose(const Group<Width>& group, float x, int k) const {
    return group.last(own > 0 && start <= x, k, kNoTopic);
  }
};

// Draws by walking the word's whole row, to sum it and then to find the topic.
template <int Kept, typename Doc>
__device__ __forceinline__ int draw_from_row(const Table& table, const Doc& doc, const Token& token, float uniform) {
  const float* row = table.row(token.word);
  const auto mass = [&](uint32_t slot) {
    const uint32_t k = slot * Doc::Width + doc.lane;
    const float2 topic = __ldg(reinterpret_cast<const float2*>(table.topic + doc.lane) + slot * Doc::Width);
    const float weight = table_weight(__ldg(row + doc.lane + slot * Doc::Width), table.smoothing, topic.y);
    const float other = doc.mass(slot, topic.x, weight);
    return k == token.topic ? token.mass : other;
  };
  const uint32_t slots = doc.own_slots(table);

  // The first slots' masses stay in registers, so a short row is read once.
  float kept[Kept + 1], sum = 0;
#pragma unroll
  for (int slot = 0; slot < Kept; slot++) sum += kept[slot] = slot < slots ? mass(slot) : 0;
#pragma unroll 2
  for (uint32_t slot = Kept; slot < slots; slot++) sum += mass(slot);
  const auto span = Span<Doc::Width>::of(sum);

  const float x = uniform * span.total;
  float rest = x - span.start;
  uint32_t found = 0;
  const auto pass = [&](uint32_t slot, float m) {
    if (rest >= 0 && m > 0) found = slot;
    rest -= m;
  };
#pragma unroll
  for (int slot = 0; slot < Kept; slot++) pass(slot, kept[slot]);
#pragma unroll 2
  for (uint32_t slot = Kept; slot < slots; slot++) pass(slot, mass(slot));
  const int topic = span.choose(doc, x, found * Doc::Width + doc.lane);
  return topic == kNoTopic ? int(token.topic) : topic;
}

// Walks the whole row for every token: right for few topics, and for any terms.
template <typename Doc>
struct RowSampler {
  static constexpr int kKeptSlots = 4;

  const Table& table;
  const Doc& doc;

  __device__ __forceinline__ void fetch(uint32_t) {}
  __device__ __forceinline__ void prepare(const OwnToken&) {}
  __device__ __forceinline__ int draw(const Token& token) {
    return draw_from_row<kKeptSlots>(table, doc, token, token.uniform);
  }
};

// Draws by rejection, at a cost that does not grow with the number of topics.
// With z the token's topic so far, the envelope has these parts:
//
//   sure    z's mass, and Σ (n[k] + α[k])·excess[k] over the head's other topics
//   tokens  bound·N: proposes the topic of any of the document's N tokens
//   prior   bound·Σα: proposes k in proportion to α[k]
//
// A proposal other than z is accepted with probability floor[k] / bound, times
// the document's damping of k. Each lane makes one trial a round, and the last
// lane to succeed wins. Whatever ends without a topic is drawn afresh from the
// whole row, which is also exact.
template <typename Doc>
struct HeadSampler {
  static constexpr int Width = Doc::Width;
  static constexpr int kUndecided = -2;

  const Table& table;
  const Doc& doc;
  float head[kHeadEntries];
  WordInfo prepared;
  QuickRandom random;

  __device__ __forceinline__ void fetch(uint32_t word) {
#pragma unroll
    for (int j = 0; j < kHeadLoads; j++) {
      const float4 part = __ldg(head_of<Width>(table.heads, word, doc.lane) + j * Width);
      head[4 * j] = part.x, head[4 * j + 1] = part.y, head[4 * j + 2] = part.z, head[4 * j + 3] = part.w;
    }
  }

  // Takes the token's own topic out of the head's prior mass. The difference may
  // cancel, so it is raised past its rounding error; draw_sure rejects the surplus.
  __device__ __forceinline__ void prepare(const OwnToken& own) {
    prepared = table.word[own.word];
    const float excess = head_entry<Width>(own.weight, prepared.bound, Doc::slot(own.topic));
    prepared.prior_mass = fmaf(-own.alpha, excess, prepared.prior_mass * (1 + 0x1p-18f));
    random = {doc.bits(Stream::kTrials, own.index)};
  }

  __device__ __forceinline__ int draw(const Token& token) {
    const float bound = Doc::from(token.index, prepared.bound);
    const Masses counted =
        weigh(doc.sure_mass(token), Doc::kUnit, [&](float entry) { return doc.head_factor(token, entry); });
    float sure = counted.span.total;
    if constexpr (Doc::kHeadLacksPrior) sure += Doc::from(token.index, prepared.prior_mass);

    // The first proposals and the next head are loaded while other work goes on.
    Trial trial = propose(token, token.live, random, sure, bound);
    const int sure_topic = draw_sure(token, counted, token.uniform * sure);
    if (token.next_word != token.word) fetch(token.next_word);
    int topic = settle(token, trial, bound, sure_topic, token.live ? kUndecided : int(token.topic));
    if (__all_sync(kFullMask, topic >= 0)) return topic;

    for (int round = 1; round < table.rounds && __any_sync(kFullMask, topic == kUndecided); round++) {
      QuickRandom ahead = random;
      trial = propose(token, topic == kUndecided, ahead, sure, bound);
      if (topic == kUndecided) random = ahead;  // Another group's rounds must not use up this one's numbers.
      topic = settle(token, trial, bound, sure_topic, topic);
    }
    if (__all_sync(kFullMask, topic >= 0)) return topic;
    const float uniform = key_fraction(doc.bits(Stream::kWalks, token.index));
    const int walked = draw_from_row<0>(table, doc, token, uniform);
    return topic >= 0 ? topic : walked;
  }

  // The lane's running sums of masses, times `unit`: the token's own topic, then each entry of the head.
  struct Masses {
    float upto[kHeadEntries + 1], unit;
    Span<Width> span;
  };

  // factor(entry)·entry is an entry's mass, times `unit`.
  template <typename Factor>
  __device__ __forceinline__ Masses weigh(float own_mass, float unit, Factor factor) const {
    Masses masses = {{own_mass * unit}, unit};
#pragma unroll
    for (int j = 0; j < kHeadEntries; j++) masses.upto[j + 1] = fmaf(factor(head[j]), head[j], masses.upto[j]);
    masses.span = Span<Width>::of(masses.upto[kHeadEntries] * (1 / unit));
    return masses;
  }

  // The topic whose mass covers x, which is below the total.
  __device__ __forceinline__ int find(const Token& token, const Masses& masses, float x) const {
    const float rest = (x - masses.span.start) * masses.unit;
    float entry = head[kHeadEntries - 1];
#pragma unroll
    for (int j = kHeadEntries - 2; j >= 0; j--) entry = rest < masses.upto[j + 1] ? head[j] : entry;
    const uint32_t topic = rest < masses.upto[0] ? doc.sure_topic(token, x - masses.span.start)
                                                 : at_slot<Width>(entry, Width, doc.lane);
    return masses.span.choose(doc, x, topic);
  }

  // The topic at x in the sure part. Only an x past the counts' share needs the head's α.
  __device__ __forceinline__ int draw_sure(const Token& token, const Masses& counted, float x) const {
    const int topic = find(token, counted, x);
    const bool past = token.live && x >= counted.span.total;
    if (!Doc::kHeadLacksPrior || !__any_sync(kFullMask, past)) return topic;
    constexpr float kShrink = 0x1p-100f;  // keeps α·kShrink normal, and the masses finite
    const Masses prior = weigh(0, kHeadScale * kShrink, [&](float entry) {
      const uint32_t k = at_slot<Width>(entry, past ? Width : 0, doc.lane);  // The other groups stay on one line.
      return __ldg(&table.topic[k].alpha) * (k == token.topic ? 0 : kShrink);
    });
    x -= counted.span.total;
    const int by_prior = find(token, prior, x);
    return !past ? topic : x < prior.span.total ? by_prior : kNoTopic;
  }

  // One lane's point under the envelope. It proposes `column` if coin < choice.keep,
  // and else choice.other. That is accepted if height < floor[topic]·width.
  struct Trial {
    bool any_sure;  // in the group
    uint32_t column, coin;
    Alias choice;
    float height, width;
  };

  __device__ __forceinline__ Trial propose(const Token& token, bool wanted, QuickRandom& source, float sure,
                                           float bound) const {
    const uint32_t low = source.next(), high = source.next();
    const float length = doc.counted_length(), prior_sum = doc.prior_sum(table), tokens = bound * length;
    const float x = key_fraction(low) * (sure + tokens + bound * prior_sum) - sure;
    const bool by_token = x < tokens;

    // The bits that x left make a fraction of 40 bits, to pick among 2²⁴ tokens evenly.
    const uint32_t range = by_token ? doc.length : table.topics;
    const uint64_t pick = uint64_t(high) * range + __umulhi(low & 0xff000000, range);

    // A trial before a sure one cannot win. It proposes the token's own topic, which costs no load.
    const unsigned sure_lanes = doc.where(x < 0);
    Trial trial = {wanted && sure_lanes != 0, uint32_t(pick >> 32), uint32_t(pick), {0, token.topic},
                   by_token ? x : x - tokens, by_token ? length : prior_sum};
    wanted &= sure_lanes >> lane_id() == 0;
    if (wanted && by_token) trial.choice.other = Doc::topic_of(doc.assigned[trial.column]);
    if (wanted && !by_token) trial.choice = doc.choose_by_prior(table, trial.column, high, token.topic);
    return trial;
  }

  // The winner of a round of trials, or else `otherwise`.
  __device__ __forceinline__ int settle(const Token& token, const Trial& trial, float bound, int sure_topic,
                                        int otherwise) const {
    const uint32_t k = trial.coin < trial.choice.keep ? trial.column : trial.choice.other;
    float weight = 0, width = trial.width;
    if (k != token.topic) weight = table.weight(token.word, k), width *= doc.damping(k);
    const float floor = weight - head_entry<Width>(weight, bound, Doc::slot(k));
    return doc.last(k != token.topic && trial.height < floor * width, k, trial.any_sure ? sure_topic : otherwise);
  }
};
