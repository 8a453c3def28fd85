// The neighbours kernel; kernels/neighbours.go says what it computes. Warps work
// alone. Float32 lower bounds rule rows out, and each row that is left is
// measured in float64 and put in its query's sorted list.
#include "kmeans.cuh"

constexpr int kFan = 64;      // kernels.Fan: each lane takes entries lane and lane + 32
constexpr int kTogether = 8;  // dense queries of one warp
constexpr int kWarps = 4;     // in a block
constexpr float kUnderflow = 1e-36f;

// What every search takes. The first four describe the slots, as kernels.Marks
// does, and the rows; `sizes` may be null. The next three describe the queries.
#define NEIGHBOUR_PARAMETERS                                                                                      \
  const int *__restrict__ rows, const float *__restrict__ shares, const int *__restrict__ groups,                 \
      const float *__restrict__ sizes, const float *__restrict__ query_sizes, const int *__restrict__ query_groups, \
      const double *__restrict__ limits, int count, int k, double slack, double *costs, int *found
#define NEIGHBOUR_SEARCH Search{rows, shares, groups, sizes, query_sizes, query_groups, limits, count, k, slack, costs, found}

// A query can skip an entry of its group, or farther than base + slope·share.
struct __align__(16) Reach {
  float base, slope;
  int group, home;

  __device__ bool covers(float bound, float share, int other) const { return bound <= base + slope * share && other != group; }
};

// A row of -1 counts as the highest.
__device__ __forceinline__ bool precedes(double cost, int row, double other_cost, int other_row) {
  return cost < other_cost || (cost == other_cost && unsigned(row) < unsigned(other_row));
}

__device__ __forceinline__ uint64_t ballot_both(bool low, bool high) {
  return __ballot_sync(kFullMask, low) | uint64_t(__ballot_sync(kFullMask, high)) << kWarp;
}

struct Search {
  const int* rows;
  const float* shares;
  const int* groups;
  const float *sizes, *query_sizes;
  const int* query_groups;
  const double* limits;
  int count, k;
  double slack;
  double* costs;
  int* found;

  __device__ void tighten(Reach& reach, int query) const {
    const double limit = costs[int64_t(query) * k + k - 1] * slack + kUnderflow;
    reach.slope = limit < kHuge ? float(limit) : __int_as_float(0x7f800000);
    reach.base = reach.slope * (0.5f / query_sizes[query]) + kUnderflow;
  }

  __device__ Reach start(int query) const {
    for (int i = lane_id(); i < k; i += kWarp) costs[int64_t(query) * k + i] = limits[query], found[int64_t(query) * k + i] = -1;
    __syncwarp();
    Reach reach = {0, 0, query_groups[query], -1};
    tighten(reach, query);
    return reach;
  }

  // Moves the worse entries up, a warp's worth at a time, and drops the last.
  __device__ void insert(int query, double cost, int row) const {
    double* my_costs = costs + int64_t(query) * k;
    int* my_rows = found + int64_t(query) * k;
    for (int i = k - kWarp + lane_id();; i -= kWarp) {
      const bool moves = i >= 0 && precedes(cost, row, my_costs[i], my_rows[i]);
      double next_cost = cost;
      int next_row = row;
      if (moves && i > 0 && precedes(cost, row, my_costs[i - 1], my_rows[i - 1])) next_cost = my_costs[i - 1], next_row = my_rows[i - 1];
      __syncwarp();
      if (moves) my_costs[i] = next_cost, my_rows[i] = next_row;
      __syncwarp();
      if (!__all_sync(kFullMask, moves)) return;
    }
  }

