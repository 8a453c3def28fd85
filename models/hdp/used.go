package hdp

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

// model returns the topics in use, and tells the user if the cap binds.
func (s *sampler) model(set *data.Set, result *train.Result) (*Model, error) {
	z, err := s.Run.Assignments()
	if err != nil {
		return nil, err
	}
	used := inUse(z, s.Topics)
	number := slices.Repeat([]int{-1}, s.Topics)
	for i, k := range used {
		number[k] = i
	}
	defer s.Fitted.Counts.Release()
	counts, countsErr := renumberCounts(s.Fitted.Counts, number, len(used))
	z, err = renumberTokens(s.Corpus, z, number)
	defer memory.Release(z)
	if err := cmp.Or(countsErr, err); err != nil {
		return nil, err
	}
	p := s.Fitted.Priors
	topics := &topic.Topics{Burst: pick(s.Burst, used), InferenceSpec: kernels.InferenceSpec{
		Counts: counts, Samples: s.Fitted.Samples,
		Priors: kernels.Priors{Doc: pick(p.Doc, used), Word: p.Word},
	}}
	if p.Shape != nil {
		topics.Priors.Shape = &kernels.WordShape{Words: p.Shape.Words, Topics: pick(p.Shape.Topics, used)}
	}
	m := s.ModelOf(set, result, topics, z)
	m.Summary.Facts = append(s.facts(len(used)), s.BurstFacts(topics.Burst)...)
	if capBinds(len(used), s.Topics) {
		s.cfg.Noticef("the cap binds: %d of at most %s %s in use, so the text may hold more; raise -k", len(used), plain.Count(s.Topics, "topic"), plain.Agree(len(used), "is", "are"))
	}
	return m, nil
}

// capBinds reports whether too few topics are spare for the cap to have had no effect.
func capBinds(used, limit int) bool { return 10*used > 9*limit }

// inUse lists the topics in use, the largest first. At any moment the process
// has some passing topics of a few tokens: of N tokens and K topics, one in use
// holds at least √N/4, or a tenth of N/K if that is less.
func inUse(z []uint16, topics int) (used []int) {
	sizes, tokens := make([]int64, topics), float64(len(z))
	for _, k := range z {
		sizes[k&^kernels.Repeat]++
	}
	for k, n := range sizes {
		if float64(n) >= min(math.Sqrt(tokens)/4, tokens/float64(topics)/10) {
			used = append(used, k)
		}
	}
	slices.SortStableFunc(used, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	return used
}

func pick(values []float32, topics []int) (picked []float32) {
	if values != nil {
		for _, k := range topics {
			picked = append(picked, values[k])
		}
	}
	return picked
}

// renumberCounts gives topic k the new number[k], or leaves it out where that is −1.
func renumberCounts(c *kernels.TopicCounts, number []int, size int) (*kernels.TopicCounts, error) {
	out := &kernels.TopicCounts{Topics: size}
	if err := out.Reserve(c.Words(), int64(len(c.Topic))); err != nil {
		return nil, err
	}
	out.Topic, out.Count = out.Topic[:0], out.Count[:0]
	row := make([]int64, size)
	for w := range c.Words() {
		topics, counts := c.Row(w)
		for i, k := range topics {
			if to := number[k]; to >= 0 {
				out.Topic, row[to] = append(out.Topic, uint16(to)), counts[i]
			}
		}
		kept := out.Topic[out.Offsets[w]:]
		slices.Sort(kept)
		for _, k := range kept {
			out.Count = append(out.Count, row[k])
		}
		out.Offsets[w+1] = int64(len(out.Topic))
	}
	return out, nil
}

// renumberTokens is renumberCounts for assignments. A token whose topic is left
// out takes that of the token before it in its document, or else the largest.
func renumberTokens(corpus *data.Corpus, z []uint16, number []int) ([]uint16, error) {
	out, err := memory.Bulk[uint16](int64(len(z)))
	if err != nil {
		return nil, err
	}
	for d := range corpus.Docs() {
		var last uint16
		for i := corpus.Offsets[d]; i < corpus.Offsets[d+1]; i++ {
			if to := number[z[i]&^kernels.Repeat]; to >= 0 {
				last = uint16(to)
			}
			out[i] = last
		}
	}
	return out, nil
}

func (s *sampler) facts(used int) []models.Fact {
	inUse := fmt.Sprintf("%d of at most %d", used, s.Topics)
	if capBinds(used, s.Topics) {
		inUse += "; the cap binds"
	}
	learned := func(name, unit string, start float32, end float64) models.Fact {
		if s.FixedPriors {
			return models.Fact{Name: name, Text: fmt.Sprintf("%.3g%s, fixed", start, unit)}
		}
		return models.Fact{Name: name, Text: fmt.Sprintf("%.3g%s at the start; learned %.3g", start, unit, end)}
	}
	facts := []models.Fact{
		{Name: "topics in use", Text: inUse},
		learned("alpha", " per topic", s.Alpha, s.Doc/float64(s.Topics)),
		learned("gamma", "", s.cfg.Gamma, s.Gamma),
		learned("beta", "", s.Beta, float64(s.Fitted.Priors.Word)),
	}
	if b := s.Background; s.np {
		facts = append(facts, models.Fact{Name: "background prior", Text: fmt.Sprintf("learned discount %.2f and concentration %.4g", b.Discount, b.Concentration)})
	}
	return facts
}
