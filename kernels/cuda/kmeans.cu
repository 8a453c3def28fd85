// k-means on dense rows.
//
// `search` reads each row once. A warp rounds its 32 rows to half precision,
// multiplies them by the centres on the tensor cores, and keeps for each row the
// few centres whose score |c|²/2 − x·c could be the least, given the rounding.
// Where more than one is left, exact distances decide. Scores are taken about
// an origin within the data and scaled to suit half precision.
#include <cuda_fp16.h>
#include <mma.h>
#include <string.h>

#include "kmeans.cuh"

namespace wmma = nvcuda::wmma;

constexpr int kThreads = 128;
constexpr int kSide = 16;     // of a fragment
constexpr int kTile = 64;     // centres that are scored together, and columns that are staged together
constexpr int kAcross = kTile / kSide;
constexpr int kDown = kWarp / kSide;
constexpr int kRowPad = 8;            // halves after each staged row, against bank conflicts
constexpr int kDotStride = kSide + 4;  // likewise, in floats
constexpr int kKept = 3;              // candidates for each row

// A longer vector might overflow half precision.
constexpr float kReach = 60000;
// Lengths are cut to this so that their squares stay finite.
constexpr float kLongest = 1e15f;

using RowFragment = wmma::fragment<wmma::matrix_a, kSide, kSide, kSide, half, wmma::row_major>;
using CentreFragment = wmma::fragment<wmma::matrix_b, kSide, kSide, kSide, half, wmma::col_major>;
using DotFragment = wmma::fragment<wmma::accumulator, kSide, kSide, kSide, float>;

// Centres are stored as the lanes hold them, so that a lane loads its part of a
// fragment 16 bytes at a time. `prepare` learns that order from wmma itself.
constexpr int kPieces = sizeof(CentreFragment::x) / sizeof(uint4);
static_assert(kPieces == 2, "gpu/kmeans_dense.go sizes the buffer");

__device__ __forceinline__ int64_t piece_index(int tile, int steps, int step, int across, int piece) {
  return (((int64_t(tile) * steps + step) * kAcross + across) * kPieces + piece) * kWarp + lane_id();
}

// A computed score is within product·|x||c| + centre·|c|²/2 + row·|x|² of the
// one that exact distances imply. It covers two roundings to half, the tensor
// cores' sums, the bits that give way to a centre's number, and the rounding of
// the exact distances themselves. `floor` is added to lengths, for subnormals.
struct Errors {
  float row, centre, product, floor;

  __device__ explicit Errors(int cols)
      : row((cols / kTeam + 8) * 0x1p-24f), centre(0x1p-16f + 2 * row), product(0x1.08p-10f + cols * 0x1p-22f), floor(cols * 0x1p-13f) {}
};

// Σ((a − b)·scale)² in every lane of a team. The whole warp must call it.
__device__ __forceinline__ float team_distance(const float* a, const float* b, int cols, float scale = 1) {
  float sum = 0;
#pragma unroll 8
  for (int j = lane_id() % kTeam; j < cols; j += kTeam) {
    const float d = (a[j] - b[j]) * scale;
    sum = fmaf(d, d, sum);
  }
  return group_sum<kTeam>(sum);
}

// Gives each row's scaled distance from the origin. A team takes a row.
extern "C" __global__ void __launch_bounds__(kThreads)
    measure_lengths(const float* __restrict__ x, int count, int cols, const float* __restrict__ origin, float scale, float* __restrict__ lengths) {
  const int64_t row = grid_thread() / kTeam;
  const float square = team_distance(x + min(row, int64_t(count - 1)) * cols, origin, cols, scale);
  if (row < count && lane_id() % kTeam == 0) lengths[row] = sqrtf(square) + Errors(cols).floor;
}

