package split

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// OpenKMeans implements kernels.KMeansBackend. Each span's sums are exact in its
// own fixed point, and are added in float64.
func (b *Backend) OpenKMeans(points kernels.Points) (kernels.KMeansRun, error) {
	x := kernels.Matrix{Dense: points.Dense, Sparse: points.Sparse}
	if run, cut, err := tryWhole(b, x, func() (kernels.KMeansRun, error) { return b.Backend.OpenKMeans(points) }); !cut {
		return run, err
	}
	if err := points.ValidateShape(); err != nil {
		return nil, err
	}
	parts, err := openRows(b, x, func(device kernels.Backend, part kernels.Matrix, s span) (kernels.KMeansRun, error) {
		return device.OpenKMeans(kernels.Points{Dense: part.Dense, Sparse: part.Sparse, Weights: rowsOf(points.Weights, s, 1)})
	})
	failed, exchangeErr := b.options.Group.Any("the opening of k-means", err != nil)
	if !failed && exchangeErr == nil {
		return &kmeansRun{parts, points}, nil
	}
	// Only one part sees a bad value, and it numbers the rows from its own first.
	_, fault := points.Survey(b.Threads())
	err = cmp.Or(fault, err, exchangeErr, errors.New("another rank could not open its rows"))
	if parts != nil {
		err = errors.Join(err, parts.Close())
	}
	return nil, err
}

type kmeansRun struct {
	*rowParts[kernels.KMeansRun]
	points kernels.Points
}

func (r *kmeansRun) Step(centres *data.Dense) (*kernels.ClusterSums, error) {
	if err := r.points.ValidateCentres(centres); err != nil {
		return nil, err
	}
	return r.total(centres, func(i int, _ span) (*kernels.ClusterSums, error) { return r.runs[i].Step(centres) })
}

func (r *kmeansRun) Batch(centres *data.Dense, rows []int32) (*kernels.ClusterSums, error) {
	if err := r.points.ValidateBatch(centres, rows); err != nil {
		return nil, err
	}
	return r.total(centres, func(i int, s span) (*kernels.ClusterSums, error) {
		return r.runs[i].Batch(centres, kernels.DocsWithin(rows, s.lo, s.hi))
	})
}

func (r *kmeansRun) total(centres *data.Dense, of func(i int, s span) (*kernels.ClusterSums, error)) (*kernels.ClusterSums, error) {
	n := len(centres.Values)
	total, err := sum(r.backend, r.cut, "the clusters' sums", n+centres.Rows, func(i int, s span) ([][]float64, error) {
		sums, err := of(i, s)
		if err != nil {
			return nil, err
		}
		return [][]float64{sums.Sums, sums.Weights}, nil
	})
	if err != nil {
		return nil, err
	}
	return &kernels.ClusterSums{Sums: total[:n:n], Weights: total[n:]}, nil
}

func (r *kmeansRun) Nearest(centres *data.Dense, labels []int32, distances []float32) error {
	if err := r.points.ValidateNearest(centres, labels, distances); err != nil {
		return err
	}
	err := r.cut.each(func(i int, s span) error { return r.runs[i].Nearest(centres, labels[s.lo:s.hi], distances[s.lo:s.hi]) })
	if err != nil {
		return err
	}
	return cmp.Or(fill(r.backend, r.cut, "labels", labels, 1), fill(r.backend, r.cut, "distances", distances, 1))
}

// Seed runs whole on every rank's first device: its rows are a sample, and its steps too short to share.
func (r *kmeansRun) Seed(s kernels.Seeding) ([]int32, error) {
	whole, err := r.backend.Backend.OpenKMeans(r.points)
	if err != nil {
		return nil, err
	}
	chosen, err := whole.Seed(s)
	return chosen, errors.Join(err, whole.Close())
}
