// The token kernel: sweeps over documents, for training and for inference.
//
// A group of lanes takes one document and keeps its topic counts in shared
// memory, as slots × 32 lanes for each warp. During a sweep a lane touches only
// its own topics' counts. `order` lists the documents longest first, so the
// groups of a warp finish together and the launch ends on short work.
#include "token_draw.cuh"

// Sets the warp's counts, which are `bytes` of shared memory from `first`.
template <int Width, typename Count>
__device__ __forceinline__ void count_topics(const Document<Width, Count>& doc, uint32_t first, uint32_t bytes) {
  for (uint32_t i = lane_id(); i < bytes / 16; i += kWarp) dynamic_shared<uint4>()[first / 16 + i] = {};
  __syncwarp();
  const uint32_t group_counts = doc.counts - doc.lane * sizeof(Count);
#pragma unroll 4
  for (uint32_t i = doc.lane; i < doc.length; i += Width) {
    const uint32_t k = doc.assigned[i], at = group_counts + doc.slot(k) * doc.kSlotBytes + k % Width * sizeof(Count);
    atomicAdd(&dynamic_shared<uint32_t>()[at / 4], 1u << at % 4 * 8);  // Atomics take whole words.
  }
  __syncwarp();
}

// Redraws each token's topic in turn. The lanes load and prepare Width tokens
// at once, one each, and then draw them one after another, together.
// Then each lane calls record(its token, the new topic).
template <typename Sampler, typename Doc, typename Record>
__device__ __forceinline__ void sweep(const Table& table, const Doc& doc, uint32_t longest, Record record) {
  constexpr int Width = Doc::Width;
  const auto word_at = [&](uint32_t i) { return i < doc.length ? __ldg(&doc.words[i]) : 0; };
  const auto topic_at = [&](uint32_t i) { return i < doc.length ? doc.assigned[i] : 0u; };

  uint32_t later_word = word_at(doc.lane), later_topic = topic_at(doc.lane);
  Token token = {};
  token.next_word = Doc::from(0, later_word);
  Sampler sampler = {table, doc};
  sampler.fetch(token.next_word);

  while (token.index < longest) {
    const float cell = __ldg(table.row(later_word) + later_topic);
    const TopicInfo topic = table.topic[later_topic];
    const OwnToken own = {token.index + doc.lane, later_word, later_topic, topic.alpha,
                          table_weight(cell, table.smoothing, topic.scale)};
    later_word = word_at(own.index + Width);
    later_topic = topic_at(own.index + Width);
    sampler.prepare(own);
    const float weight = table_weight(fmaxf(cell - table.own_count, 0), table.smoothing, topic.scale);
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

      const bool owner = token.live && doc.owns(token.topic);
      auto& count = doc.count(Doc::slot(token.topic));
      const uint32_t others = count - 1;
      const float mass = (Doc::from(token.index, own.alpha) + float(others)) * Doc::from(token.index, weight);
      token.mass = owner ? mass : 0;
      if (owner) count = 0;
      const uint32_t drawn = sampler.draw(token);
      if (owner) count = others;
      if (token.live && doc.owns(drawn)) doc.count(Doc::slot(drawn))++;

      __syncwarp();  // The other lanes' proposals read the assignments.
      if (token.live && own.index == token.index && drawn != own.topic) doc.assigned[own.index] = own_draw = drawn;
      __syncwarp();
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
template <template <typename...> class Sampler, int Width, typename Count>
__device__ __forceinline__ void sample(const Corpus& corpus, const Table& table, const DocKeys& keys, int burn,
                                       int sweeps, uint32_t* word_topic, unsigned long long* doc_topic) {
  const uint32_t place = grid_thread() / Width, id = corpus.order[min(place, corpus.docs - 1)];
  const int64_t start = corpus.offsets[id];
  Document<Width, Count> doc;
  const uint32_t bytes = (table.topics + Width - 1) / Width * doc.kSlotBytes, first = warp_id() * bytes;
  doc.counts = first + lane_id() * sizeof(Count);
  doc.words = corpus.words + start;
  doc.assigned = corpus.assigned + start;
  doc.length = place < corpus.docs ? corpus.offsets[id + 1] - start : 0;
  const uint32_t longest = __shfl_sync(kFullMask, doc.length, 0);
  if (longest == 0) return;

  count_topics(doc, first, bytes);
  for (int done = 0; done < sweeps; done++) {
    doc.key = keys.at(id, done + 1);
    sweep<Sampler<Document<Width, Count>>>(table, doc, longest, [&](const OwnToken& own, uint32_t drawn) {
      if (done >= burn) atomicAdd(&doc_topic[uint64_t(id) * table.topics + drawn], 1ull);
      if (!word_topic || drawn == own.topic) return;
      uint32_t* row = word_topic + uint64_t(own.word) * table.topics;
      atomicSub(&row[own.topic], 1u);
      atomicAdd(&row[drawn], 1u);
    });
  }
}

// Six blocks of 128 threads fill an H100's shared memory at 1,024 topics, and leave a thread 80 registers.
#define SAMPLE_KERNEL(name, Sampler, Width, Count)                                                                  \
  extern "C" __global__ void __launch_bounds__(128, 6)                                                              \
      name(const uint32_t* order, uint32_t docs, const int64_t* offsets, const uint32_t* words, uint16_t* assigned,   \
           const float* cells, const TopicInfo* topic, const float4* heads, const WordInfo* word,                   \
           const Alias* alias, uint32_t topics, float smoothing, float own_count, float alpha_sum, int rounds,           \
           const uint64_t* doc_keys, uint64_t key, int64_t first_doc, int burn, int sweeps, uint32_t* word_topic,   \
           unsigned long long* doc_topic) {                                                                         \
    sample<Sampler, Width, Count>({order, docs, offsets, words, assigned},                                          \
                                  {cells, topic, heads, word, alias, topics, smoothing, own_count, alpha_sum,       \
                                   rounds},                                                                         \
                                  {doc_keys, key, first_doc}, burn, sweeps, word_topic, doc_topic);                 \
  }

// The `long` kernels take the documents whose counts can pass 65,535.
SAMPLE_KERNEL(rows8, RowSampler, 8, uint16_t)
SAMPLE_KERNEL(rows8_long, RowSampler, 8, uint32_t)
SAMPLE_KERNEL(heads8, HeadSampler, 8, uint16_t)
SAMPLE_KERNEL(heads8_long, HeadSampler, 8, uint32_t)
SAMPLE_KERNEL(heads32, HeadSampler, 32, uint16_t)
SAMPLE_KERNEL(heads32_long, HeadSampler, 32, uint32_t)
