package dtm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// Fit trains on text or on a matrix of counts, with the set's Times.
func Fit(ctx context.Context, backend kernels.Backend, set *data.Set, cfg Config) (_ *Model, err error) {
	if err := cfg.Resolve(); err != nil {
		return nil, err
	}
	t, err := open(backend, set, &cfg)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.close()) }()
	if err := cfg.Group.Same("their times", t.Times); err != nil {
		return nil, err
	}
	t.warn(set)
	result, err := t.Train(ctx, name, &cfg, set, t)
	if err != nil {
		return nil, err
	}
	return t.model(set, result)
}

func open(backend kernels.Backend, set *data.Set, cfg *Config) (*trainer, error) {
	corpus, err := topic.Tokens(name, set)
	if err != nil {
		return nil, err
	}
	t := &trainer{cfg: cfg, backend: backend, plain: corpus}
	t.Times = fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(set.Times, "\n"))))
	if t.calendar, err = newCalendar(set.Times, cfg.Period, cfg.Span); err != nil {
		return nil, err
	}
	docs, topics, groups := corpus.Docs(), cfg.Topics, t.calendar.Count+1
	if err := checkRoom(t.calendar.Count, corpus.Vocabulary, topics); err != nil {
		return nil, err
	}
	if err := memory.Check(fmt.Sprintf("the priors of %d documents × %d topics", docs, topics), 12*int64(docs)*int64(topics)); err != nil {
		return nil, err
	}
	groupOf, err := t.calendar.place(set.Times, docs)
	if err != nil {
		return nil, err
	}
	t.layout = layoutOf(corpus, groupOf, groups)
	t.shares = shares{
		groupOf: groupOf, lengths: topic.Lengths(corpus),
		alpha: data.NewDense(groups, topics), priors: data.NewDense(docs, topics), counts: data.NewDense(docs, topics),
	}
	if t.factor, err = backend.NewFactor(docs, topics); err != nil {
		return nil, err
	}
	settings := topic.Settings{Topics: topics, Method: topic.Mean, Alpha: cfg.Alpha, Beta: cfg.Beta, FixedPriors: cfg.FixedPriors}
	if t.Chain, err = topic.OpenChain(backend, corpus, settings, &cfg.Options); err != nil {
		return nil, errors.Join(err, t.factor.Close())
	}
	return t, nil
}

// sizes counts the documents of each period, and the undated.
func (t *trainer) sizes() (periods []int, undated int) {
	sizes := make([]int, t.calendar.Count+1)
	for _, g := range t.shares.groupOf {
		sizes[g]++
	}
	return sizes[:t.calendar.Count], sizes[t.calendar.Count]
}

// warn says what the dates cannot tell.
func (t *trainer) warn(set *data.Set) {
	c := t.calendar
	sizes, undated := t.sizes()
	if undated > 0 {
		t.cfg.Noticef("%d of %d documents %s to no period", undated, set.Rows(),
			plain.Agree(undated, "has no date: it shapes the topics, and belongs", "have no date: they shape the topics, and belong"))
	}
	if at := slices.IndexFunc(set.Times, func(iso string) bool { return iso != "" && len(iso) < len(layouts[c.Unit]) }); at >= 0 {
		t.cfg.Noticef("a date that gives no %s, such as %s, is placed in its middle", c.Unit, set.Times[at])
	}
	if fullest, dated := slices.Max(sizes), set.Rows()-undated; 10*fullest > 9*dated {
		t.cfg.Noticef("%d of %d dated documents fall in the %v from %s, which leaves little drift to find; look for stray dates, or choose a shorter --period",
			fullest, dated, c.length, c.name(slices.Index(sizes, fullest)))
	}
}

func (t *trainer) model(set *data.Set, result *train.Result) (*Model, error) {
	z, err := t.Run.Assignments()
	if err != nil {
		return nil, err
	}
	m := &Model{Alpha: t.shares.alpha, course: course{t.calendar, t.Words}, layout: t.layout, counts: t.Fitted.Counts}
	pooled := &topic.Topics{InferenceSpec: kernels.InferenceSpec{
		Counts: t.layout.pool(m.counts), Samples: t.Fitted.Samples, Priors: kernels.Priors{Doc: m.Alpha.Row(t.calendar.Count), Word: t.PooledBeta},
	}}
	plain := *t.Chain
	plain.Corpus = t.plain
	m.Model = plain.ModelOf(set, result, pooled, z)
	m.histories = m.layout.histories(m.counts, pooled.Samples)
	m.Summary.ByTime, m.Summary.Facts = t.periods(m.histories), t.facts()
	return m, nil
}

// periods gives the topics' shares of each period's tokens or, where it has none, their expected shares.
func (t *trainer) periods(histories []history) []models.Group {
	sizes, _ := t.sizes()
	groups := make([]models.Group, len(sizes))
	for g := range groups {
		shares, sum := make([]float32, t.Topics), float32(0)
		for k, h := range histories {
			shares[k] = float32(h.totals[g])
		}
		if slices.Max(shares) == 0 {
			copy(shares, t.shares.alpha.Row(g))
		}
		for _, share := range shares {
			sum += share
		}
		for k := range shares {
			shares[k] /= sum
		}
		groups[g] = models.Group{Name: t.calendar.name(g), Rows: sizes[g], Shares: shares}
	}
	return groups
}

func (t *trainer) facts() []models.Fact {
	c := t.calendar
	sizes, undated := t.sizes()
	periods := fmt.Sprintf("%d of %v, starting from %s to %s", c.Count, c.length, c.name(0), c.name(c.Count-1))
	if empty := c.Count - len(slices.DeleteFunc(sizes, func(n int) bool { return n == 0 })); empty > 0 {
		periods += fmt.Sprintf("; %d empty", empty)
	}
	if undated > 0 {
		periods += fmt.Sprintf("; undated documents: %d", undated)
	}
	how := "learned"
	if t.FixedPriors || t.cfg.Memory != 0 {
		how = "fixed"
	}
	return append([]models.Fact{
		{Name: "periods", Text: periods},
		{Name: "memory", Text: fmt.Sprintf("%.0f tokens of a topic pass to the next period, %s", t.Words.Memory, how)},
	}, t.FactsOf(kernels.Priors{Doc: t.shares.alpha.Row(c.Count), Word: float32(t.Words.Floor)})...)
}
