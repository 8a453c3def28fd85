//go:build gpu

package gpu

import (
	"cmp"

	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

// As in kernels/cuda/logistic.cu.
const (
	logitThreads = 64
	logitBlock   = 32
)

// DrawLogits implements kernels.LogisticBackend.
func (b *Backend) DrawLogits(s kernels.LogitStep) error {
	f, err := kernels.OwnLogits[*factor](s)
	if err != nil {
		return err
	}
	eta := f.Logits
	packed := packNormalPrior(s.Prior, eta.stride)
	prior, priorErr := eta.floats.reserve(eta.backend, len(packed))
	if err := cmp.Or(priorErr, prior.upload(packed)); err != nil {
		return err
	}
	var keys buffer[float64] // The scratch space of 64-bit words holds the keys' bits.
	if s.Keys != nil {
		keys, err = eta.sums.reserve(eta.backend, len(s.Keys))
		if err := cmp.Or(err, keys.upload(raw.Values[float64](raw.Bytes(s.Keys)))); err != nil {
			return err
		}
	}
	kernel := "logistic.logits_matched"
	if s.Exact {
		kernel = "logistic.logits_exact"
	}
	return b.launch(kernel, cover(eta.rows, logitThreads), eta.rows, eta.cols, prior, s.Rounds, s.Key, s.FirstDoc, keys,
		f.Counts.values, eta.values, f.Mixtures.values, f.Total.orNull())
}

// packNormalPrior lays a prior out as the kernel reads it, with the weights transposed.
func packNormalPrior(p *kernels.NormalPrior, stride int) []float32 {
	topics := len(p.Intercepts)
	packed := make([]float32, (stride+2)*stride+logitBlock)
	for k := range topics {
		for j, weight := range p.Weights[k*topics:][:topics] {
			packed[j*stride+k] = weight
		}
	}
	copy(packed[stride*stride:], p.Intercepts)
	copy(packed[(stride+1)*stride:], p.Precisions)
	return packed
}
