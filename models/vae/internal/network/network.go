package network

import (
	"cmp"

	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// Step is one layer with its tensors.
type Step struct {
	Kind  kernels.LayerKind
	Layer kernels.Layer
	kernels.Signature
	In  []kernels.Tensor
	Out kernels.Tensor
}

// Network is a design's layers on a run.
type Network struct {
	Design
	Run kernels.NeuralRun
	// Weights is one row, and Views has its arrays by name.
	Weights kernels.Tensor
	Views   map[string]kernels.Tensor
	Steps   []Step
	// Noise and Masks are the draws of one step.
	Noise, Masks kernels.Tensor
	// Posterior has each row's means and log variances. Unless the network is an
	// encoder alone, Loss has each row's negative ELBO, and Normalizers the
	// log-sum-exp of a decoder that is not an admixture.
	Posterior, Loss, Normalizers kernels.Tensor

	capacity int
	err      error // the first in building
}

// NewEncoder puts the encoder on a run of that capacity, without dropout. The run may use weights in place.
func NewEncoder(run kernels.NeuralRun, capacity int, d Design, weights []float32) (*Network, error) {
	n := &Network{Design: d, Run: run, capacity: capacity}
	n.encoder(weights[:d.Array(DecoderShift).Offset])
	return n, n.err
}

// New is NewEncoder for the whole network.
func New(run kernels.NeuralRun, capacity int, d Design, weights []float32) (*Network, error) {
	n := &Network{Design: d, Run: run, capacity: capacity}
	if n.encoder(weights); n.err == nil {
		n.decoder()
	}
	return n, n.err
}

func (n *Network) tensor(rows, cols int, values []float32) (t kernels.Tensor) {
	if n.err == nil {
		t, n.err = n.Run.NewTensor(kernels.Shape{Rows: rows, Cols: cols}, values)
	}
	return t
}

// apply adds a layer, and returns its output.
func (n *Network) apply(kind kernels.LayerKind, in ...kernels.Tensor) kernels.Tensor {
	if n.err != nil {
		return nil
	}
	spec, shapes := kernels.LayerSpec{Kind: kind, PriorVariance: n.PriorVariance, Simplex: n.Simplex}, make([]kernels.Shape, len(in))
	for i, t := range in {
		shapes[i] = t.Shape()
	}
	sig, err1 := spec.Signature(shapes, n.capacity, n.Words)
	layer, err2 := n.Run.NewLayer(spec, shapes)
	n.err = cmp.Or(err1, err2)
	out := n.tensor(sig.Output.Rows, sig.Output.Cols, nil)
	n.Steps = append(n.Steps, Step{kind, layer, sig, in, out})
	return out
}

// ones returns a mask that keeps everything.
func (n *Network) ones(cols int) kernels.Tensor {
	values := make([]float32, n.capacity*cols)
	for i := range values {
		values[i] = 1
	}
	return n.tensor(n.capacity, cols, values)
}

func (n *Network) encoder(weights []float32) {
	n.Weights, n.Masks = n.tensor(1, len(weights), weights), n.ones(n.Hidden+n.Topics)
	if n.err != nil {
		return
	}
	w := map[string]kernels.Tensor{}
	for _, a := range n.Arrays() {
		if a.Offset < len(weights) {
			w[a.Name] = n.Weights.View(a.Offset, a.Shape)
		}
	}
	n.Views = w
	h := n.apply(kernels.ActivateLayer, n.apply(kernels.EmbedLayer, w[Input]), w[InputBias], n.ones(n.Hidden))
	h = n.apply(kernels.ActivateLayer, n.apply(kernels.DenseLayer, h, w[Hidden]), w[HiddenBias], n.Masks.View(0, kernels.Shape{Rows: n.capacity, Cols: n.Hidden}))
	n.Posterior = n.apply(kernels.NormalizeLayer, n.apply(kernels.DenseLayer, h, w[Posterior]), w[PosteriorScale], w[PosteriorShift], w[PosteriorMoments])
}

func (n *Network) decoder() {
	w, mask := n.Views, n.Masks.View(n.capacity*n.Hidden, kernels.Shape{Rows: n.capacity, Cols: n.Topics})
	if !n.DropCode {
		mask = n.ones(n.Topics)
	}
	n.Noise, n.Normalizers = n.tensor(n.capacity, n.Topics, nil), n.tensor(n.capacity, 1, nil)
	code := n.apply(kernels.LatentLayer, n.Posterior, n.Noise, mask)
	switch n.Decoder {
	case kernels.AdmixtureLayer:
		n.Loss = n.apply(n.Decoder, code, n.apply(kernels.ProductLayer, w[WordEmbeddings], w[TopicEmbeddings]), w[DecoderShift])
	case kernels.NegativeBinomialLayer:
		n.Loss = n.apply(n.Decoder, code, w[Decoder], w[DecoderScale], w[DecoderShift], w[LogSize], w[DecoderMoments], n.Normalizers)
	default:
		n.Loss = n.apply(n.Decoder, code, w[Decoder], w[DecoderScale], w[DecoderShift], w[DecoderMoments], n.Normalizers)
	}
}

// Draw makes the noise and the dropout masks of a step.
func (n *Network) Draw(keep float32, key random.Key) error {
	return n.Run.Draw(n.Noise, n.Masks, keep, key)
}

// Forward runs the layers on the selected batch.
func (n *Network) Forward() error {
	for _, s := range n.Steps {
		if err := s.Layer.Forward(s.Out, s.In); err != nil {
			return err
		}
	}
	return nil
}

// Learner makes training steps on a whole Network.
type Learner interface {
	// Learn runs the selected batch forwards and backwards, which sets the
	// optimiser's Gradient to that of Σ Loss / capacity, and then makes update number step.
	Learn(step int) error
	Close() error
}

// NewLearner is set by importing package autodiff. The optimiser's tensors are shaped like the network's Weights.
var NewLearner func(n *Network, optimiser kernels.Adam) (Learner, error)
