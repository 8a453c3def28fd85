package rtm

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
	"github.com/gpufit/gpufit/models/topic"
	"github.com/gpufit/gpufit/models/train"
)

var update = flag.Bool("update", false, "write the saved model in testdata")

func planted(t testing.TB, docs, words, length, topics int) *data.Set {
	set, err := synth.Corpus(synth.Text{Docs: docs, Words: words, Tokens: int64(docs * length), Topics: topics})
	must(t, err)
	return Spec.Side.Generate(set, 0)
}

func TestNewDocumentsAreLinkedToTheirKind(t *testing.T) {
	backend, set := newBackend(t), planted(t, 400, 100, 30, 4)
	m, err := Fit(t.Context(), backend, set.Slice(0, 300), Config{Topics: 4, Options: train.Options{Iterations: 60}})
	must(t, err)
	scores, err := m.Score(t.Context(), backend, set.Slice(300, 400))
	if must(t, err); !(models.ScoreOf(scores, "auc") > 0.7) {
		t.Errorf("the new documents' links score %v", scores)
	}
	if scores, err = m.Score(t.Context(), backend, set.Slice(0, 300)); err != nil || scores[0].Name != "training_auc" {
		t.Errorf("the training links score %v: %v", scores, err)
	}
	p, err := m.Predict(t.Context(), backend, set, models.PredictOptions{Top: 2})
	must(t, err)
	alike := 0
	for r, value := range p.Columns[0].Values {
		d := int(value)
		if d == r || m.Links.Has(r, d) || p.Columns[0].Texts[r] != set.ID(d) || !(p.Columns[1].Values[r] >= p.Columns[3].Values[r]-1e-5) {
			t.Fatalf("row %d is offered itself, a link that it has, or not the best: %d", r, d)
		}
		if r >= 300 && set.Labels[r] == set.Labels[d] {
			alike++
		}
	}
	if alike < 80 {
		t.Errorf("only %d of 100 new documents are offered one of their kind", alike)
	}
}

// Each document has half its words from its group, and is linked to the group's next.
// Topics that alternate along those chains would explain the links too.
func TestChainsOfLinksDoNotMakeTopicsAlternate(t *testing.T) {
	const docs, groups, each = 200, 5, 100
	r, set := rand.New(rand.NewPCG(1, 2)), planted(t, docs, groups*each, 50, groups)
	set.Corpus = data.NewCorpus(groups * each)
	var from, to []string
	for d := range docs {
		group, words := d*groups/docs, make([]uint32, 50)
		for i := range words {
			if words[i] = uint32(r.IntN(groups * each)); i%2 == 0 {
				words[i] = uint32(group*each + r.IntN(each))
			}
		}
		set.Corpus.Append(words)
		if set.Labels[d] = fmt.Sprint(group); d > 0 {
			from, to = append(from, set.ID(d-1)), append(to, set.ID(d))
		}
	}
	set.Links = data.NewLinks(from, to, nil)
	for seed := range uint64(4) {
		m, err := Fit(t.Context(), newBackend(t), set, Config{Topics: groups, Options: train.Options{Iterations: 80, Seed: seed}})
		must(t, err)
		leading := make([]int32, docs)
		for d := range leading {
			leading[d] = int32(eval.Top(m.Mixtures.Row(d), 1)[0])
		}
		agreement, err := eval.Labels(leading, set.Labels)
		if must(t, err); !(agreement.NMI > 0.65) {
			t.Errorf("seed %d: the topics have an NMI of %.2f with the groups, and the weights %.1f", seed, agreement.NMI, m.Weights)
		}
	}
}

func TestIDsMustNameOneDocument(t *testing.T) {
	backend, set, cfg := newBackend(t), planted(t, 30, 20, 10, 2), Config{Topics: 2, Options: train.Options{Iterations: 3}}
	m, err := Fit(t.Context(), backend, set, cfg)
	must(t, err)
	ghost := *set
	ghost.Links = data.NewLinks([]string{set.ID(0)}, []string{"ghost"}, nil)
	_, fitErr := Fit(t.Context(), backend, &ghost, cfg)
	if _, err := m.Score(t.Context(), backend, &ghost); !strings.Contains(fmt.Sprint(err), `"ghost"`) || !strings.Contains(fmt.Sprint(fitErr), `"ghost"`) {
		t.Errorf("an unknown id gives %v in a fit, and %v in a score", fitErr, err)
	}
	impostor := set.Pick([]int{5})
	impostor.IDs[0] = set.ID(0)
	if _, err := m.Score(t.Context(), backend, impostor); !strings.Contains(fmt.Sprint(err), "two different documents") {
		t.Errorf("other words under a training id give %v", err)
	}
}

func TestResumingOnOtherLinksIsRefused(t *testing.T) {
	backend, set, cfg := newBackend(t), planted(t, 30, 20, 10, 2), Config{Topics: 2}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cfg.Checkpoint, cfg.Progress = train.Checkpoint{Path: filepath.Join(t.TempDir(), "c"), Resume: true}, func(train.Progress) { cancel() }
	if _, err := Fit(ctx, backend, set, cfg); !errors.As(err, new(*train.Interrupted)) {
		t.Fatal(err)
	}
	set.Links.Edges = set.Links.Edges[1:]
	if _, err := Fit(t.Context(), backend, set, cfg); !strings.Contains(fmt.Sprint(err), "other data") {
		t.Errorf("resuming gave %v", err)
	}
}

