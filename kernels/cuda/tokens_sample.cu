// The samplers of plain LDA.
#include "token_sweep.cuh"

// Six blocks of 128 threads fill an H100's shared memory at 1,024 topics, and leave a thread 80 registers.
#define SAMPLE_KERNEL(name, Sampler, Width, Count)                               \
  extern "C" __global__ void __launch_bounds__(128, 6) name(SAMPLE_PARAMETERS) { \
    sample<Sampler>(Document<Width, Count>{}, SAMPLE_ARGUMENTS);                 \
  }

// The `long` kernels take the documents whose counts can pass 65,535.
SAMPLE_KERNEL(rows8, RowSampler, 8, uint16_t)
SAMPLE_KERNEL(rows8_long, RowSampler, 8, uint32_t)
SAMPLE_KERNEL(heads8, HeadSampler, 8, uint16_t)
SAMPLE_KERNEL(heads8_long, HeadSampler, 8, uint32_t)
SAMPLE_KERNEL(heads32, HeadSampler, 32, uint16_t)
SAMPLE_KERNEL(heads32_long, HeadSampler, 32, uint32_t)
