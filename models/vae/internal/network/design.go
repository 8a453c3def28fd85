// Package network lays out the variational autoencoder: its weights, and its
// layers on a backend. It runs them forwards; package autodiff derives the backward pass.
package network

import (
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// MaxWidth bounds the topics, the hidden units and the embeddings' dimension.
const MaxWidth = 1 << 12

// Family is what sets one model apart from the others.
type Family struct {
	// Simplex passes the latent vector through a softmax.
	Simplex bool
	// DropCode applies dropout to the result.
	DropCode bool
	// UnitScales holds the scales of batch normalisation at 1.
	UnitScales bool
	Decoder    kernels.LayerKind
}

// Families has each model's family, by its name.
var Families = map[string]Family{
	"prodlda": {Simplex: true, DropCode: true, UnitScales: true, Decoder: kernels.MultinomialLayer},
	"nvdm":    {Decoder: kernels.MultinomialLayer},
	"etm":     {Simplex: true, Decoder: kernels.AdmixtureLayer},
	"nbvae":   {Simplex: true, Decoder: kernels.NegativeBinomialLayer},
}

// Design is a network's family and sizes.
type Design struct {
	Family `json:"-"`
	Words  int `json:"-"`
	Topics int `json:"-"`
	Hidden int `json:"hidden"`
	// Dimension is that of the embeddings, where the decoder has them.
	Dimension     int     `json:"dimension,omitempty"`
	PriorVariance float32 `json:"prior_variance"`
}

// Validate checks the sizes, and that the weights fit in memory.
func (d Design) Validate() error {
	if min(d.Topics, d.Hidden) < 1 || d.Dimension < 0 || max(d.Topics, d.Hidden, d.Dimension) > MaxWidth ||
		d.Decoder == kernels.AdmixtureLayer && d.Dimension == 0 || !(d.PriorVariance > 0) {
		return fmt.Errorf("a network cannot have %d topics, %d hidden units, embeddings of %d and a prior variance of %g: its sizes run from 1 to %d",
			d.Topics, d.Hidden, d.Dimension, d.PriorVariance, MaxWidth)
	}
	return memory.Check(fmt.Sprintf("a network of %d words × %d hidden units", d.Words, d.Hidden), 4*int64(d.Size()))
}

// The names of the arrays of weights, which are those of the model file's members.
const (
	Input            = "encoder_input"
	InputBias        = "encoder_input_bias"
	Hidden           = "encoder_hidden"
	HiddenBias       = "encoder_hidden_bias"
	Posterior        = "posterior"
	PosteriorScale   = "posterior_scale"
	PosteriorShift   = "posterior_shift"
	PosteriorMoments = "posterior_moments"
	Decoder          = "decoder"
	DecoderScale     = "decoder_scale"
	DecoderShift     = "decoder_shift"
	DecoderMoments   = "decoder_moments"
	LogSize          = "log_size"
	WordEmbeddings   = "word_embeddings"
	TopicEmbeddings  = "topic_embeddings"
)

// Array is one matrix among the weights, which all lie in one vector.
type Array struct {
	Name string
	kernels.Shape
	Offset int
	// Fixed arrays are not moved by gradients.
	Fixed bool
	// The array starts uniform within spread of centre.
	centre, spread float32
}

// Of returns the array within a vector of weights.
func (a Array) Of(weights []float32) *data.Dense {
	return &data.Dense{Rows: a.Rows, Cols: a.Cols, Values: weights[a.Offset:][:a.Size()]}
}

// Arrays lists the weights, the encoder's first.
func (d Design) Arrays() []Array {
	var all []Array
	add := func(name string, rows, cols int, centre, spread float32, fixed bool) {
		a := Array{Name: name, Shape: kernels.Shape{Rows: rows, Cols: cols}, Fixed: fixed, centre: centre, spread: spread}
		if n := len(all); n > 0 {
			a.Offset = all[n-1].Offset + all[n-1].Size()
		}
		all = append(all, a)
	}
	fan := func(inputs int) float32 { return float32(1 / math.Sqrt(float64(inputs))) }
	v, h, k := d.Words, d.Hidden, d.Topics
	add(Input, v, h, 0, fan(v), false)
	add(InputBias, 1, h, 0, 0, false)
	add(Hidden, h, h, 0, fan(h), false)
	add(HiddenBias, 1, h, 0, 0, false)
	add(Posterior, h, 2*k, 0, fan(h), false)
	add(PosteriorScale, 1, 2*k, 1, 0, d.UnitScales)
	add(PosteriorShift, 1, 2*k, 0, 0, false)
	add(PosteriorMoments, 2, 2*k, 1, 0, true)
	add(DecoderShift, 1, v, 0, 0, false)
	if d.Decoder == kernels.AdmixtureLayer {
		add(WordEmbeddings, v, d.Dimension, 0, fan(d.Dimension), false)
		add(TopicEmbeddings, d.Dimension, k, 0, fan(d.Dimension), false)
		return all
	}
	add(Decoder, v, k, 0, fan(k), false)
	add(DecoderScale, 1, v, 1, 0, d.UnitScales)
	add(DecoderMoments, 2, v, 1, 0, true)
	if d.Decoder == kernels.NegativeBinomialLayer {
		add(LogSize, 1, v, 0, 0, false)
	}
	return all
}

// Array returns the array of that name, which the design must have.
func (d Design) Array(name string) Array {
	for _, a := range d.Arrays() {
		if a.Name == name {
			return a
		}
	}
	panic("network: no array " + name)
}

// Size returns the number of weights.
func (d Design) Size() (n int) {
	for _, a := range d.Arrays() {
		n += a.Size()
	}
	return n
}

// Start returns the first weights. totals has each word's count, which sets its shift.
func (d Design) Start(key random.Key, totals []float64) []float32 {
	weights := make([]float32, d.Size())
	for _, a := range d.Arrays() {
		for i := a.Offset; i < a.Offset+a.Size(); i++ {
			weights[i] = a.centre + a.spread*float32(2*key.At(int64(i)).Float()-1)
		}
	}
	shifts := d.Array(DecoderShift).Of(weights).Values
	for w, total := range totals {
		shifts[w] = float32(math.Log(total + 0.5))
	}
	return weights
}
