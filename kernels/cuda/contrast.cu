// The step between the contrast kernel's two products; kernels/contrast.go says what it computes.
#include "common.cuh"

// As kernels.Contrast.
enum { kLinear, kTanh, kGauss, kCube };

// Turns each projection y, in rows × stride, into weight·g(y). The grid has
// `copies` threads for each column, and each leaves its Σ weight·g′(y) in `slopes`,
// which is copies × stride. `weights` may be null.
extern "C" __global__ void __launch_bounds__(256)
    contrast_apply(float* __restrict__ projections, int rows, int stride, const float* __restrict__ weights, int contrast, int copies,
                   float* __restrict__ slopes) {
  if (grid_thread() >= int64_t(copies) * stride) return;
  const int column = grid_thread() % stride;
  float total = 0;
#pragma unroll 4
  for (int64_t row = grid_thread() / stride; row < rows; row += copies) {
    const float y = projections[row * stride + column], weight = weights == nullptr ? 1 : weights[row];
    float g = y, slope = 1;
    if (contrast == kTanh) {
      g = tanhf(y), slope = 1 - g * g;
    } else if (contrast == kGauss) {
      const float e = expf(-0.5f * y * y);
      g = y * e, slope = e - y * g;
    } else if (contrast == kCube) {
      g = y * y * y, slope = 3 * y * y;
    }
    projections[row * stride + column] = weight * g;
    total += weight * slope;
  }
  slopes[grid_thread()] = total;
}
