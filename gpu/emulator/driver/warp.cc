// The operations that lanes of a warp make together.
#include <algorithm>

#include "machine.h"

namespace emu {
namespace {

constexpr unsigned kAllLanes = ~0u;

template <typename Visit>
void each_lane(unsigned mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(__builtin_ctz(mask));
}

void finish_sync(Lanes lanes, unsigned mask) {
  auto& synced = times.warps[lanes->id / kWarp];
  const uint64_t now = ++times.now;
  if (mask == kAllLanes) {
    synced.whole = now;
    return;
  }
  each_lane(mask, [&](int a) { each_lane(mask, [&](int b) { synced.pairs[a][b] = now; }); });
}

// Reading a lane outside the mask is undefined, and harmless if the value is then unused.
void finish_shuffle(Lanes lanes, unsigned mask) {
  each_lane(mask, [&](int i) { lanes[i].result = mask >> lanes[i].operand & 1 ? lanes[lanes[i].operand].value : ~0ull; });
}

void finish_ballot(Lanes lanes, unsigned mask) {
  unsigned votes = 0;
  each_lane(mask, [&](int i) { votes |= lanes[i].value << i; });
  each_lane(mask, [&](int i) { lanes[i].result = votes; });
}

void finish_match(Lanes lanes, unsigned mask) {
  each_lane(mask, [&](int i) {
    lanes[i].result = 0;
    each_lane(mask, [&](int j) { lanes[i].result |= unsigned(lanes[i].value == lanes[j].value) << j; });
  });
}

int64_t combine(Reduce kind, int64_t a, int64_t b) {
  switch (kind) {
    case Reduce::kAdd: return a + b;
    case Reduce::kMin: return std::min(a, b);
    case Reduce::kMax: return std::max(a, b);
    case Reduce::kAnd: return a & b;
    case Reduce::kOr: return a | b;
    default: return a ^ b;
  }
}

void finish_reduce(Lanes lanes, unsigned mask) {
  int64_t total = lanes[__builtin_ctz(mask)].value;
  each_lane(mask & (mask - 1), [&](int i) { total = combine(Reduce(lanes[i].operand), total, lanes[i].value); });
  each_lane(mask, [&](int i) { lanes[i].result = total; });
}

void finish_tile(Lanes lanes, unsigned mask) {
  each_lane(mask, [&](int i) {
    if (lanes[i].value != lanes[0].value || lanes[i].operand != lanes[0].operand)
      fault("lanes 0 and %d give different addresses or strides for one wmma tile", i);
  });
}

void finish_product(Lanes lanes, unsigned mask) {
  const auto part = [&](int i) { return reinterpret_cast<Product*>(lanes[i].value); };
  const int m = part(0)->m, n = part(0)->n, k = part(0)->k, inputs = part(0)->inputs;
  constexpr int kOutputs = std::size(Product{}.c);
  float a[512], b[512];
  each_lane(mask, [&](int lane) {
    for (int i = 0; i < inputs; i++) {
      a[tile_position(lane, i, inputs, m * k)] = part(lane)->a[i];
      b[tile_position(lane, i, inputs, k * n)] = part(lane)->b[i];
    }
  });
  each_lane(mask, [&](int lane) {
    for (int i = 0; i < kOutputs; i++) {
      const int at = tile_position(lane, i, kOutputs, m * n), row = at / n, column = at % n;
      double sum = part(lane)->c[i];
      for (int j = 0; j < k; j++) sum += a[row * k + j] * b[j * n + column];
      // Tensor cores are not bound to round to nearest, so this takes the worse case, toward zero.
      part(lane)->c[i] = bits_as<double>(bits_as<uint64_t>(sum) & ~0x1fffffffull);
    }
  });
}

constexpr Collective kSync = {"__syncwarp", finish_sync}, kBallot = {"a vote", finish_ballot}, kMatch = {"a match", finish_match},
                     kReduce = {"a reduction", finish_reduce}, kTile = {"a wmma load or store", finish_tile},
                     kProduct = {"mma_sync", finish_product};
constexpr Collective kShuffles[] = {{"__shfl_sync", finish_shuffle},
                                    {"__shfl_up_sync", finish_shuffle},
                                    {"__shfl_down_sync", finish_shuffle},
                                    {"__shfl_xor_sync", finish_shuffle}};

// source_lane follows PTX's shfl.sync: a source out of range is the lane itself.
int source_lane(Shuffle kind, int lane, int operand, int width) {
  const int first = lane & -width, last = first + width - 1;
  operand &= kWarp - 1;
  switch (kind) {
    case Shuffle::kIndex: return first | (operand & (width - 1));
    case Shuffle::kUp: return lane - operand >= first ? lane - operand : lane;
    case Shuffle::kDown: return lane + operand <= last ? lane + operand : lane;
    default: return (lane ^ operand) <= last ? lane ^ operand : lane;
  }
}

uint64_t contribute(const Collective& operation, unsigned mask, uint64_t value, uint64_t operand, Site site) {
  self->value = value;
  self->operand = operand;
  return join(operation, mask, site);
}

}  // namespace

void sync_warp(unsigned mask, Site site) { join(kSync, mask, site); }
void fence() { times.fence = ++times.now; }

uint64_t shuffle(Shuffle kind, unsigned mask, uint64_t value, int operand, int width, Site site) {
  if (width < 1 || width > kWarp || (width & (width - 1))) fault("a shuffle's width is %d, not a power of two up to 32", width);
  return contribute(kShuffles[int(kind)], mask, value, source_lane(kind, lane(), operand, width), site);
}

unsigned ballot(unsigned mask, bool predicate, Site site) { return contribute(kBallot, mask, predicate, 0, site); }
unsigned match(unsigned mask, uint64_t value, Site site) { return contribute(kMatch, mask, value, 0, site); }
int64_t reduce(Reduce kind, unsigned mask, int64_t value, Site site) { return contribute(kReduce, mask, value, int(kind), site); }
void multiply(Product* part, Site site) { contribute(kProduct, kAllLanes, uintptr_t(part), 0, site); }

void agree_on_tile(const void* address, size_t stride_bytes, Site site) {
  if (uintptr_t(address) % 32 || stride_bytes % 16)
    fault_with(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned wmma tile: it must start on 32 bytes, with a stride that is a multiple of 16");
  contribute(kTile, kAllLanes, uintptr_t(address), stride_bytes, site);
}

}  // namespace emu
