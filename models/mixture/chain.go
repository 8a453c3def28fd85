package mixture

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

// Chain is the record of a Gibbs sampler over the second half of its sweeps.
// The zero value is that of a fit that did not sample.
type Chain struct {
	// Counts[n] is the number of sweeps in which exactly n clusters held rows.
	Counts []float64
	// Each saved draw is a row of biases and a row of its family's other values.
	biases []float64
	values []float32
}

// Sampling reports whether a sweep is past the burn-in. The last always is.
func Sampling(at train.Position) bool { return at.Iteration > at.Last/2 }

// Record notes a sweep past the burn-in. It saves the parameters of up to draws
// evenly spaced sweeps.
func (c *Chain) Record(at train.Position, draws int, sizes, bias []float64, values ...[]float32) {
	if c.Counts == nil {
		c.Counts = make([]float64, len(sizes)+1)
	}
	c.Counts[Used(sizes)]++
	if stride := (at.Last - at.Last/2 + draws - 1) / draws; (at.Last-at.Iteration)%stride != 0 {
		return
	}
	c.biases = append(c.biases, bias...)
	for _, v := range values {
		c.values = append(c.values, v...)
	}
}

// Clusters returns the number of clusters in a draw.
func (c *Chain) Clusters() int { return len(c.Counts) - 1 }

// Draws returns the number of saved draws.
func (c *Chain) Draws() int { return len(c.biases) / max(c.Clusters(), 1) }

// EncodeChain stores the chain, with a prefix to its members' names.
func (c *Chain) EncodeChain(f *modelfile.File, prefix string) {
	modelfile.Put(f, prefix+"sweeps_by_clusters", c.Counts)
	modelfile.Put(f, prefix+"drawn_biases", c.biases)
	modelfile.Put(f, prefix+"drawn_values", c.values)
}

// DecodeChain is the inverse of EncodeChain. size gives the values in a draw of that many clusters.
func (c *Chain) DecodeChain(f *modelfile.File, prefix string, size func(clusters int) int) error {
	var errs [3]error
	c.Counts, errs[0] = modelfile.Get[float64](f, prefix+"sweeps_by_clusters", -1)
	c.biases, errs[1] = modelfile.Get[float64](f, prefix+"drawn_biases", -1)
	c.values, errs[2] = modelfile.Get[float32](f, prefix+"drawn_values", -1)
	if err := errors.Join(errs[:]...); err != nil || len(c.Counts)+len(c.biases)+len(c.values) == 0 {
		*c = Chain{}
		return err
	}
	if k := c.Clusters(); k < 1 || len(c.biases)%k != 0 || len(c.values) != c.Draws()*size(k) || floats.Min(c.Counts) < 0 {
		return errMismatch
	}
	return nil
}

// CheckClusters checks that a decoded chain is empty or has that many clusters.
func (c *Chain) CheckClusters(clusters int) error {
	if c.Counts != nil && c.Clusters() != clusters {
		return errMismatch
	}
	return nil
}

var errMismatch = errors.New("its posterior draws do not match its clusters")

// MaxPairRows is the most rows that SameCluster takes.
const MaxPairRows = 2000

// Pairer is a model that may have been fitted by Gibbs sampling.
type Pairer interface {
	// CheckPairs returns why SameCluster cannot take that many rows, or nil.
	CheckPairs(rows int) error
	// SameCluster returns rows × rows: the posterior probability that two rows
	// of set are in one cluster. They may be training rows or new ones.
	SameCluster(ctx context.Context, backend kernels.Backend, set *data.Set) (*data.Dense, error)
}

// CheckPairs implements Pairer.
func (c *Chain) CheckPairs(rows int) error {
	if c.Draws() == 0 {
		return errors.New("the model has no posterior draws: fit it with the method gibbs")
	}
	if rows > MaxPairRows {
		return fmt.Errorf("there are %d rows to compare, and the limit is %d: choose some of them", rows, MaxPairRows)
	}
	return nil
}

// SameCluster serves a Pairer, and closes the run. Given the parameters, two
// rows' clusters are independent, so each draw contributes the dot product of
// their responsibilities, which no numbering of the clusters can change.
func SameCluster[P any](ctx context.Context, c *Chain, run kernels.MixtureRun[P], rows int, unpack func(bias []float64, values []float32) P) (_ *data.Dense, err error) {
	defer func() { err = errors.Join(err, run.Close()) }()
	k, size := c.Clusters(), len(c.values)/c.Draws()
	r, sums := data.NewDense(rows, k), make([]float64, rows*rows)
	for draw := range c.Draws() {
		_, err := run.Pass(unpack(c.biases[draw*k:][:k], c.values[draw*size:][:size]), kernels.MixturePass{RowsOnly: true, Responsibilities: r.Values})
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		for i := range rows {
			for cluster, ours := range r.Row(i) {
				for j := 0; j < i && ours > 0; j++ {
					sums[i*rows+j] += float64(ours * r.Values[j*k+cluster])
				}
			}
		}
	}
	out := data.NewDense(rows, rows)
	for i := range rows {
		out.Row(i)[i] = 1
		for j := range i {
			p := min(float32(sums[i*rows+j]/float64(c.Draws())), 1)
			out.Row(i)[j], out.Row(j)[i] = p, p
		}
	}
	return out, nil
}
