// Documents with priors of their own: p(k) ∝ (A[k] + c·n[k]) · W[word,k].
#pragma once

#include "token_document.cuh"

// A topic's cell is the float (A + c·n)·kFactorScale. Adding 1 to a float rounds
// only on passing a power of two, so n is the whole number nearest to the cell less A.
// A token that is taken out sets the cell afresh, and so no error builds up.
template <int Width>
struct PriorDocument : Document<Width, float> {
  const float* priors;  // the corpus's until open, and then the document's
  uint32_t stride;      // 0 where all documents share one row
  bool counted;
  float without;  // the cell of the token's topic, while it is drawn

  // `more` is the bytes that a warp has after its cells.
  __device__ __forceinline__ void open(const Table& table, uint32_t id, uint32_t more = 0) {
    priors += uint64_t(id) * stride;
    const uint32_t bytes = this->slots(table) * this->kSlotBytes + more;
    this->count_topics(table, warp_id() * bytes, counted ? this->length : 0, ~0u);
#pragma unroll 4
    for (uint32_t slot = 0; slot < this->own_slots(table); slot++) {
      const uint32_t count = this->template shared_at<uint32_t>(this->cells + slot * this->kSlotBytes);
      this->cell(slot) = (__ldg(priors + this->topic_at(slot)) + float(count)) * kFactorScale;
    }
  }

  __device__ __forceinline__ float prior(uint32_t k, float) const { return __ldg(priors + k); }

  __device__ __forceinline__ float take(const Table&, const Token& token, float prior, float weight) {
    float& cell = this->cell(this->slot(token.topic));
    const float share = prior + fmaxf(rintf(fmaf(cell, 1 / kFactorScale, -prior)) - 1, 0);
    without = share * kFactorScale;
    if (this->holds(token)) cell = 0;
    return this->holds(token) ? share * weight : 0;
  }

  __device__ __forceinline__ void put(const Token& token, uint32_t drawn) {
    if (this->holds(token)) this->cell(this->slot(token.topic)) = without;
    if (counted && token.live && this->owns(drawn)) this->cell(this->slot(drawn)) += kFactorScale;
  }

  __device__ __forceinline__ float mass(uint32_t slot, float, float weight) const {
    return this->cell(slot) * (1 / kFactorScale) * weight;
  }
};
