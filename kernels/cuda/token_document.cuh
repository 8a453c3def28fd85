// What the samplers know of the table, a token and a document.
//
// A document's type says what the conditional is. Document is plain LDA's, and
// a type with terms derives from it and hides the methods that it changes.
#pragma once

#include "token_random.cuh"
#include "token_table.cuh"

constexpr int kNoTopic = -1;

struct Table {
  const float* __restrict__ cells;
  const float* __restrict__ less_own;  // each weight less one count, or null if the cells are counts
  const TopicInfo* __restrict__ topic;
  const float4* __restrict__ heads;
  const WordInfo* __restrict__ word;
  const Alias* __restrict__ alias;  // draws k in proportion to α[k]
  uint32_t topics;
  float smoothing;
  float own_count;  // what a token added to its cell: 1 or 0
  float alpha_sum;
  int rounds;  // of trials, before a draw walks the whole row

  __device__ __forceinline__ const float* row(uint32_t w) const {
    return reinterpret_cast<const float*>(reinterpret_cast<const char*>(cells) + uint64_t(w) * (topics * 4));
  }
  __device__ __forceinline__ float weight(uint32_t w, uint32_t k) const {
    return table_weight(__ldg(row(w) + k), smoothing, __ldg(&topic[k].scale));
  }
};

template <int GroupWidth>
struct Group {
  static constexpr int Width = GroupWidth;

  uint32_t lane = threadIdx.x % Width;
  unsigned mask = group_mask<Width>();

  __device__ __forceinline__ bool owns(uint32_t k) const { return k % Width == lane; }
  __device__ __forceinline__ static uint32_t slot(uint32_t k) { return k / Width; }
  __device__ __forceinline__ uint32_t topic_at(uint32_t slot) const { return slot * Width + lane; }
  // The slots of the lane that has most, and of this one.
  __device__ __forceinline__ static uint32_t slots(const Table& table) { return (table.topics + Width - 1) / Width; }
  __device__ __forceinline__ uint32_t own_slots(const Table& table) const {
    return (table.topics + Width - 1 - lane) / Width;
  }

  // The value of lane source % Width.
  template <typename T>
  __device__ __forceinline__ static T from(int source, T value) {
    return __shfl_sync(kFullMask, value, source, Width);
  }

  // The group's lanes for which `holds` does, as bits of the warp.
  __device__ __forceinline__ unsigned where(bool holds) const { return __ballot_sync(kFullMask, holds) & mask; }

  // The value of the group's last lane for which `chosen` holds, or else `otherwise`.
  __device__ __forceinline__ int last(bool chosen, int value, int otherwise) const {
    const unsigned lanes = where(chosen);
    value = from(31 - __clz(lanes), value);
    return lanes ? value : otherwise;
  }
};

// What a document's random numbers are for.
enum class Stream : uint64_t { kTokens, kTrials, kWalks, kMarks };

// A token as the one lane that prepares it sees it.
struct OwnToken {
  uint32_t index, word, topic;
  uint32_t assigned;    // the topic, with any mark
  float alpha, weight;  // of that topic; the weight includes the token's own count
};

// The token being drawn. Its topic so far has a mass of its own, since its
// weight differs from the table's; that topic's head factor is 0 meanwhile.
struct Token {
  uint32_t index;
  bool live;  // false past the document's end
  uint32_t word, next_word, topic;
  float mass;     // of that topic, in the lane that owns it; 0 in the others
  float uniform;  // the same in every lane
};

// A lane's view of its group's document. A group without one has length 0.
// Each topic has a Cell of shared memory, as slots × 32 lanes for each warp.
// During a sweep a lane changes only its own topics' cells.
template <int Width, typename Cell>
struct Document : Group<Width> {
  static constexpr uint32_t kSlotBytes = kWarp * sizeof(Cell);

  uint32_t cells;  // the offset in shared memory of the lane's cell for slot 0
  const uint32_t* words;
  uint16_t* assigned;
  uint32_t length;
  uint64_t key;
  // While a token is drawn: whether this lane has its topic, and that topic's count.
  bool held;
  uint32_t others;

  template <typename T = Cell>
  __device__ __forceinline__ static T& shared_at(uint32_t offset) {
    return *reinterpret_cast<T*>(dynamic_shared<char>() + offset);
  }
  __device__ __forceinline__ Cell& cell(uint32_t slot) const { return shared_at(cells + slot * kSlotBytes); }
  __device__ __forceinline__ Cell& head_cell(float entry) const {
    return shared_at(at_slot<Width>(entry, kSlotBytes, cells));
  }
  // The offset of any lane's topic.
  __device__ __forceinline__ uint32_t offset_of(uint32_t k) const {
    return cells + this->slot(k) * kSlotBytes + (k % Width - this->lane) * uint32_t(sizeof(Cell));
  }

