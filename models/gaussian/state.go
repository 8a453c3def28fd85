package gaussian

import (
	"errors"
	"slices"

	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/mixture"
)

// state is all that one restart carries from an iteration to the next.
type state struct {
	// stats are from the latest pass.
	stats *statistics
	// parameters are the estimate so far, and previous the one before it.
	parameters, previous *Parameters
	chain                mixture.Chain
	// These spare repeated work, and are not saved: a sampler's latest posterior, the
	// parameters last factored, and the kernel's form of those.
	updated  *posterior
	factored *Parameters
	kernel   *kernels.Gaussians
	progress
}

type progress struct {
	// Objective is the latest, summed over the rows.
	Objective float64 `json:"objective"`
	// Moved is the latest iteration that reseeded, merged or split clusters, and so cannot be the last.
	Moved   int `json:"moved"`
	Reseeds int `json:"reseeds"`
	// Rested says that EM is at a fixed point, which only reseeding can leave.
	Rested bool `json:"rested,omitempty"`
	// Starts identifies the partitions that the restarts so far began from. Repeated
	// says that this one's was among them, so it stands where the best of them ended.
	Starts   []random.Key `json:"starts,omitempty"`
	Repeated bool         `json:"repeated,omitempty"`
	// Run counts the gradient steps since momentum last failed.
	Run int `json:"run"`
	// Bound is the latest variational bound, and Settled says that it has stopped rising.
	Bound   float64 `json:"bound"`
	Settled bool    `json:"settled"`
	// Coarsened says that the one search along a chain of merges has been made.
	Coarsened bool `json:"coarsened"`
	// Divided says that no split raises the bound.
	Divided bool `json:"divided"`
	// Prior is the fit's own, or what this restart has learned from there.
	Prior Prior `json:"prior"`
	// Joint and Sizes are those of the most probable assignment that a sampler has drawn.
	Joint float64   `json:"joint"`
	Sizes []float64 `json:"sizes"`
}

func (t *trainer) Save(f *modelfile.File) error {
	t.encode(f, "current_")
	if t.kept.stats != nil {
		t.kept.encode(f, "kept_")
	}
	return nil
}

func (t *trainer) Restore(f *modelfile.File) error {
	err := t.decode(f, "current_", t.layout)
	if err == nil && f.Has("kept_progress") {
		err = t.kept.decode(f, "kept_", t.layout)
	}
	return err
}

// array is a float64 member of a checkpoint.
type array struct {
	name   string
	values *[]float64
	length int
}

func (s *state) arrays(l layout, sums *[]float64) []array {
	arrays := []array{
		{"sums", sums, 3}, {"sizes", &s.stats.sizes, l.k}, {"row_means", &s.stats.means, l.k * l.d}, {"scatter", &s.stats.scatter, l.size()},
	}
	for i, p := range []*Parameters{s.parameters, s.previous} {
		if name := []string{"", "previous_"}[i]; p != nil {
			arrays = append(arrays, array{name + "weights", &p.Weights, l.k}, array{name + "means", &p.Means, l.k * l.d}, array{name + "covariances", &p.Covariances, l.size()})
		}
	}
	return arrays
}

func (s *state) encode(f *modelfile.File, prefix string) {
	f.PutJSON(prefix+"progress", s.progress)
	s.chain.EncodeChain(f, prefix)
	for _, a := range s.arrays(s.stats.layout, &[]float64{s.stats.total, s.stats.logLikelihood, s.stats.entropy}) {
		modelfile.Put(f, prefix+a.name, *a.values)
	}
}

func (s *state) decode(f *modelfile.File, prefix string, l layout) error {
	*s = state{stats: &statistics{layout: l}, parameters: new(Parameters)}
	err := errors.Join(f.GetJSON(prefix+"progress", &s.progress), s.chain.DecodeChain(f, prefix, l.drawSize))
	if s.Run > 0 {
		s.previous = new(Parameters)
	}
	var sums []float64
	for _, a := range s.arrays(l, &sums) {
		if err == nil {
			*a.values, err = modelfile.Get[float64](f, prefix+a.name, a.length)
		}
	}
	if err != nil {
		return err
	}
	if s.Sizes != nil && len(s.Sizes) != l.k || !s.Prior.suits(l.d) {
		return errors.New("its prior or its sampler's record does not match its clusters")
	}
	if slices.Min(s.stats.sizes) < 0 {
		return errors.New("a cluster's size is negative")
	}
	s.stats.total, s.stats.logLikelihood, s.stats.entropy = sums[0], sums[1], sums[2]
	return s.chain.CheckClusters(l.k)
}