// Converts the centres, 16 to a block, padded to whole tiles. A centre's `terms`
// are a lower bound on |c|²/2, and |c|. One beyond reach is stored as zeros,
// with a length that makes its error bound the whole of |x||c|.
extern "C" __global__ void __launch_bounds__(kThreads)
    prepare(const float* __restrict__ centres, int clusters, int cols, const float* __restrict__ origin, float scale,
            uint4* __restrict__ pieces, float2* __restrict__ terms) {
  __shared__ bool stored[kSide];
  __shared__ __align__(32) half staged[kThreads / kWarp][kSide * kSide];
  const int first = blockIdx.x * kSide, k = first + threadIdx.x / kTeam;
  const Errors errors(cols);
  const float length = fminf(sqrtf(team_distance(centres + int64_t(min(k, clusters - 1)) * cols, origin, cols, scale)), kLongest);
  if (threadIdx.x % kTeam == 0) {
    stored[k - first] = k < clusters && length <= kReach;
    const float reach = length <= kReach ? length + errors.floor : 2 * length / errors.product;
    terms[k] = k < clusters ? make_float2(length * length / 2 * (1 - errors.centre - 2 * errors.row), reach) : make_float2(kHuge, 0);
  }
  __syncthreads();

  const int steps = (cols + kSide - 1) / kSide;
  for (int step = warp_id(); step < steps; step += kThreads / kWarp) {
    for (int i = lane_id(); i < kSide * kSide; i += kWarp) {
      const int j = step * kSide + i % kSide;
      const bool present = stored[i / kSide] && j < cols;
      staged[warp_id()][i] = __float2half(present ? (centres[int64_t(first + i / kSide) * cols + j] - origin[j]) * scale : 0.0f);
    }
    __syncwarp();
    CentreFragment fragment;
    wmma::load_matrix_sync(fragment, staged[warp_id()], kSide);
    uint4 own[kPieces];
    memcpy(own, fragment.x, sizeof own);
    for (int piece = 0; piece < kPieces; piece++) pieces[piece_index(first / kTile, steps, step, blockIdx.x % kAcross, piece)] = own[piece];
    __syncwarp();
  }
}

// Four values of a row from column j. Past the row's end they are copies of others.
template <bool Aligned>
__device__ __forceinline__ float4 load_four(const float* row, int j, int cols) {
  if (Aligned) return *reinterpret_cast<const float4*>(row + min(j, cols - 4));
  return make_float4(row[min(j, cols - 1)], row[min(j + 1, cols - 1)], row[min(j + 2, cols - 1)], row[min(j + 3, cols - 1)]);
}

__device__ __forceinline__ uint64_t pack_halves(float low, float high) {
  const half2 pair = __floats2half2_rn(low, high);
  unsigned bits;
  memcpy(&bits, &pair, sizeof bits);
  return bits;
}

// Rounds 64 columns of the warp's rows, from column `first`, into shared memory.
// Half a warp takes a row, and `InFlight` loads are issued before any is used.
template <bool Aligned, int InFlight>
__device__ __forceinline__ void stage(const float* x, int cols, int own_row, int first, const float* origin, float scale, half* to, int stride) {
  const int offset = lane_id() % kSide * 4, j = first + offset, parity = lane_id() / kSide;
  // Columns past the end get a scale of 0. Scaling is exact, so the fmaf rounds as a subtraction would.
  const float4 s = make_float4(j < cols ? scale : 0, j + 1 < cols ? scale : 0, j + 2 < cols ? scale : 0, j + 3 < cols ? scale : 0);
  const float4 o = load_four<Aligned>(origin, j, cols), shift = make_float4(-o.x * s.x, -o.y * s.y, -o.z * s.z, -o.w * s.w);
#pragma unroll 1
  for (int done = 0; done < kWarp; done += 2 * InFlight) {
    float4 v[InFlight];
#pragma unroll
    for (int i = 0; i < InFlight; i++)
      v[i] = load_four<Aligned>(x + uint64_t(__shfl_sync(kFullMask, unsigned(own_row), done + 2 * i + parity)) * unsigned(cols), j, cols);
#pragma unroll
    for (int i = 0; i < InFlight; i++)
      *reinterpret_cast<uint64_t*>(to + (done + 2 * i + parity) * stride + offset) =
          pack_halves(fmaf(v[i].x, s.x, shift.x), fmaf(v[i].y, s.y, shift.y)) |
          pack_halves(fmaf(v[i].z, s.z, shift.z), fmaf(v[i].w, s.w, shift.w)) << 32;
  }
}

