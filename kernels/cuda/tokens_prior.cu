// The samplers of documents with priors of their own, counted or not.
#include "token_prior.cuh"
#include "token_sweep.cuh"

// Adds what rejection needs. An alias table would take longer to build than a short
// document to sweep, so a proposal by the prior searches sums over slots in shared
// memory, and then reads that slot's priors. A row of priors is whole float4s, padded with zeros.
template <int Width>
struct IndexedDocument : PriorDocument<Width> {
  uint32_t starts;  // the offset in shared memory of each slot's sum of the priors before it
  float total;

  __device__ __forceinline__ float& start(uint32_t slot) const {
    return this->template shared_at<float>(starts + slot * 4);
  }

  // Calls visit(k, its prior) for the topics that all lanes have in a slot.
  template <typename Visit>
  __device__ __forceinline__ void each_in_slot(uint32_t slot, Visit visit) const {
#pragma unroll 2
    for (uint32_t j = 0; j < Width; j += 4) {
      const uint32_t k = slot * Width + j;
      float4 four = {};
      if (k < this->stride) four = __ldg(reinterpret_cast<const float4*>(this->priors + k));
      visit(k, four.x), visit(k + 1, four.y), visit(k + 2, four.z), visit(k + 3, four.w);
    }
  }

  __device__ __forceinline__ void open(const Table& table, uint32_t id) {
    const uint32_t slots = this->slots(table), padded = (slots + Width - 1) / Width * Width;
    PriorDocument<Width>::open(table, id, kWarp / Width * padded * 4);
    starts = this->cells - lane_id() * 4 + slots * this->kSlotBytes + lane_id() / Width * padded * 4;
    total = 0;
#pragma unroll 1
    for (uint32_t first = 0; first < padded; first += Width) {
      const uint32_t slot = first + this->lane;
      float sum = 0;
      each_in_slot(slot, [&](uint32_t, float prior) { sum += prior; });
      const auto span = Span<Width>::of(sum);
      start(slot) = total + span.start;
      total += span.total;
    }
    __syncwarp();
  }

  static constexpr float kUnit = kFactorUnit;
  static constexpr bool kHeadLacksPrior = false;
  __device__ __forceinline__ float head_factor(const Token&, float entry) const { return this->head_cell(entry); }
  __device__ __forceinline__ float counted_length() const { return this->counted ? float(this->length) : 0; }
  __device__ __forceinline__ float prior_sum(const Table&) const { return total; }

  __device__ __forceinline__ Alias choose_by_prior(const Table& table, uint32_t, uint32_t bits, uint32_t found) const {
    const float x = float(bits) * 0x1p-32f * total;
    uint32_t slot = 0;
#pragma unroll 1
    for (uint32_t left = this->slots(table); left > 1; left -= left / 2)
      if (start(slot + left / 2) <= x) slot += left / 2;
    float rest = x - start(slot);
    each_in_slot(slot, [&](uint32_t k, float prior) {
      if (rest >= 0 && prior > 0) found = k;
      rest -= prior;
    });
    return {0, found};
  }
};

// Five blocks of 128 threads take three fifths of an H100's shared memory at 400 topics, and leave a thread 96 registers.
#define PRIOR_KERNEL(name, Sampler, Doc)                                                      \
  extern "C" __global__ void __launch_bounds__(128, 5)                                        \
      name(SAMPLE_PARAMETERS, const float* priors, uint32_t stride, bool counted) {           \
    Doc doc = {};                                                                             \
    doc.priors = priors, doc.stride = stride, doc.counted = counted;                          \
    sample<Sampler>(doc, SAMPLE_ARGUMENTS);                                                   \
  }

PRIOR_KERNEL(prior_rows8, RowSampler, PriorDocument<8>)
PRIOR_KERNEL(prior_heads8, HeadSampler, IndexedDocument<8>)
PRIOR_KERNEL(prior_heads32, HeadSampler, IndexedDocument<32>)
