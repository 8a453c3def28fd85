// CUDA's built-in language for g++. Like nvcc, the emulator includes this in every module.
//
// It accepts more types than CUDA does. nvcc compiles the same source, and is the judge of that.
#pragma once

#include <limits.h>
#include <math.h>
#include <string.h>

#include "emulator.h"

#define GPUFIT_EMULATOR 1

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__
#define __align__(n) __attribute__((aligned(n)))
#define alignas(n) __align__(n)  // g++ refuses the keyword after __shared__
#define __builtin_assume(condition) ((condition) ? void() : emu::fault("__builtin_assume(%s) is false", #condition))
// g++ would keep restricted memory in registers across a barrier.
#define __restrict__
#define __restrict
// One block runs at a time, so a static will do. The driver knows shared arrays
// by this alignment, which also leaves a gap after each.
#define __shared__ __attribute__((aligned(65536))) static

#define threadIdx (emu::thread_index())
#define blockIdx (emu::block_index())
#define blockDim (emu::block_size())
#define gridDim (emu::grid_size())
constexpr int warpSize = 32;

#define EMU_VECTORS(name, T)                                                    \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }            \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMU_VECTORS(char, signed char)
EMU_VECTORS(uchar, unsigned char)
EMU_VECTORS(short, short)
EMU_VECTORS(ushort, unsigned short)
EMU_VECTORS(int, int)
EMU_VECTORS(uint, unsigned)
EMU_VECTORS(longlong, long long)
EMU_VECTORS(ulonglong, unsigned long long)
EMU_VECTORS(float, float)
EMU_VECTORS(double, double)

namespace emu {
// Same<T> is T, but takes no part in deducing it.
template <typename T>
using Same = std::enable_if_t<true, T>;

// Promoted<T> is what a warp function returns for a T: int for the narrower integers.
template <typename T>
using Promoted = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, int, T>;

template <typename T, typename Update>
__attribute__((no_sanitize("thread"), noinline)) T atomically(T* address, Update update) {
  check_atomic(address, sizeof(T));
  const T old = *address;
  *address = update(old);
  return old;
}

// wrapping_add adds as the hardware does, with no undefined overflow.
template <typename T>
T wrapping_add(T a, T b) {
  if constexpr (std::is_integral_v<T>) return T(uint64_t(a) + uint64_t(b));
  else return a + b;
}
}  // namespace emu

#include "intrinsics.h"

// Barriers.

inline void __syncthreads(EMU_SITE) { emu::sync_block(false, site); }
inline int __syncthreads_count(int predicate, EMU_SITE) { return emu::sync_block(predicate, site); }
inline int __syncthreads_or(int predicate, EMU_SITE) { return emu::sync_block(predicate, site) > 0; }
inline int __syncthreads_and(int predicate, EMU_SITE) { return emu::sync_block(!predicate, site) == 0; }
inline void __syncwarp(unsigned mask = ~0u, EMU_SITE) { emu::sync_warp(mask, site); }
inline void __threadfence() { emu::fence(); }
[[noreturn]] inline void __trap() { emu::fault("__trap was called"); }

// Warp functions.

#define EMU_SHUFFLE(name, kind)                                                                           \
  template <typename T, typename P = emu::Promoted<T>>                                                    \
  P name(unsigned mask, T value, int operand, int width = warpSize, EMU_SITE) {                           \
    const auto bits = emu::bits_as<uint64_t>(P(value));                                                   \
    return emu::bits_as<P>(emu::shuffle(emu::Shuffle::kind, mask, bits, operand, width, site));           \
  }
EMU_SHUFFLE(__shfl_sync, kIndex)
EMU_SHUFFLE(__shfl_up_sync, kUp)
EMU_SHUFFLE(__shfl_down_sync, kDown)
EMU_SHUFFLE(__shfl_xor_sync, kXor)

inline unsigned __ballot_sync(unsigned mask, int predicate, EMU_SITE) { return emu::ballot(mask, predicate, site); }
inline int __any_sync(unsigned mask, int predicate, EMU_SITE) { return emu::ballot(mask, predicate, site) != 0; }
inline int __all_sync(unsigned mask, int predicate, EMU_SITE) { return emu::ballot(mask, predicate, site) == mask; }

template <typename T>
unsigned __match_any_sync(unsigned mask, T value, EMU_SITE) {
  return emu::match(mask, emu::bits_as<uint64_t>(value), site);
}
template <typename T>
unsigned __match_all_sync(unsigned mask, T value, int* same, EMU_SITE) {
  *same = __match_any_sync(mask, value, site) == mask;
  return *same ? mask : 0;
}

#define EMU_REDUCE(name, kind)                                 \
  template <typename T, typename P = emu::Promoted<T>>         \
  P name(unsigned mask, T value, EMU_SITE) {                   \
    return P(emu::reduce(emu::Reduce::kind, mask, value, site)); \
  }
EMU_REDUCE(__reduce_add_sync, kAdd)
EMU_REDUCE(__reduce_min_sync, kMin)
EMU_REDUCE(__reduce_max_sync, kMax)
EMU_REDUCE(__reduce_and_sync, kAnd)
EMU_REDUCE(__reduce_or_sync, kOr)
EMU_REDUCE(__reduce_xor_sync, kXor)

// Atomics.

#define EMU_ATOMIC(name, result)                                          \
  template <typename T>                                                   \
  T name(T* address, emu::Same<T> value) {                                \
    return emu::atomically(address, [=](T old) -> T { return result; });  \
  }
EMU_ATOMIC(atomicAdd, emu::wrapping_add(old, value))
EMU_ATOMIC(atomicSub, uint64_t(old) - uint64_t(value))
EMU_ATOMIC(atomicExch, value)
EMU_ATOMIC(atomicMin, min(old, value))
EMU_ATOMIC(atomicMax, max(old, value))
EMU_ATOMIC(atomicAnd, old & value)
EMU_ATOMIC(atomicOr, old | value)
EMU_ATOMIC(atomicXor, old ^ value)
EMU_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
EMU_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)

template <typename T>
T atomicCAS(T* address, emu::Same<T> expected, emu::Same<T> value) {
  return emu::atomically(address, [=](T old) { return old == expected ? value : old; });
}

// Loads and stores with cache hints.

template <typename T>
T __ldg(const T* address) {
  return *address;
}
#define __ldca __ldg
#define __ldcg __ldg
#define __ldcs __ldg
#define __ldlu __ldg
#define __ldcv __ldg

template <typename T>
void __stwb(T* address, emu::Same<T> value) {
  *address = value;
}
#define __stcg __stwb
#define __stcs __stwb
#define __stwt __stwb