// Adds the products of one step's 16 columns.
__device__ __forceinline__ void multiply(DotFragment (&dots)[kDown][kAcross], const half* staged, int stride, const uint4* pieces) {
  RowFragment rows[kDown];
#pragma unroll
  for (int down = 0; down < kDown; down++) wmma::load_matrix_sync(rows[down], staged + down * kSide * stride, stride);
#pragma unroll
  for (int across = 0; across < kAcross; across++) {
    const uint4 own[kPieces] = {pieces[across * kPieces * kWarp], pieces[(across * kPieces + 1) * kWarp]};
    CentreFragment centres;
    memcpy(centres.x, own, sizeof own);
#pragma unroll
    for (int down = 0; down < kDown; down++) wmma::mma_sync(dots[down][across], rows[down], centres, dots[down][across]);
  }
}

// A row's centres of least lower bound, in order, and a lower bound on all others.
struct Shortlist {
  Choice kept[kKept] = {{kHuge, 0}, {kHuge, 0}, {kHuge, 0}};
  float rest = kHuge;

  __device__ void insert(float key, int tile) {
    Choice next = {key, tile * kTile + (__float_as_int(key) & (kTile - 1))};
#pragma unroll
    for (Choice& slot : kept) {
      const Choice held = slot;
      if (next.value < held.value) slot = next, next = held;
    }
    rest = fminf(rest, next.value);
  }
};

// Takes a tile's products through shared memory, so that each lane reads its own
// row's. A key is a lower bound with the centre's place in its last bits.
__device__ __forceinline__ void rank(const DotFragment (&dots)[kDown][kAcross], float* exchange, const float2* terms, float slack,
                                     int tile, Shortlist& list) {
  float first = kHuge, second = kHuge, third = kHuge;
  const auto consider = [&](float dot, float half_square, float length, int place) {
    const float key = __int_as_float((__float_as_int(fmaf(-slack, length, half_square) - dot) & -kTile) | place);
    third = fminf(third, fmaxf(second, key));
    second = fminf(second, fmaxf(first, key));
    first = fminf(first, key);
  };
#pragma unroll
  for (int across = 0; across < kAcross; across++) {
#pragma unroll
    for (int down = 0; down < kDown; down++)
      wmma::store_matrix_sync(exchange + down * kSide * kDotStride, dots[down][across], kDotStride, wmma::mem_row_major);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kSide; i += 4) {
      const int place = across * kSide + i;
      const float4 dot = *reinterpret_cast<const float4*>(exchange + lane_id() * kDotStride + i);
      const float4* pairs = reinterpret_cast<const float4*>(terms + tile * kTile + place);
      const float4 a = pairs[0], b = pairs[1];
      consider(dot.x, a.x, a.y, place), consider(dot.y, a.z, a.w, place + 1);
      consider(dot.z, b.x, b.y, place + 2), consider(dot.w, b.z, b.w, place + 3);
    }
    __syncwarp();
  }
  list.insert(first, tile), list.insert(second, tile);
  list.rest = fminf(list.rest, third);
}

