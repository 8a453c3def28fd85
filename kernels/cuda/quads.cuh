// Arithmetic on four floats at a time.
#pragma once

__device__ __forceinline__ void add_scaled(float4& sum, float by, const float4& v) {
  sum.x = fmaf(by, v.x, sum.x);
  sum.y = fmaf(by, v.y, sum.y);
  sum.z = fmaf(by, v.z, sum.z);
  sum.w = fmaf(by, v.w, sum.w);
}