  // Offers the slots from `first`, given lower bounds for the lane's two, least
  // bound first, so that few are measured. exact(slot) returns a squared distance
  // in every lane.
  template <typename Exact>
  __device__ void offer(Reach& reach, int query, int first, float low, float high, Exact exact) const {
    const int mine = first + lane_id();
    bool has_low = true, has_high = true;
    for (;;) {
      has_low = has_low && reach.covers(low, shares[mine], groups[mine]);
      has_high = has_high && reach.covers(high, shares[mine + kWarp], groups[mine + kWarp]);
      const uint64_t mask = ballot_both(has_low, has_high);
      if (mask == 0) return;
      Choice next = {0, first + __ffsll(mask) - 1};
      if (__popcll(mask) > 2) {
        next = {kHuge, next.centre};
        if (has_low) next.offer({low, mine});
        if (has_high) next.offer({high, mine + kWarp});
        next.agree<1>();
      }
      const int slot = next.centre, row = rows[slot];
      has_low = has_low && slot != mine, has_high = has_high && slot != mine + kWarp;
      double cost = exact(slot);
      if (sizes != nullptr) {
        const double a = query_sizes[query], b = sizes[row];
        cost *= 2 * a * b / (a + b);
      }
      const int64_t last = int64_t(query) * k + k - 1;
      if (!precedes(cost, row, costs[last], found[last])) continue;
      insert(query, cost, row);
      tighten(reach, query);
    }
  }
};

__device__ __forceinline__ int grid_warp() { return blockIdx.x * kWarps + warp_id(); }

// The squared distances of a warp's queries from the lane's two entries of a leaf or a node.
struct Bounds {
  float low[kTogether], high[kTogether];

  // `queries` is columns × kTogether. gap(at, x) is the difference in one column from the entry at that place.
  template <typename Gap>
  __device__ void measure(const float* queries, int cols, Gap gap) {
#pragma unroll
    for (int q = 0; q < kTogether; q++) low[q] = high[q] = 0;
#pragma unroll 2
    for (int j = 0; j < cols; j++) {
      const float4* at = reinterpret_cast<const float4*>(queries) + 2 * int64_t(j);
      const float4 a = at[0], b = at[1];
      const float x[kTogether] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
      const auto from_low = gap(int64_t(j) * kFan + lane_id()), from_high = gap(int64_t(j) * kFan + lane_id() + kWarp);
#pragma unroll
      for (int q = 0; q < kTogether; q++) {
        const float d = from_low(x[q]), e = from_high(x[q]);
        low[q] = fmaf(d, d, low[q]), high[q] = fmaf(e, e, high[q]);
      }
    }
  }

  __device__ void of_rows(const float* queries, int cols, const float* panel) {
    measure(queries, cols, [=](int64_t at) { return [y = panel[at]](float x) { return x - y; }; });
  }

  __device__ void of_boxes(const float* queries, int cols, const float* lows, const float* highs) {
    measure(queries, cols, [=](int64_t at) { return [lo = lows[at], hi = highs[at]](float x) { return x - fminf(fmaxf(x, lo), hi); }; });
  }

  // Sets bit q where query q cannot skip the lane's first entry, and bit kTogether + q for its second.
  __device__ unsigned wanted(const Reach* reach, const float* shares, const int* groups) const {
    const float low_share = shares[lane_id()], high_share = shares[lane_id() + kWarp];
    const int low_group = groups[lane_id()], high_group = groups[lane_id() + kWarp];
    unsigned bits = 0;
#pragma unroll
    for (int q = 0; q < kTogether; q++) {
      const Reach r = reach[q];
      bits |= unsigned(r.covers(low[q], low_share, low_group)) << q | unsigned(r.covers(high[q], high_share, high_group)) << (kTogether + q);
    }
    return bits;
  }
};

// One level of a kernels.RowTree.
struct Level {
  const float *lows, *highs, *shares;
  const int* groups;

  // Visits each box of a node that some query cannot skip. Boxes whose numbers differ
  // only in low bits are near each other, so it works outwards from `near`.
  // visit returns whether it has tightened a reach.
  template <typename Visit>
  __device__ bool descend(const Reach* reach, const float* queries, int cols, int node, int near, Visit visit) const {
    Bounds bounds;
    bounds.of_boxes(queries, cols, lows + int64_t(node) * cols * kFan, highs + int64_t(node) * cols * kFan);
    uint64_t mask = 0;
    bool stale = true, tightened = false;
#pragma unroll 1
    for (int step = 0; step < kFan; step++) {
      if (stale) {
        const unsigned bits = bounds.wanted(reach, shares + node * kFan, groups + node * kFan);
        mask = ballot_both(bits % (1 << kTogether) != 0, bits >> kTogether != 0);
      }
      const int next = step ^ (near % kFan);
      stale = (mask >> next & 1) != 0 && visit(node * kFan + next);
      tightened = tightened || stale;
    }
    return tightened;
  }
};