// Returns each lane's nearest centre. The warp takes the doubtful rows in turn,
// a team to each candidate, or to every centre where the shortlist may lack the nearest.
__device__ __forceinline__ int settle(const Shortlist& list, float limit, bool active, const float* x, int own_row, int cols,
                                      const float* centres, int clusters) {
  const bool unlisted = !(list.rest > limit);
  const int team = lane_id() / kTeam;
  int label = list.kept[0].centre;
  for (unsigned left = __ballot_sync(kFullMask, active && (unlisted || list.kept[1].value <= limit)); left; left &= left - 1) {
    const int owner = __ffs(left) - 1;
    const float* row = x + int64_t(__shfl_sync(kFullMask, own_row, owner)) * cols;
    const bool all = __shfl_sync(kFullMask, int(unlisted), owner);
    int listed = 0;
#pragma unroll
    for (int i = 0; i < kKept; i++) {
      const int centre = __shfl_sync(kFullMask, list.kept[i].centre, owner);
      if (team >= i) listed = centre;
    }
    Choice best = {kHuge, clusters};
    for (int first = 0; first < (all ? clusters : 1); first += kWarp / kTeam) {
      const int k = min(all ? first + team : listed, clusters - 1);
      best.offer({fminf(team_distance(row, centres + int64_t(k) * cols, cols), kHuge), k});
    }
    best.agree<kTeam>();
    if (lane_id() == owner) label = best.centre;
  }
  return label;
}

// Returns each lane's row's squared distance from its centre.
__device__ __forceinline__ float own_distance(const float* x, int own_row, int cols, const float* centres, int label) {
  float own = 0;
  for (int member = 0; member < kTeam; member++) {
    const int64_t row = __shfl_sync(kFullMask, own_row, member, kTeam), k = __shfl_sync(kFullMask, label, member, kTeam);
    const float distance = team_distance(x + row * cols, centres + k * cols, cols);
    if (lane_id() % kTeam == member) own = distance;
  }
  return own;
}

// Moves the warp's rows whose cluster changed, one row at a time.
__device__ __forceinline__ void move_rows(const Sums& sums, const float* x, const float* weights, int own_row, int previous, int label) {
  for (unsigned left = __ballot_sync(kFullMask, previous != label); left; left &= left - 1) {
    const int owner = __ffs(left) - 1;
    const int64_t row = __shfl_sync(kFullMask, own_row, owner);
    const int from = __shfl_sync(kFullMask, previous, owner), to = __shfl_sync(kFullMask, label, owner);
    const float weight = weights ? weights[row] : 1;
    for (int j = lane_id(); j <= sums.cols; j += kWarp) sums.move(from, to, j, weight, j < sums.cols ? x[row * sums.cols + j] : 1);
  }
}

