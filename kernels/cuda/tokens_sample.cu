// The token kernel: sweeps over documents, for training and for inference.
//
// A group of lanes takes one document and keeps its topic counts in shared
// memory, as slots × 32 lanes for each warp. During a sweep a lane touches only
// its own topics' counts. `order` lists the documents longest first, so the
// groups of a warp finish together and the launch ends on short work.
#include "token_draw.cuh"

// Where a sweep's draws are added up. Either may be null.
struct Totals {
  uint32_t* word_topic;           // words × topics, kept equal to the assignments
  unsigned long long* doc_topic;  // this document's row
};

// Fills the warp's shared memory, which starts at `shared`, with its documents' counts.
template <int Width, typename Count>
__device__ __forceinline__ void count_topics(const Document<Width, Count>& doc, uint32_t* shared, int size) {
  for (int i = lane_id(); i < size; i += kWarp) shared[i] = 0;
  __syncwarp();
  constexpr uint32_t kPerWord = 4 / sizeof(Count);  // Atomics need whole words.
#pragma unroll 4
  for (int i = doc.lane(); i < doc.length; i += Width) {
    const uint32_t k = doc.assigned[i], at = k / Width * kWarp + (lane_id() - doc.lane()) + k % Width;
    atomicAdd(&shared[at / kPerWord], 1u << (at % kPerWord * 16));
  }
  __syncwarp();
}

// Redraws each token's topic in turn. The lanes load and prepare Width tokens
// at once, one each, and then draw them one after another, together.
template <typename Sampler, typename Doc>
__device__ __forceinline__ void sweep(const Table& table, const Doc& doc, int longest, const Totals& totals) {
  constexpr int Width = Doc::Width;
  const int lane = Doc::lane();
  const auto word_at = [&](int i) { return i < doc.length ? __ldg(&doc.words[i]) : 0; };
  const auto topic_at = [&](int i) { return i < doc.length ? int(doc.assigned[i]) : 0; };

  uint32_t later_word = word_at(lane);
  int later_topic = topic_at(lane);
  Token token;
  token.next_word = Doc::from(0, later_word);
  Sampler sampler = {table, doc};
  sampler.fetch(token.next_word);

  for (int first = 0; first < longest; first += Width) {
    const float cell = table.cell(later_word, later_topic);
    const TopicInfo topic = table.topic[later_topic];
    const OwnToken own = {later_word, later_topic, topic.alpha, table_weight(cell, table.smoothing, topic.scale)};
    later_word = word_at(first + Width + lane);
    later_topic = topic_at(first + Width + lane);
    sampler.prepare(own);
    const float weight = table_weight(fmaxf(cell - table.own_count, 0), table.smoothing, topic.scale);
    const float uniform = key_fraction(doc.bits(0, first + lane));

    int own_draw = own.topic;
    const int turns = min(Width, longest - first);
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
      token.index = first + turn;
      token.turn = turn;
      token.live = token.index < doc.length;
      token.word = token.next_word;
      token.next_word = Doc::from((turn + 1) % Width, lane > turn ? own.word : later_word);
      token.topic = Doc::from(turn, own.topic);
      token.uniform = Doc::from(turn, uniform);

      const bool owner = token.live && Doc::owns(token.topic);
      auto& count = doc.count(Doc::slot(token.topic));
      const uint32_t others = count - 1;
      const float mass = (Doc::from(turn, own.alpha) + float(others)) * Doc::from(turn, weight);
      token.mass = owner ? mass : 0;
      if (owner) count = 0;
      const int drawn = sampler.draw(token);
      if (owner) count = others;
      if (token.live && Doc::owns(drawn)) doc.count(Doc::slot(drawn))++;

      __syncwarp();  // The other lanes' proposals read the assignments.
      if (token.live && lane == turn && drawn != own.topic) doc.assigned[token.index] = own_draw = drawn;
      __syncwarp();
    }

    if (totals.word_topic && own_draw != own.topic) {
      uint32_t* row = totals.word_topic + int64_t(own.word) * table.topics;
      atomicSub(&row[own.topic], 1u);
      atomicAdd(&row[own_draw], 1u);
    }
    if (totals.doc_topic && first + lane < doc.length) atomicAdd(&totals.doc_topic[own_draw], 1ull);
  }
}

struct Corpus {
  const int64_t* order;
  int64_t docs;  // in `order`
  const int64_t* offsets;
  const uint32_t* words;
  uint16_t* assigned;
};

// Makes sweeps 1 to `sweeps`. Those after `burn` add to doc_topic, which is documents × topics.
template <template <typename...> class Sampler, int Width, typename Count>
__device__ __forceinline__ void sample(const Corpus& corpus, const Table& table, const DocKeys& keys, int burn,
                                       int sweeps, uint32_t* word_topic, unsigned long long* doc_topic) {
  const int64_t place = grid_thread() / Width;
  const int64_t id = corpus.order[min(place, corpus.docs - 1)], start = corpus.offsets[id];
  const int size = (table.topics + Width - 1) / Width * kWarp * int(sizeof(Count)) / 4;
  uint32_t* shared = dynamic_shared<uint32_t>() + warp_id() * size;

  Document<Width, Count> doc;
  doc.counts = reinterpret_cast<Count*>(shared) + lane_id();
  doc.words = corpus.words + start;
  doc.assigned = corpus.assigned + start;
  doc.length = place < corpus.docs ? corpus.offsets[id + 1] - start : 0;
  const int longest = __shfl_sync(kFullMask, doc.length, 0);
  if (longest == 0) return;

  count_topics(doc, shared, size);
  for (int done = 0; done < sweeps; done++) {
    doc.key = keys.at(id, done + 1);
    const Totals totals = {word_topic, done >= burn ? doc_topic + id * table.topics : nullptr};
    sweep<Sampler<Document<Width, Count>>>(table, doc, longest, totals);
  }
}

// Six blocks of 128 threads fill an H100's shared memory at 1,024 topics, and leave a thread 80 registers.
#define SAMPLE_KERNEL(name, Sampler, Width, Count)                                                                  \
  extern "C" __global__ void __launch_bounds__(128, 6)                                                              \
      name(const int64_t* order, int64_t docs, const int64_t* offsets, const uint32_t* words, uint16_t* assigned,   \
           const float* cells, const TopicInfo* topic, const float4* heads, const WordInfo* word,                   \
           const Alias* alias, int topics, float smoothing, float own_count, float alpha_sum, int rounds,           \
           const uint64_t* doc_keys, uint64_t key, int64_t first_doc, int burn, int sweeps, uint32_t* word_topic,   \
           unsigned long long* doc_topic) {                                                                         \
    sample<Sampler, Width, Count>({order, docs, offsets, words, assigned},                                          \
                                  {cells, topic, heads, word, alias, topics, smoothing, own_count, alpha_sum, rounds}, \
                                  {doc_keys, key, first_doc}, burn, sweeps, word_topic, doc_topic);                 \
  }

// The `long` kernels take the documents whose counts can pass 65,535.
SAMPLE_KERNEL(rows8, RowSampler, 8, uint16_t)
SAMPLE_KERNEL(rows8_long, RowSampler, 8, uint32_t)
SAMPLE_KERNEL(heads8, HeadSampler, 8, uint16_t)
SAMPLE_KERNEL(heads8_long, HeadSampler, 8, uint32_t)
SAMPLE_KERNEL(heads32, HeadSampler, 32, uint16_t)
SAMPLE_KERNEL(heads32_long, HeadSampler, 32, uint32_t)
