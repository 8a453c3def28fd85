package nonneg

import (
	"cmp"
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/train"
)

// The sides, named for their factors. Both have a column for each component, so H is held transposed.
const (
	W = kernels.ByRows
	H = kernels.ByColumns
)

// Sides are in the order that an iteration updates them.
var Sides = [2]kernels.Side{W, H}

// Factors are W and Hᵀ on the host, by side.
type Factors [2]*data.Dense

// Release ends the life of factors from Get or Random, which may lie in scratch files.
func (f Factors) Release() {
	f[W].Release()
	f[H].Release()
}

// Pair is a matrix and its two factors on a backend.
type Pair struct {
	Backend kernels.Backend
	Run     kernels.MatrixRun
	Rank    int
	Factors [2]kernels.Factor
	// Totals are each factor's column sums, as Set and Update left them.
	Totals [2][]float64

	open kernels.Closers
	ones [2]kernels.Factor // made on first use
}

// Open uploads x, with factors of zeros. The caller closes the pair.
func Open(backend kernels.Backend, x kernels.Matrix, rank int) (*Pair, error) {
	x.FactorCols += 2 * rank // The pair's own and a spare; x counts any others.
	run, err := backend.OpenMatrix(x)
	if err != nil {
		return nil, err
	}
	p := &Pair{Backend: backend, Run: run, Rank: rank, open: kernels.Closers{run}}
	if err := cmp.Or(p.Make(W, &p.Factors[W]), p.Make(H, &p.Factors[H])); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Make stores a new factor of the given side in each place. They are closed with the pair.
func (p *Pair) Make(side kernels.Side, places ...*kernels.Factor) (err error) {
	for _, place := range places {
		if *place, err = p.Backend.NewFactor(p.Run.Matrix().Len(side), p.Rank); err != nil {
			return err
		}
		p.open.Add(*place)
	}
	return nil
}

// Close frees the matrix and every factor.
func (p *Pair) Close() error { return p.open.Close() }

// Set uploads both factors.
func (p *Pair) Set(f Factors) error {
	p.Totals = [2][]float64{ColumnSums(f[W]), ColumnSums(f[H])}
	return cmp.Or(p.Factors[W].Upload(f[W]), p.Factors[H].Upload(f[H]))
}

// Get downloads both factors.
func (p *Pair) Get() (f Factors, err error) {
	if f[W], err = kernels.DownloadBulk(p.Factors[W]); err == nil {
		f[H], err = kernels.DownloadBulk(p.Factors[H])
	}
	return f, err
}

// Pass returns the pass that updates one side.
func (p *Pair) Pass(side kernels.Side, divergence kernels.Divergence, observed bool) kernels.NMFPass {
	return kernels.NMFPass{Side: side, Own: p.Factors[side], Other: p.Factors[side.Other()], Divergence: divergence, Observed: observed}
}

// Update applies a rule, keeps the new totals, and returns kernels.UpdateSums.Shapes.
func (p *Pair) Update(pass kernels.NMFPass, rule kernels.Multiplicative, repeats int) (float64, error) {
	sums, err := p.Run.Update(pass, rule, repeats)
	if err == nil {
		p.Totals[pass.Side] = sums.Means
	}
	return sums.Shapes, err
}

// Rates returns base + times · the totals of the side opposite the given one.
func (p *Pair) Rates(side kernels.Side, base, times float64) []float32 {
	rates := make([]float32, p.Rank)
	for k, total := range p.Totals[side.Other()] {
		rates[k] = float32(base + times*total)
	}
	return rates
}

// UpdateKL makes Lee and Seung's update of one side, for the KL divergence from the whole matrix.
func (p *Pair) UpdateKL(side kernels.Side, l1, l2 float32, repeats int) error {
	_, err := p.Update(p.Pass(side, kernels.KL, false), kernels.Multiplicative{Rate: p.Rates(side, float64(l1), 1), L2: l2}, repeats)
	return err
}

// Scale sets out to f with each component multiplied by its own number.
func (p *Pair) Scale(out, f kernels.Factor, by []float32) error {
	diagonal := data.NewDense(p.Rank, p.Rank)
	for k, v := range by {
		diagonal.Row(k)[k] = v
	}
	return p.Backend.Transform(out, f, diagonal.Values, false)
}

// Sums returns the column sums of a factor of the given side.
func (p *Pair) Sums(side kernels.Side, f kernels.Factor) (_ []float64, err error) {
	if p.ones[side] == nil {
		ones, err := data.NewBulkDense(p.Run.Matrix().Len(side), 1)
		if err != nil {
			return nil, err
		}
		defer ones.Release()
		for r := range ones.Values {
			ones.Values[r] = 1
		}
		if p.ones[side], err = kernels.UploadFactor(p.Backend, ones); err != nil {
			return nil, err
		}
		p.open.Add(p.ones[side])
	}
	return p.Backend.Gram(p.ones[side], f)
}

// Mass returns the sum of W·H.
func (p *Pair) Mass() (sum float64) {
	for k, total := range p.Totals[W] {
		sum += total * p.Totals[H][k]
	}
	return sum
}

var factorMembers = [2]string{W: "w", H: "h"}

// Save stores the factors in a checkpoint.
func (p *Pair) Save(f *modelfile.File) error {
	for side, name := range factorMembers {
		modelfile.Put(f, name+"_totals", p.Totals[side])
		if err := train.SaveFactor(f, name, p.Factors[side]); err != nil {
			return err
		}
	}
	return nil
}

// Restore is the inverse of Save.
func (p *Pair) Restore(f *modelfile.File) (err error) {
	for side, name := range factorMembers {
		p.Totals[side], err = modelfile.Get[float64](f, name+"_totals", p.Rank)
		if err := cmp.Or(err, train.RestoreFactor(f, name, p.Factors[side])); err != nil {
			return err
		}
	}
	return nil
}

// ColumnSums returns the sum of each column.
func ColumnSums(m *data.Dense) []float64 {
	sums := make([]float64, m.Cols)
	for r := range m.Rows {
		for k, v := range m.Row(r) {
			sums[k] += float64(v)
		}
	}
	return sums
}

// MeasureEvery is the number of iterations between measurements of the objective.
const MeasureEvery = 10

// Due reports whether an iteration measures the objective.
func Due(at train.Position) bool { return at.Iteration%MeasureEvery == 0 || at.Iteration == at.Last }
