package kernels

import (
	"errors"
	"fmt"
	"slices"
)

// Layer is one differentiable operation. It keeps what Backward needs of the last Forward.
type Layer interface {
	Forward(out Tensor, in []Tensor) error
	// Backward sets the gradients of the differentiable inputs from that of the
	// output. It follows a Forward on the same inputs and the same training batch.
	Backward(gradients []Tensor, outGradient Tensor, in []Tensor) error
}

// LayerKind says what a layer computes. Below, B is the batch, V the number of
// columns, and x[b,w] the counts. Inputs after a semicolon have no gradient.
type LayerKind int

// The kinds of layer.
const (
	// EmbedLayer (weights V×H) is ln(1+x)·weights, B×H.
	EmbedLayer LayerKind = iota
	// DenseLayer (a B×H, weights H×C) is a·weights.
	DenseLayer
	// ProductLayer is DenseLayer on every row of a, whatever the batch.
	ProductLayer
	// ActivateLayer (a B×H, bias 1×H; mask B×H) is softplus(a + bias)·mask.
	ActivateLayer
	// NormalizeLayer (a B×C, scale 1×C, shift 1×C; moments 2×C) is batch normalisation:
	// scale·(a − mean)/√(variance + NormEpsilon) + shift, by column. moments holds
	// the running means, then the running variances, which are the biased ones.
	NormalizeLayer
	// LatentLayer (posterior B×2K; noise B×K, mask B×K) takes K means, then K log
	// variances, and draws z = mean + noise·deviation. Its B×(K+1) output is
	// z·mask, or softmax(z)·mask, and then the weighted KL divergence from the prior.
	LatentLayer
	// MultinomialLayer (code B×(K+1), weights V×K, scale 1×V, shift 1×V; moments 2×V,
	// normalizers B×1) passes code·weightsᵀ through NormalizeLayer, and takes p[b,·] as
	// the softmax of that. Its B×1 output is −Σ x·ln p plus the code's last
	// column. It sets normalizers to the softmax's log-sum-exp.
	MultinomialLayer
	// NegativeBinomialLayer is MultinomialLayer with a fifth input, 1×V, of ln r. A count is
	// negative binomial, with mean μ = p·Σx and variance μ + μ²/r.
	NegativeBinomialLayer
	// AdmixtureLayer (code B×(K+1), logits V×K, shift 1×V) takes topic k as the softmax of
	// logits[·,k] + shift, and p[b,·] as the topics mixed by the code. Its output is as MultinomialLayer's.
	AdmixtureLayer
)

const (
	// NormEpsilon is added to a variance in batch normalisation.
	NormEpsilon = 1e-5
	// MaxExponent bounds the argument of each exponential on both sides. That keeps
	// results finite, and their products clear of slow denormal numbers.
	MaxExponent = 40
)

func (k LayerKind) String() string {
	return [...]string{"embed", "dense", "product", "activate", "normalize", "latent", "multinomial", "negative binomial", "admixture"}[k]
}

// LayerSpec describes a layer.
type LayerSpec struct {
	Kind LayerKind
	// For LatentLayer, the prior is normal with mean 0 and this variance, and Simplex takes the softmax.
	PriorVariance float32
	Simplex       bool
}

// Signature is the shapes that a layer takes and gives.
type Signature struct {
	Inputs []Shape
	// Differentiable is the number of leading inputs that have gradients.
	Differentiable int
	Output         Shape
}

