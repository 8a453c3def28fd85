package cpu

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

//go:generate go run ./gen/kmeans -out kmeans_gen_amd64.s -stubs kmeans_gen_amd64.go -pkg cpu

// kmeansChunk is the most rows in one job.
const kmeansChunk = 32 * filterRows

// everyRow lists the rows of a whole chunk.
var everyRow = func() (rows [kmeansChunk]int32) {
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}()

// searcher finds nearest centres. Between calls of aim it is read-only.
type searcher interface {
	aim(centres *data.Dense)
	// search fills the first len(rows) of w.labels for the rows base+rows[i],
	// which ascend, and those of w.distances too if measure is set.
	search(w *kmeansWorker, base int, rows []int32, measure bool)
}

// kmeansWorker is one goroutine's scratch space.
type kmeansWorker struct {
	rows, labels       [kmeansChunk]int32
	distances, margins [kmeansChunk]float32
	floats             []float32
	filter             filterScratch
}

type kmeansRun struct {
	threads  int
	points   kernels.Points
	survey   *kernels.Survey
	routines *kmeansRoutines
	workers  []kmeansWorker

	sparse *sparseSearch
	narrow *narrowSearch
	filter *filterSearch

	// What the last Step left: each row's cluster, their sums, and the bounds.
	labels []int32
	sums   fixedSums
	bounds driftBounds

	batch fixedSums
}

// OpenKMeans implements kernels.KMeansBackend.
func (b *Backend) OpenKMeans(points kernels.Points) (kernels.KMeansRun, error) {
	survey, err := points.Survey(b.threads)
	if err != nil {
		return nil, err
	}
	r := &kmeansRun{threads: b.threads, points: points, survey: survey, routines: kmeansISAs[b.isa]}
	r.workers = make([]kmeansWorker, r.threads)
	if points.Sparse != nil {
		r.sparse = &sparseSearch{threads: b.threads, isa: b.isa, routines: r.routines, x: points.Sparse}
	} else {
		r.narrow = &narrowSearch{routines: r.routines, x: points.Dense}
		r.filter = newFilterSearch(b, points.Dense, survey)
	}
	return r, nil
}

// aim returns the searcher that suits the shape, ready for centres.
func (r *kmeansRun) aim(centres *data.Dense) (s searcher) {
	switch {
	case r.sparse != nil:
		s = r.sparse
	case centres.Cols <= maxNarrowCols && centres.Rows <= maxNarrowClusters:
		s = r.narrow
	default:
		s = r.filter
	}
	s.aim(centres)
	return s
}

// chunks spreads [0, n) over the workers. Few rows make smaller chunks.
func (r *kmeansRun) chunks(n int, do func(worker, lo, hi int)) {
	size := min(kmeansChunk, (n/(4*r.threads*filterRows)+1)*filterRows)
	rowBytes := 0 // mapped, for each of the n
	if x := r.points.Dense; x != nil && n > 0 {
		rowBytes = min(4*len(x.Values)/n, memory.Scattered)
	}
	parallel.Ranges(r.threads, n, size, func(worker, lo, hi int) {
		memory.Touch(rowBytes * (hi - lo))
		do(worker, lo, hi)
	})
}

func (r *kmeansRun) Step(centres *data.Dense) (*kernels.ClusterSums, error) {
	if err := r.points.ValidateCentres(centres); err != nil {
		return nil, err
	}
	if r.sums.clusters != centres.Rows {
		if err := r.restart(centres.Rows); err != nil {
			return nil, err
		}
	}
	s := r.aim(centres)
	bounded := s == searcher(r.filter)
	if bounded {
		r.bounds.advance(centres, r.filter.scale)
	}
	r.chunks(len(r.labels), func(worker, lo, hi int) {
		w, labels, rows := &r.workers[worker], r.labels[lo:hi], everyRow[:hi-lo]
		if bounded {
			rows = r.bounds.doubtful(w.rows[:], lo, labels)
		}
		s.search(w, lo, rows, false)
		for i := nextChange(labels, rows, w.labels[:], 0); i < len(rows); i = nextChange(labels, rows, w.labels[:], i+1) {
			r.sums.move(worker, lo+int(rows[i]), labels[rows[i]], w.labels[i])
			labels[rows[i]] = w.labels[i]
		}
		if bounded {
			r.bounds.renew(lo, rows, w)
		}
	})
	return r.sums.total(), nil
}

// restart forgets the last Step.
func (r *kmeansRun) restart(clusters int) (err error) {
	_ = r.Close() // It cannot fail.
	if r.labels, err = memory.Bulk[int32](int64(r.points.Rows())); err == nil && r.points.Dense != nil {
		r.bounds.expiry, err = memory.Bulk[float32](int64(r.points.Rows()))
	}
	if err != nil {
		return err
	}
	for row := range r.labels {
		r.labels[row] = noCluster
	}
	r.sums.reset(r, clusters)
	return nil
}

// nextChange returns the first i from the given one at which found[i] is not
// labels[rows[i]], or len(rows).
func nextChange(labels, rows, found []int32, i int) int {
	if len(rows) == len(labels) { // every row, in order
		const run = 4
		for i+run <= len(rows) && [run]int32(labels[i:]) == [run]int32(found[i:]) {
			i += run
		}
	}
	for i < len(rows) && labels[rows[i]] == found[i] {
		i++
	}
	return i
}

func (r *kmeansRun) Batch(centres *data.Dense, rows []int32) (*kernels.ClusterSums, error) {
	if err := r.points.ValidateBatch(centres, rows); err != nil {
		return nil, err
	}
	r.batch.reset(r, centres.Rows)
	s := r.aim(centres)
	r.chunks(len(rows), func(worker, lo, hi int) {
		w := &r.workers[worker]
		s.search(w, 0, rows[lo:hi], false)
		for i, row := range rows[lo:hi] {
			r.batch.move(worker, int(row), noCluster, w.labels[i])
		}
	})
	return r.batch.total(), nil
}

func (r *kmeansRun) Nearest(centres *data.Dense, labels []int32, distances []float32) error {
	if err := r.points.ValidateNearest(centres, labels, distances); err != nil {
		return err
	}
	s := r.aim(centres)
	r.chunks(len(labels), func(worker, lo, hi int) {
		w := &r.workers[worker]
		s.search(w, lo, everyRow[:hi-lo], true)
		copy(labels[lo:hi], w.labels[:])
		copy(distances[lo:hi], w.distances[:])
	})
	return nil
}

func (r *kmeansRun) Close() error {
	memory.Release(r.labels)
	memory.Release(r.bounds.expiry)
	r.labels, r.sums, r.bounds = nil, fixedSums{}, driftBounds{}
	return nil
}
