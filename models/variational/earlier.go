package variational

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/topic"
)

// Earlier is a model that online inference goes on from. Its methods take a
// nil Earlier for none.
type Earlier struct {
	// Priors are those to start from.
	Priors kernels.Priors
	counts *data.Dense
	tokens float64
}

// NewEarlier takes fitted topics, whose counts it multiplies by retain.
func NewEarlier(topics *topic.Topics, retain float64) (*Earlier, error) {
	c := topics.Counts
	if err := topic.CheckRoom(c.Topics, c.Words()); err != nil {
		return nil, err
	}
	e := &Earlier{Priors: topics.Priors, counts: data.NewDense(c.Words(), c.Topics)}
	for w := range c.Words() {
		held, counts := c.Row(w)
		for i, k := range held {
			n := retain * float64(counts[i]) / float64(topics.Samples)
			e.counts.Row(w)[k], e.tokens = float32(n), e.tokens+n
		}
	}
	return e, nil
}

func (e *Earlier) table() *data.Dense {
	if e == nil {
		return nil
	}
	return e.counts
}

func (e *Earlier) hash() string {
	if e == nil {
		return ""
	}
	return (&data.Set{Dense: e.counts}).Hash()
}

// restrain gives the earlier documents their say in a step of α from was to
// next, in proportion to their tokens: they would have it go back to theirs.
func (e *Earlier) restrain(next, was []float32, rate, newTokens float64) {
	if e == nil {
		return
	}
	say := e.tokens / (e.tokens + newTokens)
	for k, theirs := range e.Priors.Doc {
		back := towards(was[k], float64(theirs), 1, rate)
		next[k] = towards(next[k], float64(back), 1, say)
	}
}
