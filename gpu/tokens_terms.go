//go:build gpu

package gpu

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

// maxNarrowResponses is the most topics at which documents with responses share a warp.
const maxNarrowResponses = 128

// samplerKernel is an entry point of the token kernel.
type samplerKernel struct {
	name                 string
	lanes, sharedPerWarp int
}

// newSamplerKernel describes a kernel that keeps cellBytes for each topic of a document.
func newSamplerKernel(name string, lanes, topics, cellBytes int) samplerKernel {
	return samplerKernel{name, lanes, ceilDiv(topics, lanes) * warpSize * cellBytes}
}

// samplerVariant is the token kernel for some terms: its entry points for the
// documents up to maxShortDoc and past it, and the arguments that the terms add.
type samplerVariant struct {
	short, long samplerKernel
	args        []any
}

// tokenTerms holds the parts of kernels.Terms that come from the host. Each
// buffer is allocated when it is first needed.
type tokenTerms struct {
	bursts                     scratch[float32] // pairs of α and B
	weights, linear, quadratic scratch[float32]
	offsets                    scratch[int64]
	row                        scratch[int32]
}

// ownDocFactor returns f as this backend's, or an empty factor for nil.
func ownDocFactor(f kernels.Factor) (*factor, error) {
	if f == nil {
		return &factor{}, nil
	}
	own, _, err := kernels.Own[*factor](f, f)
	return own, err
}

// docPrior returns the documents' priors. Where they share α, that is one row with a stride of 0.
func (t *topicTable) docPrior(terms kernels.Terms) (*factor, error) {
	if terms.DocPrior == nil {
		return &factor{values: t.alpha}, nil
	}
	return ownDocFactor(terms.DocPrior)
}

// staged uploads values to a scratch buffer. It keeps the first error of several calls.
func staged[T raw.Number](b *Backend, s *scratch[T], values []T, err *error) (v buffer[T]) {
	if *err == nil {
		v, *err = s.reserve(b, len(values))
	}
	*err = cmp.Or(*err, v.upload(values))
	return v
}

// responsesOf leaves out the terms of all but the given documents, where that
// saves sending weights: a sweep over links in many subsets would send them all each time.
func responsesOf(r *kernels.Responses, docs []int32) *kernels.Responses {
	if r == nil || r.Offsets == nil || docs == nil {
		return r
	}
	part := &kernels.Responses{Offsets: make([]int64, len(r.Offsets))}
	for _, d := range docs {
		part.Offsets[d+1] = r.Offsets[d+1] - r.Offsets[d]
	}
	for d := range part.Offsets[1:] {
		part.Offsets[d+1] += part.Offsets[d]
	}
	terms := int(part.Offsets[len(part.Offsets)-1])
	if terms >= r.Weights.Rows {
		return r
	}
	part.Weights = data.NewDense(terms, r.Weights.Cols)
	for _, d := range docs {
		for i := r.Offsets[d]; i < r.Offsets[d+1]; i++ {
			row := len(part.Row)
			copy(part.Weights.Row(row), r.WeightsOf(i))
			part.Row = append(part.Row, int32(row))
			part.Linear, part.Quadratic = append(part.Linear, r.Linear[i]), append(part.Quadratic, r.Quadratic[i])
		}
	}
	return part
}

// upload returns the kernel that applies terms with the table t.
func (u *tokenTerms) upload(t *topicTable, terms kernels.Terms) (v samplerVariant, err error) {
	b, name, lanes := t.backend, t.sampler.name, t.sampler.lanes
	prior, err := t.docPrior(terms)
	if err != nil {
		return v, err
	}
	switch r := terms.Responses; {
	case terms.Plain():
		v.short = newSamplerKernel("tokens_sample."+name, lanes, t.topics, 2)
		v.long = newSamplerKernel("tokens_sample."+name+"_long", lanes, t.topics, 4)
	case terms.Burst != nil:
		pairs := make([]float32, 0, 2*t.topics)
		for k, burst := range terms.Burst {
			pairs = append(pairs, t.hostAlpha[k], burst)
		}
		v.short = newSamplerKernel("tokens_burst.burst_"+name, lanes, t.topics, 4)
		v.long = newSamplerKernel("tokens_burst.burst_long", warpSize, t.topics, 8)
		v.args = []any{staged(b, &u.bursts, pairs, &err)}
	case r != nil:
		if t.topics > maxNarrowResponses {
			lanes = warpSize
		}
		v.short = newSamplerKernel(fmt.Sprint("tokens_response.response_rows", lanes), lanes, t.topics, 8)
		v.long, v.args = v.short, []any{
			prior.values, prior.stride, !terms.Uncounted, staged(b, &u.weights, r.Weights.Values, &err), r.Weights.Rows,
			staged(b, &u.offsets, r.Offsets, &err), staged(b, &u.row, r.Row, &err),
			staged(b, &u.linear, r.Linear, &err), staged(b, &u.quadratic, r.Quadratic, &err),
		}
	default:
		v.short = newSamplerKernel("tokens_prior.prior_"+name, lanes, t.topics, 4)
		if t.sampler.heads { // a sum of priors for each slot
			v.short.sharedPerWarp += ceilDiv(t.slots(), lanes) * warpSize * 4
		}
		v.long, v.args = v.short, []any{prior.values, prior.stride, !terms.Uncounted}
	}
	return v, err
}

func (u *tokenTerms) close() error {
	return errors.Join(u.bursts.memory.free(), u.weights.memory.free(), u.linear.memory.free(),
		u.quadratic.memory.free(), u.offsets.memory.free(), u.row.memory.free())
}