// Signature checks the shapes of a layer's inputs, in a run of that capacity and that many columns.
func (s LayerSpec) Signature(in []Shape, capacity, columns int) (Signature, error) {
	if len(in) == 0 || s.Kind < EmbedLayer || s.Kind > AdmixtureLayer {
		return Signature{}, errors.New("a layer needs a known kind and an input")
	}
	b, v, c, last := capacity, columns, in[0].Cols, in[len(in)-1].Cols
	var want Signature
	switch s.Kind {
	case EmbedLayer:
		want = Signature{[]Shape{{v, c}}, 1, Shape{b, c}}
	case DenseLayer:
		want = Signature{[]Shape{{b, c}, {c, last}}, 2, Shape{b, last}}
	case ProductLayer:
		want = Signature{[]Shape{in[0], {c, last}}, 2, Shape{in[0].Rows, last}}
	case ActivateLayer:
		want = Signature{[]Shape{{b, c}, {1, c}, {b, c}}, 2, Shape{b, c}}
	case NormalizeLayer:
		want = Signature{[]Shape{{b, c}, {1, c}, {1, c}, {2, c}}, 3, Shape{b, c}}
	case LatentLayer:
		if !(s.PriorVariance > 0) {
			return want, fmt.Errorf("the prior's variance must be positive, not %g", s.PriorVariance)
		}
		want = Signature{[]Shape{{b, 2 * last}, {b, last}, {b, last}}, 1, Shape{b, last + 1}}
	case MultinomialLayer:
		want = Signature{[]Shape{{b, c}, {v, c - 1}, {1, v}, {1, v}, {2, v}, {b, 1}}, 4, Shape{b, 1}}
	case NegativeBinomialLayer:
		want = Signature{[]Shape{{b, c}, {v, c - 1}, {1, v}, {1, v}, {1, v}, {2, v}, {b, 1}}, 5, Shape{b, 1}}
	case AdmixtureLayer:
		want = Signature{[]Shape{{b, c}, {v, c - 1}, {1, v}}, 3, Shape{b, 1}}
	}
	if !slices.Equal(in, want.Inputs) {
		return want, fmt.Errorf("the %s layer takes inputs of %v, not %v", s.Kind, want.Inputs, in)
	}
	return want, nil
}

// Passes are a layer's work on a backend's own arrays of type A.
type Passes[A any] interface {
	Forward(out A, in []A) error
	Backward(gradients []A, outGradient A, in []A) error
}

// CheckedLayer returns the Layer that checks its arguments and then runs passes.
// array gives a tensor's values, and batch points to the run's selected batch.
func CheckedLayer[A any](sig Signature, batch *Batch, array func(Tensor) (A, error), passes Passes[A]) Layer {
	return &checkedLayer[A]{sig, batch, array, passes, Batch{}, make([]A, len(sig.Inputs)), make([]A, sig.Differentiable), make([]A, 1)}
}

type checkedLayer[A any] struct {
	Signature
	batch              *Batch
	array              func(Tensor) (A, error)
	passes             Passes[A]
	forwarded          Batch
	in, gradients, out []A
}

func (l *checkedLayer[A]) arrays(dst []A, shapes []Shape, tensors ...Tensor) (err error) {
	if len(tensors) != len(dst) {
		return fmt.Errorf("a layer got %d tensors in place of %d", len(tensors), len(dst))
	}
	for i, t := range tensors {
		if dst[i], err = l.array(t); err != nil {
			return err
		}
		if t.Shape() != shapes[i] {
			return fmt.Errorf("a layer got a tensor of %v in place of %v", t.Shape(), shapes[i])
		}
	}
	return nil
}

func (l *checkedLayer[A]) Forward(out Tensor, in []Tensor) error {
	if l.batch.Rows == 0 {
		return errors.New("no batch is selected")
	}
	if err := errors.Join(l.arrays(l.in, l.Inputs, in...), l.arrays(l.out, []Shape{l.Output}, out)); err != nil {
		return err
	}
	l.forwarded = *l.batch
	return l.passes.Forward(l.out[0], l.in)
}

func (l *checkedLayer[A]) Backward(gradients []Tensor, outGradient Tensor, in []Tensor) error {
	if !l.batch.Training || l.forwarded != *l.batch {
		return errors.New("a backward pass must follow a forward pass on the same training batch")
	}
	if err := errors.Join(l.arrays(l.in, l.Inputs, in...), l.arrays(l.gradients, l.Inputs, gradients...), l.arrays(l.out, []Shape{l.Output}, outGradient)); err != nil {
		return err
	}
	return l.passes.Backward(l.gradients, l.out[0], l.in)
}
