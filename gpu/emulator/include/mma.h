// nvcuda::wmma for g++, with half and tf32 inputs. As on hardware, each lane
// holds a part of a tile, and every call needs the whole warp.
#pragma once

#include "cuda_fp16.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision {
struct tf32;
}

// Rounds to tf32's 10 fraction bits, ties away from zero.
inline float __float_to_tf32(float x) { return isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffu) : x; }

template <typename Use, int M, int N, int K, typename T, typename Layout = void>
struct fragment {
  static constexpr bool kTF32 = std::is_same_v<T, precision::tf32>;
  static constexpr int kRows = std::is_same_v<Use, matrix_b> ? K : M;
  static constexpr int kColumns = std::is_same_v<Use, matrix_a> ? K : N;
  static constexpr bool kColumnMajor = std::is_same_v<Layout, col_major>;
  static constexpr int num_elements = std::is_same_v<Use, accumulator> ? 8 : kTF32 ? 4 : 16;
  using storage_element_type = std::conditional_t<kTF32, float, T>;

  storage_element_type x[num_elements];

  // The place in memory of the calling lane's element i.
  static size_t offset(int i, size_t stride, bool column_major) {
    const int at = emu::tile_position(emu::lane(), i, num_elements, kRows * kColumns);
    const int row = at / kColumns, column = at % kColumns;
    return column_major ? column * stride + row : row * stride + column;
  }

  // Element i as the tensor core reads it: it ignores the bits that tf32 lacks.
  float input(int i) const { return kTF32 ? __uint_as_float(__float_as_uint(x[i]) & ~0x1fffu) : float(x[i]); }
};

template <typename Fragment>
void fill_fragment(Fragment& f, typename Fragment::storage_element_type value) {
  for (auto& element : f.x) element = value;
}

template <typename Fragment, typename T>
void load_matrix_sync(Fragment& f, const T* tile, unsigned stride, layout_t layout = layout_t(Fragment::kColumnMajor), EMU_SITE) {
  emu::agree_on_tile(tile, stride * sizeof(T), site);
  for (int i = 0; i < f.num_elements; i++) f.x[i] = tile[f.offset(i, stride, layout == mem_col_major)];
}

template <typename Fragment, typename T>
void store_matrix_sync(T* tile, const Fragment& f, unsigned stride, layout_t layout, EMU_SITE) {
  emu::agree_on_tile(tile, stride * sizeof(T), site);
  for (int i = 0; i < f.num_elements; i++) tile[f.offset(i, stride, layout == mem_col_major)] = f.x[i];
}

template <typename D, typename A, typename B, typename C>
void mma_sync(D& d, const A& a, const B& b, const C& c, EMU_SITE) {
  emu::Product product = {A::kRows, B::kColumns, A::kColumns, A::num_elements};
  for (int i = 0; i < a.num_elements; i++) product.a[i] = a.input(i), product.b[i] = b.input(i);
  for (int i = 0; i < c.num_elements; i++) product.c[i] = c.x[i];
  emu::multiply(&product, site);
  for (int i = 0; i < d.num_elements; i++) d.x[i] = product.c[i];
}

}  // namespace nvcuda::wmma
