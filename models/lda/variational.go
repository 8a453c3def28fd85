package lda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/variational"
)

// The variational methods, which package variational describes.
const (
	VB     = variational.MeanField
	Online = variational.Online
	CVB0   = variational.Collapsed
)

// Streaming holds the settings of the method Online.
type Streaming struct {
	Batch  int     `json:"batch,omitempty" flag:"batch" help:"online: documents in a step (default 1024)"`
	Decay  float64 `json:"decay,omitempty" flag:"decay" help:"online: step t has the rate (offset + t)^-decay (default 0.5)"`
	Offset float64 `json:"offset,omitempty" flag:"offset" help:"online: see --decay (default 16, or 1 with --from or --no-warm-up)"`
	// From names a saved model, and Earlier is one in memory. The fit then has
	// its topics and words and, unless Alpha or Beta is set, starts from its priors.
	From    string `json:"from,omitempty" flag:"from" help:"online: lda model file to update with the input"`
	Earlier *Model `json:"-"`
	// Retain below 1 lets topics follow a stream that drifts.
	Retain float64 `json:"retain,omitempty" flag:"retain" help:"online: weight of the documents behind --from, above 0 and up to 1 (default 1)"`
}

// Update returns a model of the earlier one's documents and those of set, which
// has its words. The earlier model may come from any method, and is unchanged.
func Update(ctx context.Context, backend kernels.Backend, earlier *Model, set *data.Set, cfg Config) (*Model, error) {
	if earlier == nil {
		return nil, errors.New("there is no model to update")
	}
	cfg.Earlier = earlier
	return Fit(ctx, backend, set, cfg)
}

// Streams implements models.Streamer.
func (c *Config) Streams() bool { return c.Method == Online || c.updates() }

// Updates implements models.Streamer. It loads From, once.
func (c *Config) Updates() (models.Model, error) {
	if c.Earlier == nil && c.From != "" {
		earlier, err := Load(c.From)
		if err != nil {
			return nil, err
		}
		c.Earlier = earlier
	}
	if c.Earlier == nil {
		return nil, nil
	}
	return c.Earlier, nil
}

func (c *Config) updates() bool { return c.From != "" || c.Earlier != nil }

func (c *Config) isVariational() bool { return c.Method == VB || c.Method == CVB0 || c.Streams() }

// resolveMethod checks the method, and that no setting is for another.
func (c *Config) resolveMethod() error {
	if c.updates() {
		c.Method = cmp.Or(c.Method, Online)
	}
	c.Method = cmp.Or(c.Method, Mean)
	switch {
	case !slices.Contains([]Method{Mean, Exact, VB, Online, CVB0}, c.Method):
		return fmt.Errorf("the method must be mean, exact, vb, online or cvb0, not %q", c.Method)
	case c.Method != Online && c.Streaming != Streaming{}:
		return fmt.Errorf("--batch, --decay, --offset, --from and --retain are for --method online, not %s", c.Method)
	case c.isVariational() && c.Burstiness != topic.Burstiness{}:
		return fmt.Errorf("--bursty and --burst-prior are for the methods mean and exact, not %s", c.Method)
	case c.Retain != 0 && !c.updates():
		return errors.New("--retain weighs the model that --from names, and there is none")
	case !(c.Retain >= 0 && c.Retain <= 1):
		return fmt.Errorf("--retain must be above 0 and at most 1, not %g", c.Retain)
	}
	return nil
}

func (c *Config) resolveVariational() error {
	sized := *c
	err := cmp.Or(kernels.ValidateVariationalTopics(cmp.Or(c.Topics, 1)), topic.Resolve(&sized.Topics, &sized.Alpha, &sized.Beta))
	if c.updates() { // The earlier model has the defaults.
		c.Retain = cmp.Or(c.Retain, 1)
	} else {
		*c = sized
	}
	if c.Method == Online {
		s := c.schedule()
		err = errors.Join(err, s.Resolve(!c.NoWarmUp && !c.updates()))
		c.Batch, c.Decay, c.Offset = s.Batch, s.Decay, s.Offset
	}
	return errors.Join(err, variational.ResolveOptions(c.Method, &c.Options))
}

func (c *Config) schedule() variational.Schedule {
	return variational.Schedule{Batch: c.Batch, Decay: c.Decay, Offset: c.Offset}
}

func fitVariational(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	s := variational.Settings{Schedule: cfg.schedule()}
	if cfg.updates() {
		if s.Earlier, err = cfg.earlier(set); err != nil {
			return nil, err
		}
		like := *set // The result reads text as the earlier model does.
		like.Schema, set = cfg.Earlier.Schema, &like
	}
	s.Settings = cfg.settings()
	return variational.Fit(ctx, backend, name, set, &cfg, s)
}

// earlier checks the model to update against the settings and the input, and takes its size.
func (c *Config) earlier(set *data.Set) (*variational.Earlier, error) {
	if _, err := c.Updates(); err != nil {
		return nil, err
	}
	m := c.Earlier
	if c.Topics = cmp.Or(c.Topics, m.Size()); c.Topics != m.Size() {
		return nil, fmt.Errorf("the model to update has %d topics, not %d: leave -k out", m.Size(), c.Topics)
	}
	if m.Model != name || m.Topics.Burst != nil {
		return nil, errors.New("only a plain lda model, without --bursty, can be updated")
	}
	if err := cmp.Or(kernels.ValidateVariationalTopics(c.Topics), m.CheckInput(set)); err != nil {
		return nil, err
	}
	e, err := variational.NewEarlier(m.Topics, c.Retain)
	if err != nil {
		return nil, err
	}
	if e.Priors.Word = cmp.Or(c.Beta, e.Priors.Word); c.Alpha != 0 {
		e.Priors.Doc = slices.Repeat([]float32{c.Alpha}, c.Topics)
	}
	return e, nil
}
