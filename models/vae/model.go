package vae

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/nonneg"
	"github.com/gpufit/gpufit/models/vae/internal/network"
)

// Model is a fitted autoencoder. Each row of Components ranks a topic's words, and sums to 1.
type Model struct {
	*models.Fitted
	design  network.Design
	weights []float32
}

// Load opens a file of any of the four models.
func Load(path string) (*Model, error) {
	model, err := models.Load(path, ProdLDASpec, NVDMSpec, ETMSpec, NBVAESpec)
	typed, _ := model.(*Model)
	return typed, err
}

func (m *Model) array(name string) *data.Dense { return m.design.Array(name).Of(m.weights) }

// Embeddings returns an ETM's words × dimension and topics × dimension vectors,
// which must not be changed, or nil for another model.
func (m *Model) Embeddings() (words, topics *data.Dense) {
	if m.design.Decoder != kernels.AdmixtureLayer {
		return nil, nil
	}
	return m.array(network.WordEmbeddings), m.array(network.TopicEmbeddings).Transposed()
}

// Predict gives each document the softmax of its posterior's mean, or for NVDM
// that mean. An empty document gets the prior's, and no leading topic.
func (m *Model) Predict(ctx context.Context, backend kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	if opts.Iterations > 0 {
		return nil, errors.New(m.Model + " predicts in one pass, so it takes no number of iterations")
	}
	x, err := nonneg.CountsFor(ctx, m.Fitted, set, opts)
	if err != nil {
		return nil, err
	}
	codes, err := m.encode(ctx, backend, x.Sparse, m.design.Simplex)
	if err != nil {
		return nil, err
	}
	lengths := nonneg.Margins(x)[kernels.ByRows]
	p := nonneg.Prediction(codes, lengths)
	for _, r := range nonEmpty(lengths) { // a vector may have no positive value
		p.Best[r] = int32(slices.Index(codes.Row(int(r)), slices.Max(codes.Row(int(r)))))
	}
	return p, nil
}

// builder is network.New or network.NewEncoder.
type builder func(kernels.NeuralRun, int, network.Design, []float32) (*network.Network, error)

// eachBatch puts the fitted network on a backend, and selects the rows of counts
// in batches of up to capacity for use, which runs it.
func (m *Model) eachBatch(ctx context.Context, backend kernels.Backend, counts *data.Sparse, capacity int, build builder, use func(*network.Network, kernels.Batch) error) (err error) {
	order := num.UpTo[int32](counts.Rows())
	capacity = min(capacity, len(order))
	run, err := backend.OpenNeural(counts, capacity)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	net, err := build(run, capacity, m.design, m.weights)
	if err == nil {
		err = run.SetOrder(order)
	}
	for start := 0; start < len(order) && err == nil; start += capacity {
		batch := kernels.Batch{Start: start, Rows: min(capacity, len(order)-start), DivergenceWeight: 1}
		if err = errors.Join(ctx.Err(), run.Select(batch)); err == nil {
			err = use(net, batch)
		}
	}
	return err
}

// forward runs a network, and returns the batch's rows of one of its tensors.
func forward(net *network.Network, batch kernels.Batch, result kernels.Tensor) (*data.Dense, error) {
	if err := net.Forward(); err != nil {
		return nil, err
	}
	out := data.NewDense(batch.Rows, result.Shape().Cols)
	err := download(result.View(0, kernels.Shape{Rows: out.Rows, Cols: out.Cols}), out.Values)
	if errors.Is(err, errDiverged) {
		err = errors.New("the network's output is not a finite number")
	}
	return out, err
}

// encode returns the posteriors' means, or their softmax.
func (m *Model) encode(ctx context.Context, backend kernels.Backend, counts *data.Sparse, simplex bool) (*data.Dense, error) {
	const capacity = 1024
	if err := memory.Check(fmt.Sprintf("%d rows × %d topics", counts.Rows(), m.design.Topics), 4*int64(counts.Rows())*int64(m.design.Topics)); err != nil {
		return nil, err
	}
	codes := data.NewDense(counts.Rows(), m.design.Topics)
	return codes, m.eachBatch(ctx, backend, counts, capacity, network.NewEncoder, func(net *network.Network, batch kernels.Batch) error {
		posteriors, err := forward(net, batch, net.Posterior)
		for b := 0; b < batch.Rows && err == nil; b++ {
			code := codes.Row(batch.Start + b)
			if _, values := counts.Row(batch.Start + b); slices.ContainsFunc(values, func(x float32) bool { return x > 0 }) {
				copy(code, posteriors.Row(b))
			}
			if simplex {
				softmax(code)
			}
		}
		return err
	})
}

func softmax(x []float32) {
	top, sum := slices.Max(x), 0.0
	for i, v := range x {
		x[i] = float32(math.Exp(float64(max(v-top, -kernels.MaxExponent))))
		sum += float64(x[i])
	}
	for i := range x {
		x[i] = float32(float64(x[i]) / sum)
	}
}

const designMember = "network"

// Encode stores the network's sizes, and each array of its weights.
func (m *Model) Encode(f *modelfile.File) {
	f.PutJSON(designMember, m.design)
	for _, a := range m.design.Arrays() {
		modelfile.Put(f, a.Name, a.Of(m.weights).Values, a.Rows, a.Cols)
	}
}

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	m := &Model{Fitted: fitted, design: network.Design{Family: network.Families[fitted.Model], Words: fitted.Schema.Width, Topics: fitted.Size()}}
	if err := errors.Join(f.GetJSON(designMember, &m.design), nonneg.CheckAmounts("components", fitted.Components.Values)); err != nil {
		return nil, err
	}
	if err := m.design.Validate(); err != nil {
		return nil, err
	}
	for _, a := range m.design.Arrays() {
		values, err := modelfile.Get[float32](f, a.Name, a.Rows, a.Cols)
		if err != nil {
			return nil, err
		}
		m.weights = append(m.weights, values...)
		if err := a.Of(m.weights).Validate(); err != nil {
			return nil, fmt.Errorf("its %s: %w", a.Name, err)
		}
	}
	return m, nil
}