// A thread takes a row. `span` columns, a multiple of 64, fit in shared memory:
// either all, which are then staged once, or 64, which are staged for each tile.
// Four blocks to a multiprocessor would spill registers.
extern "C" __global__ void __launch_bounds__(kThreads, 3)
    search(SEARCH_PARAMETERS, const float* __restrict__ centres, const float* __restrict__ origin, float scale,
           const float* __restrict__ lengths, const uint4* __restrict__ pieces, const float2* __restrict__ terms, int span) {
  const int stride = span + kRowPad, steps = (cols + kSide - 1) / kSide;
  half* const staged = dynamic_shared<half>() + warp_id() * kWarp * (stride + 2 * kDotStride);
  float* const exchange = reinterpret_cast<float*>(staged + kWarp * stride);

  const bool active = grid_thread() < count, resident = span >= cols;
  const int place = active ? grid_thread() : count - 1, row = rows ? rows[place] : place;
  const int previous = sums && active ? labels[place] : -1;
  const Errors errors(cols);
  const float length = lengths[row], slack = errors.product * length;
  for (int first = 0; resident && first < cols; first += kTile) {
    if (cols % 4 == 0) stage<true, 16>(x, cols, row, first, origin, scale, staged + first, stride);
    else stage<false, 8>(x, cols, row, first, origin, scale, staged + first, stride);
  }
  __syncwarp();

  Shortlist list;
  for (int tile = 0; tile * kTile < clusters; tile++) {
    if (tile > 0) __syncthreads();  // Warps in step share the centres in the L1 cache.
    DotFragment dots[kDown][kAcross];
#pragma unroll
    for (int i = 0; i < kDown * kAcross; i++) wmma::fill_fragment(dots[i / kAcross][i % kAcross], 0.0f);
    for (int first = 0; first < cols; first += span) {
      if (!resident) {
        __syncwarp();
        if (cols % 4 == 0) stage<true, 8>(x, cols, row, first, origin, scale, staged, stride);
        else stage<false, 4>(x, cols, row, first, origin, scale, staged, stride);
        __syncwarp();
      }
#pragma unroll 2
      for (int j = 0; j < min(span, cols - first); j += kSide)
        multiply(dots, staged + j, stride, pieces + piece_index(tile, steps, (first + j) / kSide, 0, 0));
    }
    rank(dots, exchange, terms, slack, tile, list);
  }

  // The highest that the leader's true score can be.
  const float2 leader = terms[list.kept[0].centre];
  float limit = list.kept[0].value + 2 * (slack * leader.y + (errors.centre + 3 * errors.row) * leader.x + errors.row * length * length);
  if (!(length <= kReach && leader.x < kLongest * kLongest / 4)) limit = kHuge * 1.1f;
  const int label = settle(list, limit, active, x, row, cols, centres, clusters);
  if (active && label != previous) labels[place] = label;
  if (distances) {
    const float distance = own_distance(x, row, cols, centres, active ? label : 0);
    if (active) distances[place] = distance;
  }
  if (sums) move_rows(Sums(sums, copies, clusters, scales, cols), x, weights, row, previous, active ? label : previous);
}

template <int Cols>
__device__ __forceinline__ Choice nearest_of_all(const float* row, const float* centres, int clusters) {
  float own[Cols];
#pragma unroll
  for (int j = 0; j < Cols; j++) own[j] = row[j];
  Choice best = {kHuge, 0};
#pragma unroll 4
  for (int k = 0; k < clusters; k++) {
    float sum = 0;
#pragma unroll
    for (int j = 0; j < Cols; j++) sum = fmaf(own[j] - centres[k * Cols + j], own[j] - centres[k * Cols + j], sum);
    if (sum < best.value) best = {sum, k};
  }
  return best;
}

// `search` for up to four columns, where a thread measures every centre exactly.
extern "C" __global__ void __launch_bounds__(kThreads) search_narrow(SEARCH_PARAMETERS, const float* __restrict__ centres) {
  const int64_t place = grid_thread();
  if (place >= count) return;
  const int64_t r = rows ? rows[place] : place;
  const float* row = x + r * cols;
  const int previous = sums ? labels[place] : -1;
  const Choice best = cols == 1   ? nearest_of_all<1>(row, centres, clusters)
                      : cols == 2 ? nearest_of_all<2>(row, centres, clusters)
                      : cols == 3 ? nearest_of_all<3>(row, centres, clusters)
                                  : nearest_of_all<4>(row, centres, clusters);
  if (distances) distances[place] = best.value;
  if (best.centre == previous) return;
  labels[place] = best.centre;
  if (!sums) return;
  const Sums table(sums, copies, clusters, scales, cols);
  for (int j = 0; j <= cols; j++) table.move(previous, best.centre, j, weights ? weights[r] : 1, j < cols ? row[j] : 1);
}

// Adds up the copies of the sums, a team to each entry.
extern "C" __global__ void __launch_bounds__(kThreads)
    fold_sums(const unsigned long long* __restrict__ sums, int64_t size, int copies, unsigned long long* __restrict__ total) {
  const int64_t i = grid_thread() / kTeam;
  unsigned long long sum = 0;
  for (int copy = lane_id() % kTeam; copy < copies && i < size; copy += kTeam) sum += sums[copy * size + i];
  sum = group_sum<kTeam>(sum);
  if (i < size && lane_id() % kTeam == 0) total[i] = sum;
}
