// The samplers of documents with responses, which multiply each topic's mass by
//
//   exp(e[k]),  e[k] = Σ_j δ_jk·(a_j − b_j·s_j − b_j·δ_jk/2)
//
// as kernels.Terms defines it. They serve training, which makes one sweep a launch.
#include "token_prior.cuh"
#include "token_sweep.cuh"

constexpr float kLog2E = 1.44269504f;

// kernels.Responses.
struct Responses {
  const float* weights;
  int rows;
  const int64_t* offsets;  // or null
  const int32_t* row;
  const float *linear, *quadratic;
};

// Keeps e in shared memory, to base 2, after the cells. It is linear in the
// counts, so from one token to the next it moves by a sum of rows of weights.
template <int Width>
struct RespondingDocument : PriorDocument<Width> {
  using Base = PriorDocument<Width>;

  Responses responses;
  int64_t first_term, end_term;
  uint32_t exponents;  // as `cells`
  uint32_t left_out;   // the topic of the token that e leaves out
  float top;           // the logarithm of the largest mass

  __device__ __forceinline__ float& exponent(uint32_t slot) const {
    return this->shared_at(exponents + slot * this->kSlotBytes);
  }

  __device__ __forceinline__ const float* weights_of(const Table& table, int64_t term) const {
    return responses.weights + (responses.offsets ? __ldg(responses.row + term) : term - first_term) * table.topics;
  }

  __device__ __forceinline__ void open(const Table& table, uint32_t id) {
    const uint32_t bytes = this->slots(table) * this->kSlotBytes;
    Base::open(table, id, bytes);
    exponents = this->cells + bytes;
    for (uint32_t slot = 0; slot < this->own_slots(table); slot++) exponent(slot) = 0;
    if (this->length == 0) return;
    first_term = responses.offsets ? responses.offsets[id] : int64_t(id) * responses.rows;
    end_term = responses.offsets ? responses.offsets[id + 1] : first_term + responses.rows;
    left_out = this->assigned[0];
    for (int64_t term = first_term; term < end_term; term++) add_term(table, term);
  }

  // Adds a term to e, without the first token. Measuring its weights from the first
  // one moves all of e alike, and keeps a large common part out of the floats.
  __device__ __forceinline__ void add_term(const Table& table, int64_t term) {
    const float a = responses.linear[term], b = responses.quadratic[term];
    if (a == 0 && b == 0) return;
    const float *u = weights_of(table, term), origin = u[0], share = 1 / float(this->length);
    double sum = 0;
#pragma unroll 1
    for (uint32_t i = 1 + this->lane; i < this->length; i += Width) sum += u[this->assigned[i]] - origin;
    const float slope = a - b * (origin + group_sum<Width>(sum, this->mask) * share);
#pragma unroll 1
    for (uint32_t slot = 0; slot < this->own_slots(table); slot++) {
      const float delta = (u[this->topic_at(slot)] - origin) * share;
      exponent(slot) += kLog2E * delta * (slope - b * delta / 2);
    }
  }

  // Puts the token that e left out back in, and leaves out one of the given topic.
  __device__ __forceinline__ void leave_out(const Table& table, uint32_t topic) {
    const float share = 1 / float(this->length);
#pragma unroll 1
    for (int64_t term = first_term; term < end_term; term++) {
      const float* u = weights_of(table, term);
      const float step = __ldg(responses.quadratic + term) * share * (__ldg(u + topic) - __ldg(u + left_out));
      if (step == 0) continue;
#pragma unroll 4
      for (uint32_t slot = 0; slot < this->own_slots(table); slot++)
        exponent(slot) += kLog2E * share * step * __ldg(u + this->topic_at(slot));
    }
  }

  // Masses are scaled by the largest, not by the largest exp(e), whose topic may have no prior or no weight.
  __device__ __forceinline__ float take(const Table& table, const Token& token, float prior, float weight) {
    const float plain = Base::take(table, token, prior, weight);
    if (token.live && token.topic != left_out) leave_out(table, token.topic);
    const float own = this->holds(token) ? log_mass(this->slot(token.topic), plain) : -INFINITY;
    top = own;
#pragma unroll 4
    for (uint32_t slot = 0; slot < this->own_slots(table); slot++)
      top = fmaxf(top, log_mass(slot, Base::mass(slot, 0, table.weight(token.word, this->topic_at(slot)))));
    top = group_max<Width>(top);
    return exp2f(own - top);
  }

  __device__ __forceinline__ void put(const Token& token, uint32_t drawn) {
    Base::put(token, drawn);
    left_out = drawn;
  }

  __device__ __forceinline__ float log_mass(uint32_t slot, float plain) const {
    return exponent(slot) + __log2f(plain);
  }

  __device__ __forceinline__ float mass(uint32_t slot, float, float weight) const {
    return exp2f(log_mass(slot, Base::mass(slot, 0, weight)) - top);
  }
};

#define RESPONSE_KERNEL(name, Width)                                                                              \
  extern "C" __global__ void __launch_bounds__(128, 5)                                                            \
      name(SAMPLE_PARAMETERS, const float* priors, uint32_t stride, bool counted, const float* weights, int rows, \
           const int64_t* term_offsets, const int32_t* row, const float* linear, const float* quadratic) {        \
    RespondingDocument<Width> doc = {};                                                                           \
    doc.priors = priors, doc.stride = stride, doc.counted = counted;                                              \
    doc.responses = {weights, rows, term_offsets, row, linear, quadratic};                                        \
    sample<RowSampler>(doc, SAMPLE_ARGUMENTS);                                                                    \
  }

RESPONSE_KERNEL(response_rows8, 8)
RESPONSE_KERNEL(response_rows32, 32)
