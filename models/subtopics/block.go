package subtopics

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// block is one draw of the sub-topics of the topics in [first, end). With β integrated out,
// a word's tables h in a sub-topic of shape a have the likelihood exp(ψ)ʰ / (1 + exp ψ)^(a+h).
// Its columns are counted from the first topic's.
type block struct {
	*words
	key        random.Key
	first, end int
	// cells lists, for each job of words, those that have tables, in order.
	cells [][]cell
}

type cell struct{ word, column, tables int32 }

func (b *block) ownShapes() []float32 { return b.shapes[b.first*b.per : b.end*b.per] }

// draw redraws the tables, the shapes and the weights, and sets the topics' columns of beta.
func (b *block) draw(counts *kernels.TopicCounts, beta, mean *data.Dense) error {
	if err := b.loadOdds(); err != nil {
		return err
	}
	b.drawShapes(b.drawTables(counts))
	b.drawOmega()
	if err := b.drawWeights(); err != nil {
		return err
	}
	if err := b.loadOdds(); err != nil {
		return err
	}
	b.drawBeta(beta, mean)
	return nil
}

// loadOdds sets the buffer to ψ.
func (b *block) loadOdds() error {
	small := data.NewDense(b.buffer.Cols, b.features.Cols)
	for c := range b.ownShapes() {
		copy(small.Row(c), b.logOdds(b.first*b.per+c))
	}
	if err := b.backend.Transform(b.block, b.terms, small.Transposed().Values, false); err != nil {
		return err
	}
	return b.block.Download(b.buffer)
}

func (b *block) rand(purpose, position int) *rand.Rand {
	return b.key.At(int64(purpose)).At(int64(position)).Rand()
}

// drawTables sets the cells, and returns each column's number of groups of tables.
func (b *block) drawTables(counts *kernels.TopicCounts) []float64 {
	b.cells = make([][]cell, (b.buffer.Rows+jobRows-1)/jobRows)
	shapes, odds := b.ownShapes(), &curves()[sigmoid]
	return b.eachWord(len(shapes), func(lo, hi int, groups []float64) {
		r, d, cells := b.rand(0, lo), newDivider(b.per), []cell(nil)
		for v := lo; v < hi; v++ {
			topics, ns := counts.Row(v)
			i, _ := slices.BinarySearch(topics, uint16(b.first))
			for ; i < len(topics) && int(topics[i]) < b.end; i++ {
				at := (int(topics[i]) - b.first) * b.per
				for s := range d.odds {
					d.odds[s] = float64(odds.at(b.buffer.Row(v)[at+s]))
				}
				d.divide(r, b.tablesOf(r, v, int(topics[i]), ns[i], d.odds), shapes[at:at+b.per])
				for s, h := range d.tables {
					if h > 0 {
						cells = append(cells, cell{int32(v), int32(at + s), h})
						groups[at+s] += float64(d.groups[s])
					}
				}
			}
		}
		b.cells[lo/jobRows] = cells
	})
}

// tablesOf draws the tables of word v's n tokens in topic k. The mean method's β
// lacks what the word's own tables add to it, and so makes that up in two rounds.
func (b *block) tablesOf(r *rand.Rand, v, k int, n int64, odds []float64) int {
	beta := float64(b.beta.Row(v)[k])
	if b.exact || n == 1 {
		return int(random.Tables(r, n, beta))
	}
	var first, second float64
	for s, p := range odds {
		a := float64(b.shapes[k*b.per+s])
		first, second = first+a*p, second+a*p*p
	}
	each := second / first / float64(b.exposures[k])
	return int(random.Tables(r, n, beta+each*float64(random.Tables(r, n, beta+each))))
}

func (b *block) drawShapes(groups []float64) {
	shapes, f := b.ownShapes(), &curves()[softplus]
	rates := b.eachWord(len(shapes), func(lo, hi int, sums []float64) {
		for v := lo; v < hi; v++ {
			for c, psi := range b.buffer.Row(v)[:len(sums)] {
				sums[c] += float64(f.at(psi))
			}
		}
	})
	r := b.rand(1, 0)
	for c := range shapes {
		shapes[c] = float32(min(max(shapePrior.draw(r, groups[c], rates[c]), kernels.MinPrior), mostShape))
	}
}

// drawOmega turns the buffer from ψ to ω ~ PG(a+h, ψ), or to its mean.
func (b *block) drawOmega() {
	shapes, f := b.ownShapes(), &curves()[meanOmega]
	parallel.Ranges(b.threads, b.buffer.Rows, jobRows, func(_, lo, hi int) {
		r, cells, trials := b.rand(2, lo), b.cells[lo/jobRows], make([]float32, len(shapes))
		for v := lo; v < hi; v++ {
			cells = addTables(trials, shapes, cells, v)
			row := b.buffer.Row(v)[:len(trials)]
			if b.exact {
				for c, psi := range row {
					row[c] = float32(max(random.PolyaGamma(r, float64(trials[c]), float64(psi)), leastWeight))
				}
				continue
			}
			for c, psi := range row {
				row[c] = trials[c] * f.at(psi)
			}
		}
	})
}

