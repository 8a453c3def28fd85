package hierarchical

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/nearest"
)

// wardCandidates of a dense search are measured again in float64.
const wardCandidates = 3

// ward is Ward's linkage. A cluster is its mean and its weight, and the cost
// between two is 2ab/(a+b) times their means' squared distance. The backend
// searches a float32 copy of the means.
type ward struct {
	run     kernels.NeighbourRun
	threads int
	cols    int
	sparse  bool
	means   []mean
	weights []float64
	// sizes are the weights in units of the lightest, as the kernel takes them.
	sizes    []float32
	lightest float64
}

// mean is a dense vector or, with an index, a sparse one.
type mean struct {
	index  []uint32
	values []float64
}

func openWard(backend kernels.Backend, points kernels.Points) (_ linkage, err error) {
	n := points.Rows()
	w := &ward{threads: kernels.HostThreads(backend), cols: points.Cols(), sparse: points.Sparse != nil, weights: weightsOf(points), sizes: make([]float32, n)}
	w.lightest = slices.Min(w.weights)
	total := 0.0
	for i, weight := range w.weights {
		w.sizes[i], total = float32(weight/w.lightest), total+weight
	}
	if total/w.lightest > kernels.MaxRowSize {
		return nil, fmt.Errorf("the rows' weights sum to %g, over 2⁴⁰ times the least of them, %g: give such light rows a weight of 0", total, w.lightest)
	}
	if w.means, err = meansOf(points); err != nil {
		return nil, err
	}
	if w.run, err = backend.OpenNeighbours(w.narrow(newSets(n))); err != nil {
		return nil, err
	}
	return w, nil
}

// meansOf widens the points. Dense ones are moved so that a typical row is at
// the origin, where float32 can hold the means of near neighbours.
func meansOf(points kernels.Points) ([]mean, error) {
	n, cols := points.Rows(), points.Cols()
	means := make([]mean, n)
	if points.Sparse != nil {
		for i := range means {
			index, values := points.Sparse.Row(i)
			means[i] = mean{index, make([]float64, len(values))}
			for j, v := range values {
				means[i].values[j] = float64(v)
			}
		}
		return means, nil
	}
	if err := memory.Check(fmt.Sprintf("Ward's means of %d rows", n), 20*int64(n)*int64(cols)); err != nil {
		return nil, fmt.Errorf("%w; --method bisect needs less", err)
	}
	origin, values := make([]float64, cols), make([]float64, n*cols)
	for j := range origin {
		var sample [31]float32
		for i := range sample {
			sample[i] = points.Dense.Row(i * n / len(sample))[j]
		}
		slices.Sort(sample[:])
		origin[j] = float64(sample[len(sample)/2])
	}
	for i := range means {
		means[i].values = values[i*cols:][:cols]
		for j, v := range points.Dense.Row(i) {
			means[i].values[j] = float64(v) - origin[j]
		}
	}
	return means, nil
}

// narrow returns some clusters' means in float32.
func (w *ward) narrow(clusters []int32) kernels.Points {
	size := 0
	for _, c := range clusters {
		size += len(w.means[c].values)
	}
	x := &data.Sparse{Cols: w.cols, Offsets: []int64{0}, Values: make([]float32, 0, size)}
	for _, c := range clusters {
		for _, v := range w.means[c].values {
			x.Values = append(x.Values, float32(v))
		}
		x.Index, x.Offsets = append(x.Index, w.means[c].index...), append(x.Offsets, int64(len(x.Values)))
	}
	if w.sparse {
		return kernels.Points{Sparse: x}
	}
	return kernels.Points{Dense: &data.Dense{Rows: len(clusters), Cols: w.cols, Values: x.Values}}
}

// union visits each column that either of two sparse means has.
func union(a, b mean, visit func(column uint32, x, y float64)) {
	for i, j := 0, 0; i < len(a.index) || j < len(b.index); {
		switch {
		case j == len(b.index) || i < len(a.index) && a.index[i] < b.index[j]:
			visit(a.index[i], a.values[i], 0)
			i++
		case i == len(a.index) || b.index[j] < a.index[i]:
			visit(b.index[j], 0, b.values[j])
			j++
		default:
			visit(a.index[i], a.values[i], b.values[j])
			i, j = i+1, j+1
		}
	}
}

// cost measures two dense clusters.
func (w *ward) cost(a, b int32) float64 {
	// Four sums do not wait for each other.
	var s0, s1, s2, s3 float64
	x, y := w.means[a].values, w.means[b].values
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		d0, d1, d2, d3 := x[0]-y[0], x[1]-y[1], x[2]-y[2], x[3]-y[3]
		s0, s1, s2, s3 = s0+d0*d0, s1+d1*d1, s2+d2*d2, s3+d3*d3
	}
	square := (s0 + s1) + (s2 + s3)
	for j, v := range y {
		square += (x[j] - v) * (x[j] - v)
	}
	return 2 * (w.weights[a] * w.weights[b]) / (w.weights[a] + w.weights[b]) * square
}

// nearest takes the search's word for sparse means, which are long, and near
// enough to the origin for float32.
func (w *ward) nearest(ctx context.Context, queries, _ []int32) ([]int32, []float64, error) {
	search := kernels.NeighbourSearch{Queries: kernels.Queries{Own: queries}, K: wardCandidates, Sizes: w.sizes}
	if w.sparse {
		search.K = 1
	}
	found, err := nearest.Search(ctx, w.run, search)
	if err != nil {
		return nil, nil, err
	}
	if w.sparse {
		floats.Scale(w.lightest, found.Costs)
		return found.Rows, found.Costs, nil
	}
	to, costs := make([]int32, len(queries)), slices.Repeat([]float64{math.Inf(1)}, len(queries))
	parallel.Ranges(w.threads, len(queries), 128, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			rows, _ := found.Of(i)
			for _, row := range rows {
				if row < 0 {
					break
				}
				if cost := w.cost(queries[i], row); cost < costs[i] {
					to[i], costs[i] = row, cost
				}
			}
		}
	})
	return to, costs, nil
}

func (w *ward) merge(joins []join, _ []int32) error {
	kept, gone := make([]int32, len(joins)), make([]int32, len(joins))
	for i, j := range joins {
		kept[i], gone[i] = j.a, j.b
		w.weights[j.a] += w.weights[j.b]
		w.sizes[j.a] = float32(w.weights[j.a] / w.lightest)
		a, b, part := w.means[j.a], w.means[j.b], w.weights[j.b]/w.weights[j.a]
		if w.means[j.b] = (mean{}); !w.sparse {
			for c, y := range b.values {
				a.values[c] += part * (y - a.values[c])
			}
			continue
		}
		most := min(len(a.index)+len(b.index), w.cols)
		both := mean{make([]uint32, 0, most), make([]float64, 0, most)}
		union(a, b, func(column uint32, x, y float64) {
			both.index, both.values = append(both.index, column), append(both.values, x+part*(y-x))
		})
		w.means[j.a] = both
	}
	if err := w.run.Retire(gone); err != nil {
		return err
	}
	// Rows that have gone are emptied too, so that a sparse run never outgrows the input.
	if w.sparse {
		kept = append(kept, gone...)
	}
	return w.run.Replace(kept, w.narrow(kept))
}

func (w *ward) close() error { return w.run.Close() }