// Searches for kTogether queries a warp. `queries` holds a panel of columns ×
// kTogether for each, and `homes` each query's own leaf, which it scans first.
extern "C" __global__ void __launch_bounds__(kWarps* kWarp)
    neighbours_dense(NEIGHBOUR_PARAMETERS, const float* __restrict__ queries, const int* __restrict__ homes, const float* __restrict__ panels,
                     int cols, int top_nodes, const float* __restrict__ lows0, const float* __restrict__ highs0,
                     const float* __restrict__ shares0, const int* __restrict__ groups0, const float* __restrict__ lows1,
                     const float* __restrict__ highs1, const float* __restrict__ shares1, const int* __restrict__ groups1) {
  __shared__ Reach reaches[kWarps][kTogether];
  const Search search = NEIGHBOUR_SEARCH;
  const int first = grid_warp() * kTogether;
  if (first >= count) return;
  Reach* reach = reaches[warp_id()];
  queries += int64_t(first) * cols;
  for (int q = 0; q < kTogether; q++) {
    Reach r = {-1, 0, 0, -1};  // covers nothing
    if (first + q < count) r = search.start(first + q), r.home = homes[first + q];
    if (lane_id() == 0) reach[q] = r;
  }
  __syncwarp();

  const auto scan = [&](int leaf) {
    const float* panel = panels + int64_t(leaf) * cols * kFan;
    Bounds bounds;
    bounds.of_rows(queries, cols, panel);
    const unsigned bits = bounds.wanted(reach, shares + leaf * kFan, groups + leaf * kFan);
    if (!__any_sync(kFullMask, bits != 0)) return false;
#pragma unroll 1
    for (int q = 0; q < kTogether; q++) {
      if (!__any_sync(kFullMask, (bits >> q & (1 | 1 << kTogether)) != 0)) continue;
      float low = 0, high = 0;
#pragma unroll
      for (int i = 0; i < kTogether; i++)
        if (i == q) low = bounds.low[i], high = bounds.high[i];
      Reach r = reach[q];
      search.offer(r, first + q, leaf * kFan, low, high, [&](int slot) {
        const auto square = [&](int64_t j) {
          const double d = double(queries[j * kTogether + q]) - panel[j * kFan + slot % kFan];
          return d * d;
        };
        double sum = 0;
        const bool shared_out = cols > kTeam;
        for (int j = shared_out ? lane_id() : 0; j < cols; j += shared_out ? kWarp : 1) sum += square(j);
        return shared_out ? group_sum(sum) : sum;
      });
      __syncwarp();
      if (lane_id() == 0) reach[q] = r;
      __syncwarp();
    }
    return true;
  };

  // Homes ascend.
  for (int q = 0; q < kTogether && first + q < count; q++)
    if (q == 0 || reach[q].home != reach[q - 1].home) scan(reach[q].home);
  const Level leaves = {lows0, highs0, shares0, groups0}, nodes = {lows1, highs1, shares1, groups1};
  const int home = reach[0].home;
  for (int step = 0; step < 2 * top_nodes; step++) {
    const int top = step ^ (home / (kFan * kFan));
    if (top >= top_nodes) continue;
    nodes.descend(reach, queries, cols, top, home / kFan, [&](int node) {
      return leaves.descend(reach, queries, cols, node, home, [&](int leaf) {
        bool scanned = false;
#pragma unroll
        for (int q = 0; q < kTogether; q++) scanned = scanned || reach[q].home == leaf;
        return !scanned && scan(leaf);
      });
    });
  }
}

