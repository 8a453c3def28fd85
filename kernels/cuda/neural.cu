// The encoder's layers, the products, the draws and Adam.
#include "neural.cuh"

// A warp writes a row's counts into the cleared words × batch matrix, and totals them.
extern "C" __global__ void __launch_bounds__(kThreads)
    spread_batch(const int* __restrict__ rows, int n, const int64_t* __restrict__ offsets, const unsigned* __restrict__ index,
                 const float* __restrict__ values, int64_t step, float* __restrict__ counts, float* __restrict__ lengths) {
  const int64_t b = grid_warp();
  if (b >= n) return;
  float length = 0;
  for (int64_t i = offsets[rows[b]] + lane_id(), end = offsets[rows[b] + 1]; i < end; i += kWarp) length += counts[index[i] * step + b] = values[i];
  length = group_sum(length);
  if (lane_id() == 0) lengths[b] = length;
}

// kernels.NormalDraw and kernels.MaskDraw.
extern "C" __global__ void __launch_bounds__(kThreads)
    draw_noise(float* __restrict__ normals, int64_t normal_count, float* __restrict__ masks, int64_t mask_count, float keep, uint64_t key) {
  for (int64_t i = grid_thread(); i < normal_count + mask_count; i += grid_threads()) {
    if (const int64_t j = i - normal_count; j < 0) {
      normals[i] = normcdfinvf((float(key_at(key, i + 2) >> 41) + 0.5f) * 0x1p-23f);
    } else {
      masks[j] = (key_at(key_at(key, 1), j / 4) >> j % 4 * 16 & 0xffff) < unsigned(keep * 0x1p16f) ? 1 / keep : 0;
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads)
    adam_update(float* __restrict__ weights, const float* __restrict__ gradient, float* __restrict__ first, float* __restrict__ second,
                const float* __restrict__ mask, int64_t count, float first_rest, float second_rest, float rate, float epsilon) {
#pragma unroll 4
  for (int64_t i = grid_thread(); i < count; i += grid_threads()) {
    const float g = mask ? gradient[i] * mask[i] : gradient[i];
    const float m = first[i] += first_rest * (g - first[i]), v = second[i] += second_rest * (g * g - second[i]);
    weights[i] -= rate * m / (sqrtf(v) + epsilon);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads)
    embed_forward(const int* __restrict__ rows, const int64_t* __restrict__ offsets, const unsigned* __restrict__ index, const float* __restrict__ values,
                  const float* __restrict__ weights, int cols, float* __restrict__ out) {
  const int b = blockIdx.x;
  gather_row(
      offsets[rows[b]], offsets[rows[b] + 1], index, weights, cols, [&](int64_t i) { return log1pf(values[i]); },
      [&](int c, float sum) { out[b * cols + c] = sum; });
}

extern "C" __global__ void __launch_bounds__(kThreads) embed_backward(const float* __restrict__ counts, int64_t step, int words, int n,
                                                                      const float* __restrict__ out_gradient, int cols, float* __restrict__ gradient) {
  const int64_t w = grid_warp();
  if (w >= words) return;
  counts += w * step;
  gather_word(
      counts, n, out_gradient, cols, cols, [&](int b) { return log1pf(counts[b]); }, [&](int c, float sum) { gradient[w * cols + c] = sum; });
}

constexpr int kTile = 32, kTileDepth = 16, kTileThreads = 64, kTileLoads = kTile * kTileDepth / kTileThreads;

// One thread's share of a kTile × kTileDepth piece of a factor, on its way to
// shared memory. Neighbouring threads read along whichever step is 1.
struct Piece {
  const float* values;
  int64_t side_step, depth_step, sides;
  float held[kTileLoads];

  __device__ __forceinline__ int side(int i) const { return depth_step == 1 ? i * 4 + threadIdx.x / kTileDepth : threadIdx.x % kTile; }
  __device__ __forceinline__ int depth(int i) const { return depth_step == 1 ? threadIdx.x % kTileDepth : i * 2 + threadIdx.x / kTile; }
  __device__ __forceinline__ void fetch(int64_t at, int64_t end) {
#pragma unroll
    for (int i = 0; i < kTileLoads; i++) held[i] = side(i) < sides && at + depth(i) < end ? values[side(i) * side_step + (at + depth(i)) * depth_step] : 0;
  }
  __device__ __forceinline__ void put(float (*tile)[kTile + 4]) const {
#pragma unroll
    for (int i = 0; i < kTileLoads; i++) tile[depth(i)][side(i)] = held[i];
  }
};

// c = a·b for factors of any steps. The tiles are small, since a batch's products
// are, and a thread has 4 × 4 of one. blockIdx.y takes a span of the depth, whose
// product goes to its own copy of c.
extern "C" __global__ void __launch_bounds__(kTileThreads)
    strided_product(const float* __restrict__ a, int64_t a_row, int64_t a_col, const float* __restrict__ b, int64_t b_row, int64_t b_col, int64_t rows,
                    int64_t depth, int cols, int64_t span, float* __restrict__ c, int64_t c_row) {
  __shared__ __align__(16) float left[kTileDepth][kTile + 4];
  __shared__ __align__(16) float right[kTileDepth][kTile + 4];
  const int across = (cols + kTile - 1) / kTile, my_row = threadIdx.x / 8 * 4, my_col = threadIdx.x % 8 * 4;
  const int64_t row = int64_t(blockIdx.x / across) * kTile, col = blockIdx.x % across * kTile, begin = blockIdx.y * span, end = min(begin + span, depth);
  Piece x{a + row * a_row, a_row, a_col, rows - row, {}}, y{b + col * b_col, b_col, b_row, cols - col, {}};
  const bool inside = row + my_row < rows && col + my_col < cols;
  float sums[4][4] = {};
  x.fetch(begin, end), y.fetch(begin, end);
  for (int64_t at = begin; at < end; at += kTileDepth) {
    x.put(left), y.put(right);
    __syncthreads();
    if (at + kTileDepth < end) x.fetch(at + kTileDepth, end), y.fetch(at + kTileDepth, end);
    if (inside) {
#pragma unroll
      for (int p = 0; p < kTileDepth; p++) {
        const float4 u = *reinterpret_cast<const float4*>(&left[p][my_row]), v = *reinterpret_cast<const float4*>(&right[p][my_col]);
        const float us[4] = {u.x, u.y, u.z, u.w}, vs[4] = {v.x, v.y, v.z, v.w};
#pragma unroll
        for (int i = 0; i < 16; i++) sums[i / 4][i % 4] += us[i / 4] * vs[i % 4];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 16; i++) {
    const int64_t r = row + my_row + i / 4, j = col + my_col + i % 4;
    if (r < rows && j < cols) c[(blockIdx.y * rows + r) * c_row + j] = sums[i / 4][i % 4];
  }
}

// Adds up the copies of a product, whose rows have `cols` values. Where `last` is given, it replaces the last column.
extern "C" __global__ void __launch_bounds__(kThreads)
    join_spans(const float* __restrict__ copies, int count, int64_t size, int cols, const float* __restrict__ last, float* __restrict__ out) {
  const int64_t i = grid_thread();
  if (i >= size) return;
  float sum = 0;
  if (last && i % cols == cols - 1) {
    sum = last[i / cols];
  } else {
#pragma unroll 8
    for (int copy = 0; copy < count; copy++) sum += copies[copy * size + i];
  }
  out[i] = sum;
}

extern "C" __global__ void __launch_bounds__(kThreads) activate_forward(const float* __restrict__ in, const float* __restrict__ bias,
                                                                        const float* __restrict__ mask, int n, int cols, float* __restrict__ out) {
  const int64_t i = grid_thread();
  if (i < n * cols) out[i] = Softplus(in[i] + bias[i % cols]).value * mask[i];
}

extern "C" __global__ void __launch_bounds__(kThreads)
    activate_backward(const float* __restrict__ in, const float* __restrict__ bias, const float* __restrict__ mask, const float* __restrict__ out_gradient,
                      int n, int cols, float* __restrict__ gradient, float* __restrict__ bias_gradient) {
  const int c = strip_column();
  float sum = 0;
#pragma unroll 4
  for (int i = strip_row() * cols + c; i < n * cols && c < cols; i += kStripRows * cols)
    sum += gradient[i] = Softplus(in[i] + bias[c]).slope * mask[i] * out_gradient[i];
  sum = strip_sum(sum);
  if (strip_row() == 0 && c < cols) bias_gradient[c] = sum;
}

// `used` receives each column's mean and one over its deviation.
extern "C" __global__ void __launch_bounds__(kThreads)
    normalize_forward(const float* __restrict__ in, const float* __restrict__ scale, const float* __restrict__ shift, float* running, int n, int cols,
                      bool training, float momentum, float2* used, float* __restrict__ out) {
  const int c = strip_column(), first = strip_row() * cols + c, end = c < cols ? n * cols : 0, step = kStripRows * cols;
  float mean = 0, variance = 0;
  if (training) {
#pragma unroll 4
    for (int i = first; i < end; i += step) mean += in[i];
    mean = strip_sum(mean) / n;
#pragma unroll 4
    for (int i = first; i < end; i += step) variance += (in[i] - mean) * (in[i] - mean);
    variance = strip_sum(variance) / n;
  }
  if (strip_row() == 0 && c < cols) used[c] = track(running, cols, c, mean, variance, training, momentum);
  __syncthreads();
#pragma unroll 4
  for (int i = first; i < end; i += step) out[i] = (in[i] - used[c].x) * used[c].y * scale[c] + shift[c];
}

extern "C" __global__ void __launch_bounds__(kThreads)
    normalize_backward(const float* __restrict__ in, const float* __restrict__ scale, const float2* __restrict__ used, const float* __restrict__ out_gradient,
                       int n, int cols, float* __restrict__ gradient, float* __restrict__ scale_gradient, float* __restrict__ shift_gradient) {
  const int c = strip_column(), first = strip_row() * cols + c, end = c < cols ? n * cols : 0, step = kStripRows * cols;
  const float2 m = c < cols ? used[c] : float2{};
  float by_shift = 0, by_scale = 0;
#pragma unroll 4
  for (int i = first; i < end; i += step) by_shift += out_gradient[i], by_scale += out_gradient[i] * (in[i] - m.x) * m.y;
  by_shift = strip_sum(by_shift), by_scale = strip_sum(by_scale);
  if (strip_row() == 0 && c < cols) scale_gradient[c] = by_scale, shift_gradient[c] = by_shift;
#pragma unroll 4
  for (int i = first; i < end; i += step) gradient[i] = scale[c] * m.y * (out_gradient[i] - (by_shift + (in[i] - m.x) * m.y * by_scale) / n);
}

// A warp takes a row. `values` receives the code before its mask.
extern "C" __global__ void __launch_bounds__(kThreads)
    latent_forward(const float* __restrict__ posterior, const float* __restrict__ noise, const float* __restrict__ mask, int n, int k, bool simplex,
                   float prior, float weight, float* __restrict__ values, float* __restrict__ out) {
  const int64_t b = grid_warp();
  if (b >= n) return;
  posterior += b * 2 * k, noise += b * k, mask += b * k, values += b * k, out += b * (k + 1);
  float divergence = 0, top = -INFINITY, sum = 1;
  for (int j = lane_id(); j < k; j += kWarp) {
    const float mean = posterior[j], deviation = bounded_exp(posterior[k + j] / 2);
    divergence += (mean * mean + deviation * deviation) / prior - posterior[k + j] + logf(prior) - 1;
    top = fmaxf(top, values[j] = mean + deviation * noise[j]);
  }
  divergence = group_sum(divergence);
  if (simplex) {
    top = group_max(top), sum = 0;
    for (int j = lane_id(); j < k; j += kWarp) sum += values[j] = bounded_exp(values[j] - top);
    sum = group_sum(sum);
  }
  for (int j = lane_id(); j < k; j += kWarp) out[j] = (values[j] /= sum) * mask[j];
  if (lane_id() == 0) out[k] = weight * divergence / 2;
}

extern "C" __global__ void __launch_bounds__(kThreads)
    latent_backward(const float* __restrict__ posterior, const float* __restrict__ noise, const float* __restrict__ mask, int n, int k, bool simplex,
                    float prior, float weight, const float* __restrict__ values, const float* __restrict__ out_gradient, float* __restrict__ gradient) {
  const int64_t b = grid_warp();
  if (b >= n) return;
  posterior += b * 2 * k, noise += b * k, mask += b * k, values += b * k, out_gradient += b * (k + 1), gradient += b * 2 * k;
  float along = 0;
  if (simplex) {
    for (int j = lane_id(); j < k; j += kWarp) along += out_gradient[j] * mask[j] * values[j];
    along = group_sum(along);
  }
  weight *= out_gradient[k];
  for (int j = lane_id(); j < k; j += kWarp) {
    const float g = (out_gradient[j] * mask[j] - along) * (simplex ? values[j] : 1), deviation = bounded_exp(posterior[k + j] / 2);
    gradient[j] = g + weight * posterior[j] / prior;
    gradient[k + j] = (g * noise[j] * deviation + weight * (deviation * deviation / prior - 1)) / 2;
  }
}
