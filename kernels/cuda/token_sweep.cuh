// The token kernel: sweeps over documents, for training and for inference.
//
// A group of lanes takes one document. `order` lists the documents longest
// first, so the groups of a warp finish together and the launch ends on short work.
#pragma once

#include "token_draw.cuh"

// Redraws each token's topic in turn. The lanes load and prepare Width tokens
// at once, one each, and then draw them one after another, together.
// Then each lane calls record(its token, the new topic).
template <typename Sampler, typename Doc, typename Record>
__device__ __forceinline__ void sweep(const Table& table, Doc& doc, uint32_t longest, uint32_t* word_topic,
                                      Record record) {
  constexpr int Width = Doc::Width;
  const auto word_at = [&](uint32_t i) { return i < doc.length ? __ldg(&doc.words[i]) : 0; };
  const auto assigned_at = [&](uint32_t i) { return i < doc.length ? doc.assigned[i] : 0u; };

  uint32_t later_word = word_at(doc.lane), later_assigned = assigned_at(doc.lane);
  Token token = {};
  token.next_word = Doc::from(0, later_word);
  Sampler sampler = {table, doc};
  sampler.fetch(token.next_word);

  while (token.index < longest) {
    const uint32_t k = Doc::topic_of(later_assigned);
    const float* at = table.row(later_word) + k;
    const float cell = __ldg(at), own_cell = table.less_own ? __ldg(table.less_own + (at - table.cells)) : cell;
    const TopicInfo topic = table.topic[k];
    const OwnToken own = {token.index + doc.lane, later_word, k, later_assigned, doc.prior(k, topic.alpha),
                          table_weight(cell, table.smoothing, topic.scale)};
    later_word = word_at(own.index + Width);
    later_assigned = assigned_at(own.index + Width);
    sampler.prepare(own);
    float weight = table_weight(fmaxf(own_cell - table.own_count, 0), table.smoothing, topic.scale);
    if (own.assigned != k) weight = own.weight;  // A repeat is not in the table.
    const float uniform = key_fraction(doc.bits(Stream::kTokens, own.index));

    uint32_t own_draw = own.topic;
    const uint32_t end = min(token.index + Width, longest);
#pragma unroll 1
    do {
      token.live = token.index < doc.length;
      token.word = token.next_word;
      token.next_word = Doc::from(token.index + 1, own.index > token.index ? own.word : later_word);
      token.topic = Doc::from(token.index, own.topic);
      token.uniform = Doc::from(token.index, uniform);

      token.mass = doc.take(table, token, Doc::from(token.index, own.alpha), Doc::from(token.index, weight));
      const uint32_t drawn = sampler.draw(token);
      doc.put(token, drawn);

      __syncwarp();  // The other lanes' proposals read the assignments.
      if (token.live && own.index == token.index && drawn != own.assigned) doc.assigned[own.index] = own_draw = drawn;
      __syncwarp();
      doc.finish(table, token, word_topic);
    } while (++token.index < end);

    if (own.index < doc.length) record(own, own_draw);
  }
}

// The key of a document's draws in one sweep. Inference gives each document a
// key of its own, and training gives the sweep's.
struct DocKeys {
  const uint64_t* own;  // or null
  uint64_t shared;
  int64_t first_doc;

  __device__ __forceinline__ uint64_t at(int64_t doc, int sweep) const {
    return key_at(own ? own[doc] : shared, own ? sweep : first_doc + doc);
  }
};

struct Corpus {
  const uint32_t* order;
  uint32_t docs;  // in `order`
  const int64_t* offsets;
  const uint32_t* words;
  uint16_t* assigned;
};

// Makes sweeps 1 to `sweeps`. Those after `burn` add to doc_topic, which is documents × topics.
// word_topic, unless null, follows the tokens that change topic.
template <template <typename> class Sampler, typename Doc>
__device__ __forceinline__ void sample(Doc doc, const Corpus& corpus, const Table& table, const DocKeys& keys, int burn,
                                       int sweeps, uint32_t* word_topic, unsigned long long* doc_topic) {
  const uint32_t place = grid_thread() / Doc::Width, id = corpus.order[min(place, corpus.docs - 1)];
  const int64_t start = corpus.offsets[id];
  doc.words = corpus.words + start;
  doc.assigned = corpus.assigned + start;
  doc.length = place < corpus.docs ? corpus.offsets[id + 1] - start : 0;
  const uint32_t longest = __shfl_sync(kFullMask, doc.length, 0);
  if (longest == 0) return;

  doc.open(table, id);
  for (int done = 0; done < sweeps; done++) {
    doc.key = keys.at(id, done + 1);
    sweep<Sampler<Doc>>(table, doc, longest, word_topic, [&](const OwnToken& own, uint32_t drawn) {
      if (done >= burn) atomicAdd(&doc_topic[uint64_t(id) * table.topics + drawn], 1ull);
      if (!word_topic || drawn == own.assigned) return;
      uint32_t* row = word_topic + uint64_t(own.word) * table.topics;
      if (own.assigned == own.topic) atomicSub(&row[own.topic], 1u);
      atomicAdd(&row[drawn], 1u);
    });
  }
}

// What every sampler takes, before the parameters of its terms, and how it passes them to sample.
#define SAMPLE_PARAMETERS                                                                                          \
  const uint32_t *order, uint32_t docs, const int64_t *offsets, const uint32_t *words, uint16_t *assigned,         \
      const float *cells, const float *less_own, const TopicInfo *topic, const float4 *heads, const WordInfo *word, \
      const Alias *alias, uint32_t topics, float smoothing, float own_count, float alpha_sum, int rounds,          \
      const uint64_t *doc_keys, uint64_t key, int64_t first_doc, int burn, int sweeps, uint32_t *word_topic,       \
      unsigned long long *doc_topic
#define SAMPLE_ARGUMENTS                                                                         \
  {order, docs, offsets, words, assigned},                                                       \
      {cells, less_own, topic, heads, word, alias, topics, smoothing, own_count, alpha_sum, rounds}, \
      {doc_keys, key, first_doc}, burn, sweeps, word_topic, doc_topic
