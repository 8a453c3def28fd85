package rtm

import (
	"context"
	"slices"
	"sort"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
)

// rivals is the least number of unlinked pairs that are drawn for an AUC.
const rivals = 1 << 15

// Score returns the AUC of the set's links, if it has any, and then LDA's scores.
// The links may join its rows and the training documents. Those that the model was
// fitted to are left out; where there are no others, they give "training_auc".
func (m *Model) Score(ctx context.Context, backend kernels.Backend, set *data.Set) ([]models.Score, error) {
	corpus, err := m.Tokens(set)
	if err != nil {
		return nil, err
	}
	var own []models.Score
	if set.Links != nil {
		if own, err = m.scoreLinks(ctx, backend, set, corpus); err != nil {
			return nil, err
		}
	}
	scores, err := m.Model.Score(ctx, backend, set)
	if err != nil {
		return nil, err
	}
	return append(own, scores...), nil
}

// scoreLinks numbers the new documents after the training ones.
func (m *Model) scoreLinks(ctx context.Context, backend kernels.Backend, set *data.Set, corpus *data.Corpus) ([]models.Score, error) {
	m.prepare()
	ids, fresh := slices.Clone(m.IDs), data.NewCorpus(corpus.Vocabulary)
	for r := range set.Rows() {
		if m.find(set.ID(r), corpus.Doc(r)) < 0 {
			ids = append(ids, set.ID(r))
			fresh.Append(corpus.Doc(r))
		}
	}
	links, err := set.Links.Among(len(ids), func(d int) string { return ids[d] })
	if err != nil {
		return nil, err
	}
	inferred, err := m.Topics.Infer(ctx, backend, fresh, 0, nil)
	if err != nil {
		return nil, err
	}
	mixture := func(d int) []float32 {
		if d < len(m.IDs) {
			return m.Mixtures.Row(d)
		}
		return inferred.Row(d - len(m.IDs))
	}
	name, scored := "auc", slices.DeleteFunc(slices.Clone(links), func(link data.Edge) bool { return m.Links.Has(link.Ends()) })
	if len(scored) == 0 {
		name, scored = "training_auc", links
	}
	var linked, unlinked []float64
	r := random.New(0, "unlinked pairs").Rand()
	for _, link := range scored {
		a, b := link.Ends()
		linked = append(linked, m.LinkScore(mixture(a), mixture(b)))
		// A rival keeps one end, so that it is a pair of the same kind: the new end, if only one is.
		for i := range 2 * (rivals/2/len(scored) + 1) {
			kept, other := b, r.IntN(len(ids))
			if i%2 == 1 && (a < len(m.IDs)) == (b < len(m.IDs)) {
				kept = a
			}
			if kept != other && !links.Has(kept, other) && !m.Links.Has(kept, other) {
				unlinked = append(unlinked, m.LinkScore(mixture(kept), mixture(other)))
			}
		}
	}
	if unlinked == nil {
		return nil, nil
	}
	return []models.Score{{Name: name, Value: auc(linked, unlinked)}}, nil
}

// auc returns the chance that a linked pair outscores an unlinked one, with a
// tie counted as a half. It sorts unlinked.
func auc(linked, unlinked []float64) float64 {
	slices.Sort(unlinked)
	wins := 0.0
	for _, s := range linked {
		below := sort.SearchFloat64s(unlinked, s)
		notAbove := sort.Search(len(unlinked), func(i int) bool { return unlinked[i] > s })
		wins += float64(below+notAbove) / 2
	}
	return wins / float64(len(linked)) / float64(len(unlinked))
}
