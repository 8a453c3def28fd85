package glove

import (
	"cmp"
	"errors"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// finish returns the two factors. Many pairs of them give the same fitted values,
// and the sum w + c differs among those. It takes the pair that the ridge would
// reach in the end, with means of zero and one Gram matrix, and makes that diagonal.
func (t *trainer) finish() (words, contexts *data.Dense, err error) {
	words, wordsErr := kernels.DownloadFactor(t.factors[0])
	contexts, err = kernels.DownloadFactor(t.factors[1])
	if err := cmp.Or(wordsErr, err); err != nil {
		return nil, nil, err
	}
	t.centre(words, contexts)
	t.centre(contexts, words)
	if err := cmp.Or(t.factors[0].Upload(words), t.factors[1].Upload(contexts)); err != nil {
		return nil, nil, err
	}
	turns, err := t.balance()
	for side, m := range []*data.Dense{words, contexts} {
		// The other factor serves as space, since the host has both.
		if err == nil {
			err = cmp.Or(t.factors[0].Upload(m), t.backend.Transform(t.factors[1], t.factors[0], turns[side], false), t.factors[1].Download(m))
		}
	}
	if err != nil {
		return nil, nil, err
	}
	orient(words, contexts)
	return words, contexts, nil
}

// centre moves the mean of own's vectors into other's biases. A word with no pairs becomes zero.
func (t *trainer) centre(own, other *data.Dense) {
	bias, paired := own.Cols-1, 0
	mean := make([]float64, bias)
	hasPairs := func(w int) bool { return t.pairs.Offsets[w] < t.pairs.Offsets[w+1] }
	for w := range own.Rows {
		if !hasPairs(w) {
			clear(own.Row(w))
			continue
		}
		paired++
		for k, v := range own.Row(w)[:bias] {
			mean[k] += float64(v)
		}
	}
	for k := range mean {
		mean[k] /= float64(max(paired, 1))
	}
	for w := range own.Rows {
		if !hasPairs(w) {
			continue
		}
		row, others, moved := own.Row(w), other.Row(w), 0.0
		for k, v := range mean {
			row[k] -= float32(v)
			moved += v * float64(others[k])
		}
		others[bias] += float32(moved)
	}
}

var errNoAxes = errors.New("the vectors' principal axes could not be found")

// balance returns a matrix to multiply each factor by, which leaves its biases alone.
// With R and Q the square roots of their Gram matrices, and R·Q = U·S·Vᵀ, those are
// Q·V/√S and R·U/√S.
func (t *trainer) balance() (turns [2][]float32, err error) {
	n := t.cfg.Dimensions
	var roots [2]*mat.Dense
	for side, f := range t.factors {
		gram, err := t.backend.Gram(f, f)
		if err != nil {
			return turns, err
		}
		if roots[side], err = squareRoot(mat.NewSymDense(n+1, gram).SliceSym(0, n)); err != nil {
			return turns, err
		}
	}
	var product, u, v mat.Dense
	var svd mat.SVD
	if product.Mul(roots[0], roots[1]); !svd.Factorize(&product, mat.SVDThin) {
		return turns, errNoAxes
	}
	svd.UTo(&u)
	svd.VTo(&v)
	values := svd.Values(nil)
	for side, axes := range []*mat.Dense{&v, &u} {
		product.Mul(roots[1-side], axes)
		turns[side] = make([]float32, (n+1)*(n+1))
		turns[side][len(turns[side])-1] = 1
		for k := 0; k < n && values[k] > 1e-6*values[0]+1e-20; k++ { // The rest are rounding.
			for i := range n {
				turns[side][i*(n+1)+k] = float32(product.At(i, k) / math.Sqrt(values[k]))
			}
		}
	}
	return turns, nil
}

func squareRoot(gram mat.Symmetric) (*mat.Dense, error) {
	var eigen mat.EigenSym
	if !eigen.Factorize(gram, true) {
		return nil, errNoAxes
	}
	var vectors, scaled, root mat.Dense
	eigen.VectorsTo(&vectors)
	values := eigen.Values(nil)
	scaled.Apply(func(_, k int, v float64) float64 { return v * math.Sqrt(max(values[k], 0)) }, &vectors)
	root.Mul(&scaled, vectors.T())
	return &root, nil
}

// orient points each axis the way that the words' vectors are skewed along it.
func orient(words, contexts *data.Dense) {
	cubes := make([]float64, words.Cols-1)
	for w := range words.Rows {
		for k := range cubes {
			v := float64(words.Row(w)[k] + contexts.Row(w)[k])
			cubes[k] += v * v * v
		}
	}
	for w := range words.Rows {
		for k, cube := range cubes {
			if cube < 0 {
				words.Row(w)[k] *= -1
				contexts.Row(w)[k] *= -1
			}
		}
	}
}
