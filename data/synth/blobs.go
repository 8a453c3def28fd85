package synth

import (
	"cmp"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// Points describes Gaussian blobs. A zero field takes its default.
type Points struct {
	// The defaults are 200,000 rows of 32 columns, in 16 clusters.
	Rows, Cols, Clusters int
	// Spread is the standard deviation of the centres' coordinates, where that
	// of a blob is 1. The default is 2.
	Spread float64
	// Counts rounds each coordinate to the nearest whole number from 0 up.
	Counts bool
	Seed   uint64
}

// Resolve checks the sizes and fills in the defaults.
func (p *Points) Resolve() error {
	p.Rows, p.Cols, p.Clusters = cmp.Or(p.Rows, 200_000), cmp.Or(p.Cols, 32), cmp.Or(p.Clusters, 16)
	p.Spread = cmp.Or(p.Spread, 2)
	if err := within("columns", int64(p.Cols), maxWords); err != nil {
		return err
	}
	limit := min(MaxValues/int64(p.Cols), maxRows)
	return cmp.Or(within("rows", int64(p.Rows), limit), within("clusters", int64(p.Clusters), min(limit, 1<<20)))
}

// Blobs draws each row from one of some round Gaussians, all equally likely.
// The columns are named "x0", "x1", ..., and a row's label is its blob.
func Blobs(p Points) (*data.Set, error) {
	if err := p.Resolve(); err != nil {
		return nil, err
	}
	centres, r := data.NewDense(p.Clusters, p.Cols), random.New(p.Seed, "synthetic centres").Rand()
	for i := range centres.Values {
		centres.Values[i] = float32(p.Spread * r.NormFloat64())
	}
	points, labels, names := data.NewDense(p.Rows, p.Cols), make([]string, p.Rows), numbered("", p.Clusters)
	base := random.New(p.Seed, "synthetic points")
	parallel.Ranges(0, p.Rows, 1024, func(_, lo, hi int) {
		r := base.At(int64(lo)).Rand()
		for i := lo; i < hi; i++ {
			k, row := r.IntN(p.Clusters), points.Row(i)
			labels[i] = names[k]
			for c, centre := range centres.Row(k) {
				if row[c] = centre + float32(r.NormFloat64()); p.Counts {
					row[c] = float32(int(max(row[c], 0) + 0.5))
				}
			}
		}
	})
	return &data.Set{Dense: points, Labels: labels, Schema: data.Schema{Columns: numbered("x", p.Cols), Width: p.Cols}}, nil
}
