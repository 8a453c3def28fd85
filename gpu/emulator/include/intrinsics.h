// CUDA's arithmetic and bit functions. The fast approximations are exact here.
#pragma once

template <typename A, typename B, typename T = decltype(A() + B())>
constexpr T min(A a, B b) {
  return T(b) < T(a) || a != a ? T(b) : T(a);
}
template <typename A, typename B, typename T = decltype(A() + B())>
constexpr T max(A a, B b) {
  return T(b) > T(a) || a != a ? T(b) : T(a);
}
#define umin min
#define umax max

// glibc declares these names for its own use.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __sincosf sincosf
// The hardware computes 2^(y·log2 x), which is NaN for a negative x.
#define __powf(x, y) exp2f(float(y) * log2f(x))
#define rsqrtf(x) (1.0f / sqrtf(x))
inline float normcdfinvf(float p) {  // by bisection
  double x = 0;
  for (double step = 8; step > 1e-9; step /= 2) x += erfc(-x / sqrt(2.0)) / 2 < p ? step : -step;
  return x;
}
#define rsqrt(x) (1 / sqrt(x))
#define sinpif(x) float(sin(M_PI * (x)))
#define cospif(x) float(cos(M_PI * (x)))
#define sincospif(x, sine, cosine) (*(sine) = sinpif(x), *(cosine) = cospif(x), void())

// The hardware gives 0 for a divisor between 2^126 and 2^128.
inline float __fdividef(float x, float y) { return fabsf(y) > 0x1p126f && !isinf(y) ? x * 0 : x / y; }
inline float __saturatef(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fsub_rn(float x, float y) { return x - y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __fdiv_rn(float x, float y) { return x / y; }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }
inline double __dadd_rn(double x, double y) { return x + y; }
inline double __dsub_rn(double x, double y) { return x - y; }
inline double __dmul_rn(double x, double y) { return x * y; }
inline double __ddiv_rn(double x, double y) { return x / y; }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

inline int __float_as_int(float x) { return emu::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return emu::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return emu::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return emu::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return emu::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return emu::bits_as<double>(x); }

namespace emu {
// saturate converts a whole number as the hardware does. For NaN, which gives
// 0 or the sign bit alone by the types involved, the caller says which.
template <typename T>
T saturate(double x, bool nan_is_zero) {
  constexpr int bits = 8 * sizeof(T) - std::is_signed_v<T>;
  constexpr T largest = T(~0ull >> (64 - bits)), least = std::is_signed_v<T> ? ~largest : 0;
  if (x != x) return nan_is_zero ? 0 : T(1ull << (8 * sizeof(T) - 1));
  return x >= double(largest) ? largest : x <= double(least) ? least : T(x);
}

// round_to_float rounds toward zero (0), down (-1) or up (1).
inline float round_to_float(long double x, int direction) {
  const float nearest = x;
  if (direction == 0) direction = x < 0 ? 1 : -1;
  return (nearest - x) * direction < 0 ? nextafterf(nearest, direction * INFINITY) : nearest;
}
}  // namespace emu

#define EMU_TO_INTEGER(name, From, To)                                                                    \
  inline To name##_rn(From x) { return emu::saturate<To>(rint(x), sizeof(From) + sizeof(To) == 8); }     \
  inline To name##_rz(From x) { return emu::saturate<To>(trunc(x), sizeof(From) + sizeof(To) == 8); }    \
  inline To name##_rd(From x) { return emu::saturate<To>(floor(x), sizeof(From) + sizeof(To) == 8); }    \
  inline To name##_ru(From x) { return emu::saturate<To>(ceil(x), sizeof(From) + sizeof(To) == 8); }
EMU_TO_INTEGER(__float2int, float, int)
EMU_TO_INTEGER(__float2uint, float, unsigned)
EMU_TO_INTEGER(__float2ll, float, long long)
EMU_TO_INTEGER(__float2ull, float, unsigned long long)
EMU_TO_INTEGER(__double2int, double, int)
EMU_TO_INTEGER(__double2uint, double, unsigned)
EMU_TO_INTEGER(__double2ll, double, long long)
EMU_TO_INTEGER(__double2ull, double, unsigned long long)

#define EMU_TO_FLOAT(name, From)                                         \
  inline float name##_rn(From x) { return x; }                           \
  inline float name##_rz(From x) { return emu::round_to_float(x, 0); }   \
  inline float name##_rd(From x) { return emu::round_to_float(x, -1); }  \
  inline float name##_ru(From x) { return emu::round_to_float(x, 1); }
EMU_TO_FLOAT(__int2float, int)
EMU_TO_FLOAT(__uint2float, unsigned)
EMU_TO_FLOAT(__ll2float, long long)
EMU_TO_FLOAT(__ull2float, unsigned long long)
EMU_TO_FLOAT(__double2float, double)

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __mulhi(int x, int y) { return int64_t(x) * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return uint64_t(x) * y >> 32; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return (unsigned __int128)x * y >> 64; }
inline unsigned __funnelshift_l(unsigned lo, unsigned hi, unsigned n) { return (uint64_t(hi) << 32 | lo) << (n & 31) >> 32; }
inline unsigned __funnelshift_r(unsigned lo, unsigned hi, unsigned n) { return (uint64_t(hi) << 32 | lo) >> (n & 31); }

inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int i = 0; i < 32; i++) reversed |= (x >> i & 1) << (31 - i);
  return reversed;
}

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  const uint64_t bytes = uint64_t(y) << 32 | x;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

// The dot product of x's and y's bytes, plus sum.
inline unsigned __dp4a(unsigned x, unsigned y, unsigned sum) {
  for (int i = 0; i < 32; i += 8) sum += (x >> i & 0xff) * (y >> i & 0xff);
  return sum;
}

// The position of the offset-th set bit of mask, counting from base, or all ones.
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
  if (offset == 0) return mask >> base & 1 ? base : ~0u;
  const int step = offset > 0 ? 1 : -1;
  for (unsigned at = base; at < 32; at += step)
    if (mask >> at & 1 && (offset -= step) == 0) return at;
  return ~0u;
}
