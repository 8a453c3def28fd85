// Opening a GPU runs this kernel, so that a driver that cannot compile or run
// gpufit's PTX is found before any work is given to it.
#include "common.cuh"

// Writes the sum of one warp's lane numbers.
extern "C" __global__ void sum_lanes(int32_t* sum) {
  const int32_t total = group_sum(lane_id());
  if (lane_id() == 0) *sum = total;
}