func TestPairsAndSubsets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		docs, each := rapid.IntRange(2, 20).Draw(t, "docs"), rapid.IntRange(1, 4).Draw(t, "each")
		var links data.Edges
		for _, n := range rapid.SliceOf(rapid.IntRange(0, docs*docs-1)).Draw(t, "links") {
			if n/docs != n%docs {
				links = append(links, data.NewEdge(n/docs, n%docs))
			}
		}
		slices.Sort(links)
		links = slices.Compact(links)
		pairs := newGraph(data.NewCorpus(1, slices.Repeat([][]uint32{{0}}, docs)...), links).sample(nil, each, random.Key(docs))
		var partners neighbours
		partners.set(docs, pairs)
		subsets := partners.subsets(math.MaxInt)
		for p, pair := range pairs {
			a, b := pair.Ends()
			together := slices.ContainsFunc(subsets, func(s []int32) bool { return slices.Contains(s, int32(a)) && slices.Contains(s, int32(b)) })
			if together || links.Has(a, b) != (p < len(links)) {
				t.Fatalf("pair %d of %d and %d is in one subset, or of the wrong kind", p, a, b)
			}
		}
		if few := partners.subsets(2); len(pairs) > (1+each)*len(links) || len(few) > 2 || len(slices.Concat(few...)) != docs {
			t.Fatalf("there are %d pairs, in the subsets %v", len(pairs), few)
		}
	})
}

// Documents 1, 2 and 3 are linked to ever more of the others, and every tenth has no words.
func TestSuggestionsAreTheBestThatAreAllowed(t *testing.T) {
	const docs, topics, n = 1500, 8, 5
	r := rand.New(rand.NewPCG(1, 2))
	m := &Model{Model: &topic.Model{Fitted: &models.Fitted{Components: data.NewDense(topics, 1)}}, Mixtures: data.NewDense(docs, topics)}
	for range topics + 1 {
		m.Weights = append(m.Weights, 2+2*r.NormFloat64())
	}
	for d := range docs {
		m.IDs, m.digests = append(m.IDs, fmt.Sprint(d)), append(m.digests, int64(d%10))
		for range 100 {
			m.Mixtures.Row(d)[(d+r.IntN(1+r.IntN(topics)))%topics] += 0.01
		}
		for hub, linked := range []bool{1: d%8 != 5, 2: d < docs-8, 3: true} {
			if linked && d > 3 {
				m.Links = append(m.Links, data.NewEdge(hub, d))
			}
		}
	}
	slices.Sort(m.Links)
	m.prepare()
	var askers []asker
	for d := range 30 {
		askers = append(askers, asker{2 * d, d, m.Mixtures.Row(d)}, asker{2*d + 1, -1, m.Mixtures.Row(d)})
	}
	got := make([][]int, len(askers))
	must(t, m.suggest(t.Context(), newBackend(t), askers, n, func(a asker, best []int) { got[a.row] = best }))
	for _, a := range askers {
		var want []float64
		for d := range docs {
			if d%10 != 0 && d != a.self && (a.self < 0 || !m.Links.Has(a.self, d)) {
				want = append(want, -m.LinkScore(a.mixture, m.Mixtures.Row(d)))
			}
		}
		if slices.Sort(want); len(got[a.row]) != min(n, len(want)) {
			t.Fatalf("row %d is offered %v, out of %d", a.row, got[a.row], len(want))
		}
		for i, d := range got[a.row] {
			if score := m.LinkScore(a.mixture, m.Mixtures.Row(d)); !(math.Abs(score+want[i]) < 1e-4) {
				t.Fatalf("place %d of row %d scores %g, not %g", i, a.row, score, -want[i])
			}
		}
	}
}

func TestAUC(t *testing.T) {
	if got := auc([]float64{3, 1}, []float64{2, 1, 0, 4}); got != (3+1.5)/8 {
		t.Errorf("the AUC is %g", got)
	}
}

func TestSavedFileOpens(t *testing.T) {
	const path = "testdata/rtm.gpufit"
	backend, set := newBackend(t), planted(t, 60, 30, 20, 2)
	if *update {
		m, err := Fit(t.Context(), backend, set, Config{Topics: 2})
		must(t, err)
		must(t, models.Save(path, m))
	}
	m, err := Load(path)
	must(t, err)
	scores, err := m.Score(t.Context(), backend, set)
	if must(t, err); len(m.IDs) != 60 || !(models.ScoreOf(scores, "training_auc") > 0.6) {
		t.Errorf("it has %d documents, and scores %v", len(m.IDs), scores)
	}
}

func BenchmarkFit(b *testing.B) {
	backend, set := newBackend(b), planted(b, 2300, 4000, 80, 20)
	for b.Loop() {
		_, err := Fit(b.Context(), backend, set, Config{Options: train.Options{Iterations: 60}})
		must(b, err)
	}
}
