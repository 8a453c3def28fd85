// Package dtm fits a dynamic topic model: LDA whose topics' words and shares
// drift from one period to the next, as in Blei and Lafferty (2006).
//
// Their Gaussian random walk is replaced by a chain of Dirichlets (Pitt,
// Chatfield and Walker 2002), which the token kernel is conjugate to:
//
//	φ_1 ~ Dirichlet(b)    u_t ~ Multinomial(M, φ_t)    φ_t+1 ~ Dirichlet(b + u_t)
//
// The memory M is the number of tokens that a period hands to the next. Each
// topic's words follow one such chain. The topics' shares π_t follow another,
// and a document of period t has the prior α = a·π_t.
//
// The warm-up is plain LDA. From then on the kernel's rows are (period, word),
// and tokens are drawn as by lda's mean method, under each period's prior given
// all the others. That prior comes from a forward and a backward filter, every
// twenty sweeps for the words and every ten for the shares.
//
// It approximates in these ways. Each filter keeps one Dirichlet, with the exact
// mean, in place of a mixture of them. The base b is β plus a fraction of the
// topic's counts in the other periods. M, β and that fraction maximise the
// likelihood of each period given the others, on a sample of the topics. The
// shares' chain sees the documents' expected Chinese-restaurant tables, and a
// document's own are left out of its prior. A period's prior is scaled down to
// kernels.MaxPrior tokens where it would hold more.
package dtm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// Spec is the model's entry in the catalogue.
var Spec = models.Spec{
	Name:      name,
	Summary:   "topics over time: to follow each topic's words and share across periods, from --time",
	Input:     models.Counts,
	Side:      models.SideTimes,
	NewConfig: func() models.Config { return new(Config) },
	Decode:    decode,
}

const name = "dtm"

// Config holds the settings of a fit. The zero value is a good default: 20
// topics, 500 sweeps and up to 30 periods. The dates are the data.Set's Times.
type Config struct {
	train.Options

	Topics int `json:"topics" flag:"k" help:"number of topics, from 1 to 4096 (default 20)"`
	// Period may also be Week, Quarter or Decade, which are spans of its listed choices.
	Period Period `json:"period" flag:"period" choices:"auto,day,month,year" help:"day, week, month, quarter, year or decade (default auto: the shortest that gives at most 30 periods)"`
	Span   int    `json:"span" flag:"span" help:"join this many of --period into one, as in --period year --span 4 (default 1)"`

	Memory      float64 `json:"memory" flag:"topic-memory" help:"tokens that a topic hands to the next period; more makes its words drift more slowly (default: learned)"`
	Alpha       float32 `json:"alpha" flag:"alpha" help:"where the document prior starts, per topic (default 0.1, or 10/k above 100 topics)"`
	Beta        float32 `json:"beta" flag:"beta" help:"where the word prior starts, per word (default 0.01)"`
	FixedPriors bool    `json:"fixed_priors" flag:"fixed-priors" help:"keep alpha's sum, beta and the memory as they start"`
}

// Resolve checks the settings and fills in the defaults.
func (c *Config) Resolve() error {
	c.Period = cmp.Or(c.Period, Auto)
	_, known := lengths[c.Period]
	switch {
	case c.Topics < 0 || c.Topics > kernels.MaxRank:
		return fmt.Errorf("the number of topics must be from 1 to %d, not %d", kernels.MaxRank, c.Topics)
	case !known && c.Period != Auto:
		return fmt.Errorf("the period must be auto, day, week, month, quarter, year or decade, not %q", c.Period)
	case c.Span < 0 || c.Span > maxSpan:
		return fmt.Errorf("the span must be from 1 to %d, not %d", maxSpan, c.Span)
	case c.Span > 1 && c.Period == Auto:
		return errors.New("a span needs a period to count, as in --period year --span 4")
	case c.Memory != 0 && !(c.Memory >= least.Memory && c.Memory <= most.Memory):
		return fmt.Errorf("a topic's memory must be from %g to %g tokens, not %g", least.Memory, most.Memory, c.Memory)
	}
	c.Span = max(c.Span, 1)
	return errors.Join(topic.Resolve(&c.Topics, &c.Alpha, &c.Beta), c.Options.Resolve(500, 0))
}

// Splits reports that a fit can be divided among devices and ranks.
func (*Config) Splits() bool { return true }

// Fit calls the package's Fit.
func (c *Config) Fit(ctx context.Context, backend kernels.Backend, set *data.Set) (models.Model, error) {
	return models.Erase(Fit(ctx, backend, set, *c))
}
