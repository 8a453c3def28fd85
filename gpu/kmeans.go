//go:build gpu

package gpu

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// As in kernels/cuda/kmeans.cuh and kmeans.cu.
const (
	kmeansThreads = 128
	kmeansTeam    = 8
)

// The sums have up to maxSumCopies copies, while those stay within
// maxCopiedSums entries, which the L2 cache holds.
const (
	maxSumCopies  = 64
	maxCopiedSums = 1 << 17
)

// kmeansSearch is the part of a run that differs between dense and sparse rows.
type kmeansSearch interface {
	// plan lists the memory that it needs for the rows, and upload fills it.
	plan() []request
	upload() error
	// planCentres lists the memory that it needs for so many centres.
	planCentres(clusters int) []request
	// search launches the kernels for the uploaded centres. common holds the
	// arguments that SEARCH_PARAMETERS declares.
	search(count int, common []any) error
}

type kmeansRun struct {
	backend *Backend
	points  kernels.Points
	survey  *kernels.Survey
	kind    kmeansSearch

	rowMemory       *memory
	values, weights buffer[float32]
	offsets         buffer[int64] // with index, for sparse rows
	index           buffer[uint32]
	scales          buffer[float64]
	// held is the cluster that each row is summed in, between Steps.
	held buffer[int32]
	// Scratch space of one call.
	batch, labels buffer[int32]
	distances     buffer[float32]

	// What depends on the number of centres.
	centreMemory     *memory
	clusters, copies int
	centres          buffer[float32]
	stepped, batched buffer[int64] // copies × clusters × (columns+1)
	total            buffer[int64]
	started          bool // held and stepped are those of a finished Step
	fixed            []int64
}

// OpenKMeans implements kernels.KMeansBackend.
func (b *Backend) OpenKMeans(points kernels.Points) (kernels.KMeansRun, error) {
	survey, err := points.Survey(0)
	if err != nil {
		return nil, err
	}
	r := &kmeansRun{backend: b, points: points, survey: survey}
	if points.Dense != nil {
		r.kind = newDenseSearch(r)
	} else {
		r.kind = &sparseSearch{kmeansRun: r}
	}
	n := points.Rows()
	r.rowMemory, err = b.allocate(append(r.kind.plan(), needReadOnly(&r.weights, len(points.Weights)), needReadOnly(&r.scales, len(survey.Scales)),
		need(&r.held, n), needScratch(&r.batch, n), needScratch(&r.labels, n), needScratch(&r.distances, n))...)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.weights.share(points.Weights), r.scales.share(survey.Scales), r.kind.upload()); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// setCentres uploads centres, first making room where their number has changed.
func (r *kmeansRun) setCentres(centres *data.Dense) (err error) {
	if r.clusters != centres.Rows {
		r.clusters, r.started = 0, false
		if err := r.centreMemory.free(); err != nil {
			return err
		}
		size := centres.Rows * (centres.Cols + 1)
		r.copies, r.fixed = min(max(maxCopiedSums/size, 1), maxSumCopies), nil
		r.centreMemory, err = r.backend.allocate(append(r.kind.planCentres(centres.Rows), needScratch(&r.centres, len(centres.Values)),
			need(&r.stepped, r.copies*size), needScratch(&r.batched, r.copies*size), needScratch(&r.total, min(r.copies-1, 1)*size))...)
		if err != nil {
			return err
		}
		r.clusters = centres.Rows
	}
	return r.centres.upload(centres.Values)
}

func (r *kmeansRun) search(rows buffer[int32], count int, labels buffer[int32], distances buffer[float32], sums buffer[int64]) error {
	return r.kind.search(count, []any{r.values, r.points.Cols(), r.weights, r.scales, rows, count, r.clusters, labels, distances, sums, r.copies})
}

// startSums empties sums, and marks the rows of labels as in no cluster.
func startSums(sums buffer[int64], labels buffer[int32]) error {
	const minusOne = 0xff
	return cmp.Or(sums.zero(), labels.setBytes(minusOne))
}

// readSums adds up the copies of sums and downloads the result.
func (r *kmeansRun) readSums(sums buffer[int64]) (*kernels.ClusterSums, error) {
	if r.fixed == nil {
		r.fixed = make([]int64, sums.length/int64(r.copies))
	}
	if r.copies > 1 {
		if err := r.backend.launch("kmeans.fold_sums", cover(len(r.fixed)*kmeansTeam, kmeansThreads), sums, len(r.fixed), r.copies, r.total); err != nil {
			return nil, err
		}
		sums = r.total
	}
	if err := sums.download(r.fixed); err != nil {
		return nil, err
	}
	return r.survey.Decode(r.fixed), nil
}

func (r *kmeansRun) Step(centres *data.Dense) (*kernels.ClusterSums, error) {
	err := r.points.ValidateCentres(centres)
	if err == nil {
		err = r.setCentres(centres)
	}
	if err == nil && !r.started {
		err = startSums(r.stepped, r.held)
	}
	if err == nil {
		err = r.search(buffer[int32]{}, r.points.Rows(), r.held, buffer[float32]{}, r.stepped)
	}
	if r.started = err == nil; err != nil {
		return nil, err
	}
	return r.readSums(r.stepped)
}

func (r *kmeansRun) Batch(centres *data.Dense, rows []int32) (*kernels.ClusterSums, error) {
	err := r.points.ValidateBatch(centres, rows)
	if err == nil {
		err = r.setCentres(centres)
	}
	if err == nil {
		err = cmp.Or(startSums(r.batched, r.labels.slice(0, int64(len(rows)))), r.batch.upload(rows))
	}
	if err == nil {
		err = r.search(r.batch, len(rows), r.labels, buffer[float32]{}, r.batched)
	}
	if err != nil {
		return nil, err
	}
	return r.readSums(r.batched)
}

func (r *kmeansRun) Nearest(centres *data.Dense, labels []int32, distances []float32) error {
	err := r.points.ValidateNearest(centres, labels, distances)
	if err == nil {
		err = r.setCentres(centres)
	}
	if err == nil {
		err = r.search(buffer[int32]{}, len(labels), r.labels, r.distances, buffer[int64]{})
	}
	if err != nil {
		return err
	}
	return cmp.Or(r.labels.download(labels), r.distances.download(distances))
}

func (r *kmeansRun) Close() error { return errors.Join(r.centreMemory.free(), r.rowMemory.free()) }
