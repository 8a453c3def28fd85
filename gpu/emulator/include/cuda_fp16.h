// Half-precision numbers for g++. Arithmetic is done in double and rounded once.
#pragma once

namespace emu {
inline float half_value(unsigned short bits) {
  const unsigned magnitude = bits & 0x7fff;
  const float value = magnitude >= 0x7c00  ? __uint_as_float(0x7f800000 | magnitude << 13)
                      : magnitude >= 0x400 ? __uint_as_float((magnitude << 13) + (112 << 23))
                                           : magnitude * 0x1p-24f;
  return bits >> 15 ? -value : value;
}

// half_bits rounds x to a half, with `round` choosing a whole number of last places.
inline unsigned short half_bits(double x, double (*round)(double) = rint) {
  if (x != x) return 0x7fff;
  const unsigned sign = signbit(x) ? 0x8000 : 0;
  if (isinf(x)) return sign | 0x7c00;
  if (fabs(x) >= 65536) x = copysign(65535.0, x);
  const int exponent = fabs(x) < 0x1p-14 ? -14 : ilogb(x);
  return sign | (((exponent + 14) << 10) + int(fabs(round(ldexp(x, 10 - exponent)))));
}
}  // namespace emu

struct __half {
  unsigned short bits;
  __half() = default;
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  __half(T x) : bits(emu::half_bits(x)) {}
  operator float() const { return emu::half_value(bits); }
};
struct alignas(4) __half2 {
  __half x, y;
};
using half = __half;
using half2 = __half2;

inline __half __ushort_as_half(unsigned short bits) { return emu::bits_as<__half>(bits); }
inline __half __short_as_half(short bits) { return emu::bits_as<__half>(bits); }
inline unsigned short __half_as_ushort(__half h) { return h.bits; }
inline short __half_as_short(__half h) { return h.bits; }

inline float __half2float(__half h) { return h; }
inline __half __float2half(float x) { return x; }
inline __half __double2half(double x) { return x; }
inline __half __int2half_rn(int x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __float2half_rz(float x) { return __ushort_as_half(emu::half_bits(x, trunc)); }
inline __half __float2half_rd(float x) { return __ushort_as_half(emu::half_bits(x, floor)); }
inline __half __float2half_ru(float x) { return __ushort_as_half(emu::half_bits(x, ceil)); }

inline __half2 make_half2(__half x, __half y) { return {x, y}; }
inline __half2 __halves2half2(__half x, __half y) { return {x, y}; }
inline __half2 __half2half2(__half h) { return {h, h}; }
inline __half2 __float2half2_rn(float x) { return {x, x}; }
inline __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline __half2 __float22half2_rn(float2 v) { return {v.x, v.y}; }
inline float2 __half22float2(__half2 h) { return {h.x, h.y}; }
inline __half __low2half(__half2 h) { return h.x; }
inline __half __high2half(__half2 h) { return h.y; }
inline float __low2float(__half2 h) { return h.x; }
inline float __high2float(__half2 h) { return h.y; }

#define EMU_HALF_ARITHMETIC(name, op)                                                   \
  inline __half name(__half a, __half b) { return double(a) op double(b); }             \
  inline __half2 name##2(__half2 a, __half2 b) { return {name(a.x, b.x), name(a.y, b.y)}; } \
  inline __half operator op(__half a, __half b) { return name(a, b); }                  \
  inline __half2 operator op(__half2 a, __half2 b) { return name##2(a, b); }            \
  inline __half& operator op##=(__half& a, __half b) { return a = a op b; }             \
  inline __half2& operator op##=(__half2& a, __half2 b) { return a = a op b; }
EMU_HALF_ARITHMETIC(__hadd, +)
EMU_HALF_ARITHMETIC(__hsub, -)
EMU_HALF_ARITHMETIC(__hmul, *)

inline __half __hfma(__half a, __half b, __half c) { return double(a) * double(b) + double(c); }
inline __half2 __hfma2(__half2 a, __half2 b, __half2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
inline __half __hmin(__half a, __half b) { return fminf(a, b); }
inline __half __hmax(__half a, __half b) { return fmaxf(a, b); }
inline __half2 __hmin2(__half2 a, __half2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
inline __half2 __hmax2(__half2 a, __half2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
