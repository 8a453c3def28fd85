// Starts, counts and summarises the tokens' topics. Word-topic counts are a
// dense words × topics array. Integer atomics give the same sums in any order.
#include "token_random.cuh"
#include "token_table.cuh"

using Tally = unsigned long long;

// Gives each token its first topic. One warp a document.
extern "C" __global__ void start_topics(const int64_t* offsets, int64_t docs, int topics, uint64_t key,
                                        int64_t first_doc, uint16_t* assigned) {
  const int64_t doc = grid_thread() / kWarp;
  if (doc >= docs) return;
  const uint64_t doc_key = key_at(key, first_doc + doc);
  const int64_t first = offsets[doc];
  const int length = offsets[doc + 1] - first;
  for (int i = lane_id(); i < length; i += kWarp) assigned[first + i] = key_below(key_at(doc_key, i), topics);
}

// Adds every token but the repeats to the counts.
extern "C" __global__ void count_tokens(const uint32_t* words, const uint16_t* assigned, int64_t tokens, int topics,
                                        uint32_t* counts) {
  for (int64_t i = grid_thread(); i < tokens; i += grid_threads())
    if (assigned[i] < kRepeat) atomicAdd(&counts[int64_t(words[i]) * topics + assigned[i]], 1u);
}

// Finds each word's number of non-zero counts. One warp a word.
extern "C" __global__ void measure_rows(const uint32_t* counts, int64_t words, int topics, int64_t* lengths) {
  const int64_t word = grid_thread() / kWarp;
  if (word >= words) return;
  int length = 0;
  for (int k = lane_id(); k < topics; k += kWarp) length += counts[word * topics + k] != 0;
  length = group_sum(length);
  if (lane_id() == 0) lengths[word] = length;
}

// Lists the non-zero counts of a range of words, word w's from offsets[w] − offsets[0]. One warp a word.
extern "C" __global__ void pack_rows(const uint32_t* counts, int64_t words, int topics, const int64_t* offsets,
                                     uint16_t* topic, int64_t* count) {
  const int64_t word = grid_thread() / kWarp;
  if (word >= words) return;
  int64_t next = offsets[word] - offsets[0];
  for (int first = 0; first < topics; first += kWarp) {
    const int k = first + lane_id();
    const uint32_t value = k < topics ? counts[word * topics + k] : 0;
    const unsigned present = __ballot_sync(kFullMask, value != 0);
    if (value != 0) {
      const int64_t at = next + __popc(present & ((1u << lane_id()) - 1));
      topic[at] = k;
      count[at] = value;
    }
    next += __popc(present);
  }
}

// Writes such a list into cleared cells. One warp a word.
extern "C" __global__ void unpack_rows(float* cells, int64_t words, int topics, const int64_t* offsets,
                                       const uint16_t* topic, const int64_t* count) {
  const int64_t word = grid_thread() / kWarp;
  if (word >= words) return;
  for (int64_t i = offsets[word] - offsets[0] + lane_id(); i < offsets[word + 1] - offsets[0]; i += kWarp)
    cells[word * topics + topic[i]] = float(count[i]);
}

// The two histogram kernels tally values below `bins` in `small`. They list the
// others in `large`, in no fixed order, and count those in small[0].

// Tallies the documents by their number of tokens in each topic: small is
// topics × bins, and large lists topic·2³² + number. A block is one warp, with
// a word of shared memory for each topic.
extern "C" __global__ void tally_docs(const int64_t* __restrict__ offsets, int64_t docs,
                                      const uint16_t* __restrict__ assigned, int topics, int bins, Tally* small,
                                      int64_t* large) {
  uint32_t* in_topic = dynamic_shared<uint32_t>();
  for (int k = lane_id(); k < topics; k += kWarp) in_topic[k] = 0;
  for (int64_t doc = blockIdx.x; doc < docs; doc += gridDim.x) {
    const int64_t first = offsets[doc] + lane_id(), end = offsets[doc + 1];
    __syncwarp();
    for (int64_t i = first; i < end; i += kWarp) atomicAdd(&in_topic[assigned[i] % kRepeat], 1u);
    __syncwarp();
    for (int64_t i = first; i < end; i += kWarp) {
      const int k = assigned[i] % kRepeat;
      const int number = atomicExch(&in_topic[k], 0u);  // One of the topic's tokens gets it.
      if (number >= bins)
        large[atomicAdd(small, Tally(1))] = int64_t(k) << 32 | number;
      else if (number > 0)
        atomicAdd(&small[k * bins + number], Tally(1));
    }
  }
}

// Tallies the word-topic counts by value. A block has a word of shared memory for each bin.
extern "C" __global__ void tally_cells(const uint32_t* __restrict__ counts, int64_t size, int bins, Tally* small,
                                       int64_t* large) {
  uint32_t* times = dynamic_shared<uint32_t>();
  for (int value = threadIdx.x; value < bins; value += blockDim.x) times[value] = 0;
  __syncthreads();
  for (int64_t i = grid_thread(); i < size; i += grid_threads()) {
    const uint32_t value = counts[i];
    if (value >= uint32_t(bins))
      large[atomicAdd(small, Tally(1))] = value;
    else if (value > 0)
      atomicAdd(&times[value], 1u);
  }
  __syncthreads();
  for (int value = threadIdx.x; value < bins; value += blockDim.x)
    if (times[value] > 0) atomicAdd(&small[value], Tally(times[value]));
}

// Writes each document's topic counts in a row of `out`. A block is one warp,
// with a word of shared memory for each topic.
extern "C" __global__ void count_docs(const int64_t* __restrict__ offsets, int64_t docs,
                                      const uint16_t* __restrict__ assigned, int topics, float* out, int stride) {
  uint32_t* in_topic = dynamic_shared<uint32_t>();
  for (int64_t doc = blockIdx.x; doc < docs; doc += gridDim.x) {
    for (int k = lane_id(); k < topics; k += kWarp) in_topic[k] = 0;
    __syncwarp();
    for (int64_t i = offsets[doc] + lane_id(); i < offsets[doc + 1]; i += kWarp)
      atomicAdd(&in_topic[assigned[i] % kRepeat], 1u);
    __syncwarp();
    for (int k = lane_id(); k < topics; k += kWarp) out[doc * stride + k] = float(in_topic[k]);
  }
}

// Turns documents × topics sums of counts over `samples` sweeps into mixtures and mean
// counts, either of which may be null. A prior_stride of 0 shares one prior. One warp a document.
extern "C" __global__ void average_mixtures(const Tally* sums, const int64_t* offsets, int64_t docs, int topics,
                                            int samples, const float* priors, int prior_stride, float* mixtures,
                                            float* means, int mean_stride) {
  const int64_t doc = grid_thread() / kWarp;
  if (doc >= docs) return;
  const float* prior = priors + doc * prior_stride;
  double total = 0;
  for (int k = lane_id(); k < topics; k += kWarp) total += prior[k];
  const double share = 1 / (group_sum(total) + double(offsets[doc + 1] - offsets[doc])), per_sample = 1.0 / samples;
  for (int k = lane_id(); k < topics; k += kWarp) {
    const double mean = double(sums[doc * topics + k]) * per_sample;
    if (mixtures) mixtures[doc * topics + k] = (prior[k] + mean) * share;
    if (means) means[doc * mean_stride + k] = mean;
  }
}