// Fills out, which is count × (hi − lo). A warp takes kTogether queries and one of the panels that hold those rows.
extern "C" __global__ void __launch_bounds__(kWarps* kWarp)
    neighbours_block(const float* __restrict__ queries, int count, const float* __restrict__ panels, int cols, int lo, int hi, float* __restrict__ out) {
  const int across = (hi - 1) / kFan - lo / kFan + 1, first = grid_warp() / across * kTogether, panel = lo / kFan + grid_warp() % across;
  if (first >= count) return;
  Bounds d;
  d.of_rows(queries + int64_t(first) * cols, cols, panels + int64_t(panel) * cols * kFan);
  const int row = panel * kFan + lane_id();
#pragma unroll
  for (int q = 0; q < kTogether; q++) {
    const int64_t at = int64_t(first + q) * (hi - lo) + row - lo;
    if (first + q < count && row >= lo && row < hi) out[at] = d.low[q];
    if (first + q < count && row + kWarp >= lo && row + kWarp < hi) out[at + kWarp] = d.high[q];
  }
}

#define SPARSE_PARAMETERS(name) \
  const int64_t *__restrict__ name##_offsets, const unsigned *__restrict__ name##_index, const float *__restrict__ name##_values
#define SPARSE(name) Sparse{name##_offsets, name##_index, name##_values}

struct Sparse {
  const int64_t* offsets;
  const unsigned* index;
  const float* values;

  // Sets each of n scores to squares − 2x·y, for row x of this and rows y held by column, and returns |x|².
  __device__ double score(int row, Sparse columns, const float* squares, int n, float* scores) const {
    for (int i = lane_id(); i < n; i += kWarp) scores[i] = squares[i];
    __syncwarp();
    double square = 0;
    for (int64_t i = offsets[row]; i < offsets[row + 1]; i++) {
      const float x = values[i];
      const int64_t end = columns.offsets[index[i] + 1];
      for (int64_t j = columns.offsets[index[i]] + lane_id(); j < end; j += kWarp) scores[columns.index[j]] -= 2 * x * columns.values[j];
      square += double(x) * x;
      __syncwarp();
    }
    return square;
  }

  __device__ double distance(int row, Sparse other, int other_row) const {
    double sum = 0;
    const int64_t end = offsets[row + 1], other_end = other.offsets[other_row + 1];
    for (int64_t i = offsets[row], j = other.offsets[other_row]; i < end || j < other_end;) {
      const unsigned left = i < end ? index[i] : ~0u, right = j < other_end ? other.index[j] : ~0u;
      double d = left <= right ? values[i++] : 0;
      if (right <= left) d -= other.values[j++];
      sum = fma(d, d, sum);
    }
    return sum;
  }
};

// Searches for one query at a time a warp, in `slots` scores of the warp's own. See kernels.Postings.
extern "C" __global__ void __launch_bounds__(kWarps* kWarp)
    neighbours_sparse(NEIGHBOUR_PARAMETERS, SPARSE_PARAMETERS(query), SPARSE_PARAMETERS(row), SPARSE_PARAMETERS(column),
                      const float* __restrict__ squares, int slots, double trust, float* scores) {
  const Search search = NEIGHBOUR_SEARCH;
  scores += int64_t(grid_warp()) * slots;
  for (int query = grid_warp(); query < count; query += gridDim.x * kWarps) {
    Reach reach = search.start(query);
    const float offset = float(trust * SPARSE(query).score(query, SPARSE(column), squares, slots, scores));
    for (int first = 0; first < slots; first += kFan)
      search.offer(reach, query, first, scores[first + lane_id()] + offset, scores[first + lane_id() + kWarp] + offset, [&](int slot) {
        return __shfl_sync(kFullMask, lane_id() == 0 ? SPARSE(query).distance(query, SPARSE(row), rows[slot]) : 0.0, 0);
      });
  }
}

// Fills out, which is count × n, a warp to a query.
extern "C" __global__ void __launch_bounds__(kWarps* kWarp)
    neighbours_sparse_block(SPARSE_PARAMETERS(query), int count, SPARSE_PARAMETERS(column), const float* __restrict__ squares, int n, float* out) {
  if (grid_warp() >= count) return;
  out += int64_t(grid_warp()) * n;
  const float square = float(SPARSE(query).score(grid_warp(), SPARSE(column), squares, n, out));
  for (int i = lane_id(); i < n; i += kWarp) out[i] = sparse_distance(square, squares[i], out[i]);
}