// addTables sets out to a+h for word v, whose cells come first, and returns the other cells.
func addTables(out, shapes []float32, cells []cell, v int) []cell {
	copy(out, shapes)
	for ; len(cells) > 0 && int(cells[0].word) == v; cells = cells[1:] {
		out[cells[0].column] += float32(cells[0].tables)
	}
	return cells
}

// drawWeights draws each column's weights given ω.
func (b *block) drawWeights() error {
	if err := b.block.Upload(b.buffer); err != nil {
		return err
	}
	grams, err := b.backend.Gram(b.block, b.pairs)
	if err != nil {
		return err
	}
	terms, columns := b.features.Cols, len(b.ownShapes())
	tabled := make([]float64, columns*terms)
	for _, cells := range b.cells {
		for _, c := range cells {
			sum := tabled[int(c.column)*terms:][:terms]
			for i, x := range b.features.Row(int(c.word)) {
				sum[i] += float64(c.tables) * float64(x)
			}
		}
	}
	errs, pairs := make([]error, columns), len(grams)/b.buffer.Cols
	parallel.For(b.threads, columns, func(_, c int) {
		errs[c] = b.solve(b.rand(3, c), b.first*b.per+c, grams[c*pairs:], tabled[c*terms:][:terms])
	})
	return cmp.Or(errs...)
}

// solve draws one column's weights, of which the mean method keeps the mean.
// gram is the lower triangle of Σ ω·f·fᵀ, and shift,
// which is overwritten, is Σ h·f. The precision is that of the prior plus gram, and
// times the mean it gives the prior's part plus Σ ((h−a)/2 − ω·ln exposure)·f.
func (b *block) solve(r *rand.Rand, column int, gram, shift []float64) error {
	const rounding = 1e-5 // of gram's float32 sums, which must not make it indefinite
	n, offset := len(shift), math.Log(float64(b.exposures[column/b.per]))
	precision := blas64.Symmetric{Uplo: blas.Lower, N: n, Stride: n, Data: make([]float64, n*n)}
	for i := range n {
		row, prior := gram[i*(i+1)/2:][:i+1], float64(b.precisions[i])
		copy(precision.Data[i*n:], row)
		precision.Data[i*n+i] += prior + rounding*row[i]
		shift[i] = (shift[i]-float64(b.shapes[column])*b.sums[i])/2 - offset*row[0] + prior*float64(b.centres[i])
	}
	factor, ok := lapack64.Potrf(precision)
	if !ok {
		return errors.New("the precision of a sub-topic's weights is not positive definite")
	}
	mean, noise := blas64.Vector{N: n, Inc: 1, Data: shift}, blas64.Vector{N: n, Inc: 1, Data: make([]float64, n)}
	for i := range n {
		noise.Data[i] = r.NormFloat64()
	}
	blas64.Trsv(blas.NoTrans, factor, mean)
	blas64.Trsv(blas.Trans, factor, mean)
	blas64.Trsv(blas.Trans, factor, noise)
	for i, w := range mean.Data {
		b.drawn.Row(column)[i] = float32(w + noise.Data[i])
		if b.exact {
			w += noise.Data[i]
		}
		b.weights.Row(column)[i] = float32(w)
	}
	return nil
}

// drawBeta sets the block's topics in beta and in the concentrations, and adds their
// means to mean. A sub-topic's part is Gamma(a+h, scale sigmoid(ψ)/exposure).
func (b *block) drawBeta(beta, mean *data.Dense) {
	shapes, f, scales := b.ownShapes(), &curves()[sigmoid], make([]float32, b.end-b.first)
	for k := range scales {
		scales[k] = 1 / b.exposures[b.first+k]
	}
	sums := b.eachWord(len(scales), func(lo, hi int, sums []float64) {
		r, cells, trials := b.rand(4, lo), b.cells[lo/jobRows], make([]float32, len(shapes))
		for v := lo; v < hi; v++ {
			cells = addTables(trials, shapes, cells, v)
			odds, out := b.buffer.Row(v)[:len(shapes)], beta.Row(v)[b.first:b.end]
			for k, scale := range scales {
				var prior, posterior float32
				for c := k * b.per; c < (k+1)*b.per; c++ {
					odds[c] = f.at(odds[c])
					prior, posterior = prior+shapes[c]*odds[c], posterior+trials[c]*odds[c]
				}
				if mean != nil {
					mean.Row(v)[b.first+k] += posterior * scale
				}
				if b.exact {
					prior = drawSum(r, trials[k*b.per:][:b.per], odds[k*b.per:])
					posterior = prior
				}
				out[k] = cellPrior(prior * scale)
				sums[k] += float64(cellPrior(posterior * scale))
			}
		}
	})
	for k, sum := range sums {
		b.concentrations[b.first+k] = float32(sum)
	}
}

// drawSum adds up draws from gamma distributions.
func drawSum(r *rand.Rand, shapes, scales []float32) (sum float32) {
	for s, shape := range shapes {
		sum += float32(random.GammaOrZero(r, float64(shape)) * float64(scales[s]))
	}
	return sum
}

// cellPrior brings a word's prior within the kernel's range.
func cellPrior(beta float32) float32 {
	switch {
	case beta < 2*kernels.MinCellPrior:
		return 2 * kernels.MinCellPrior
	case beta > kernels.MaxPrior:
		return kernels.MaxPrior
	}
	return beta
}