  __device__ __forceinline__ uint64_t bits(Stream stream, uint32_t i) const {
    return key_at(key, uint64_t(stream) << 32 | i);
  }

  // Clears the warp's cells, which begin at `first`, and counts the first `tokens` in them as integers.
  __device__ __forceinline__ void count_topics(const Table& table, uint32_t first, uint32_t tokens, uint32_t mask) {
    cells = first + lane_id() * sizeof(Cell);
    for (uint32_t i = lane_id(); i < this->slots(table) * kSlotBytes / 16; i += kWarp)
      dynamic_shared<uint4>()[first / 16 + i] = {};
    __syncwarp();
#pragma unroll 4
    for (uint32_t i = this->lane; i < tokens; i += Width) {
      const uint32_t at = offset_of(assigned[i] & mask);
      atomicAdd(&dynamic_shared<uint32_t>()[at / 4], 1u << at % 4 * 8);  // Atomics take whole words.
    }
    __syncwarp();
  }

  // The sweep calls these, in every lane of the warp.

  // Sets up shared memory for the corpus's document `id`.
  __device__ __forceinline__ void open(const Table& table, uint32_t /*id*/) {
    count_topics(table, warp_id() * this->slots(table) * kSlotBytes, length, ~0u);
  }
  __device__ __forceinline__ static uint32_t topic_of(uint32_t assignment) { return assignment; }
  __device__ __forceinline__ float prior(uint32_t /*k*/, float alpha) const { return alpha; }
  // Takes the token out, given its topic's prior and weight, and returns Token::mass.
  __device__ __forceinline__ float take(const Table&, const Token& token, float alpha, float weight) {
    held = holds(token);
    Cell& count = cell(this->slot(token.topic));
    others = count - 1;
    const float mass = (alpha + float(others)) * weight;
    if (held) count = 0;
    return held ? mass : 0;
  }
  __device__ __forceinline__ void put(const Token& token, uint32_t drawn) {
    if (held) cell(this->slot(token.topic)) = others;
    if (token.live && this->owns(drawn)) cell(this->slot(drawn))++;
  }
  // Follows the store of the token's new topic.
  __device__ __forceinline__ void finish(const Table&, const Token&, uint32_t* /*word_topic*/) {}

  __device__ __forceinline__ bool holds(const Token& token) const { return token.live && this->owns(token.topic); }

  // A walk of the row calls this: the mass of one of the lane's topics, other than the token's.
  __device__ __forceinline__ float mass(uint32_t slot, float alpha, float weight) const {
    return (alpha + float(cell(slot))) * weight;
  }

  // The rejection sampler calls the rest.

  // head_factor(entry)·entry is a head entry's mass times kUnit: here, without the part that α gives.
  static constexpr float kUnit = kHeadUnit;
  static constexpr bool kHeadLacksPrior = true;
  __device__ __forceinline__ float head_factor(const Token&, float entry) const {
    return __uint_as_float(head_cell(entry));
  }
  // The lane's mass that the table's weights do not give, and the topic at x in it.
  __device__ __forceinline__ float sure_mass(const Token& token) const { return token.mass; }
  __device__ __forceinline__ uint32_t sure_topic(const Token& token, float /*x*/) const { return token.topic; }
  // Σn and Σα, as the envelope has them.
  __device__ __forceinline__ float counted_length() const { return float(length); }
  __device__ __forceinline__ float prior_sum(const Table& table) const { return table.alpha_sum; }
  // A choice in proportion to the prior, from a uniform column or from 32 random bits.
  __device__ __forceinline__ Alias choose_by_prior(const Table& table, uint32_t column, uint32_t /*bits*/,
                                                   uint32_t /*otherwise*/) const {
    return table.alias[column];
  }
  // Topic k's mass over (α[k] + n[k])·W[k], which is at most 1.
  __device__ __forceinline__ float damping(uint32_t /*k*/) const { return 1; }
};

// A head factor that is a float is scaled by kFactorScale, which keeps its product with a stored entry finite.
constexpr float kFactorScale = 0x1p-26f, kFactorUnit = kHeadScale * kFactorScale;
