package subtopics

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

// The planted tree has 3 themes of 3 topics, each of 2 sub-topics. Word v is in
// sub-topic v/size, so in topic v/size/2 and theme v/size/6.
const plantedTopics = 9

// planted returns short documents that each mix the topics of one theme, and
// embeddings in which the words of a sub-topic lie together. A topic's two lie opposite
// each other, since otherwise one direction would serve both.
func planted(seed uint64, docs, size int) (*data.Set, *data.Dense) {
	r := rand.New(rand.NewPCG(seed, 0))
	set := &data.Set{Corpus: data.NewCorpus(2 * plantedTopics * size)}
	for range docs {
		theme, doc := r.IntN(3), make([]uint32, 16)
		for i := range doc {
			k := 3*theme + r.IntN(3)
			if earlier := r.IntN(i + 1); earlier < i { // which makes the mixture Dirichlet(⅓, ⅓, ⅓)
				k = int(doc[earlier]) / size / 2
			}
			doc[i] = uint32(k*2*size + r.IntN(2*size))
		}
		set.Corpus.Append(doc)
	}
	vectors := data.NewDense(set.Cols(), plantedTopics)
	for v := range vectors.Rows {
		for i := range vectors.Cols {
			vectors.Row(v)[i] = 0.1 * float32(r.NormFloat64())
		}
		vectors.Row(v)[v/size/2] += float32(v/size%2*2 - 1)
		set.Schema.Columns = append(set.Schema.Columns, fmt.Sprint("w", v))
	}
	set.Schema.Width = vectors.Rows
	return set, vectors
}

// purity returns the group that most of a branch's words are in, and the part of them that is.
func purity(b models.Branch, size int) (group int, part float64) {
	counts := make([]float64, 2*plantedTopics)
	for _, w := range b.Words {
		counts[w.Column/size]++
	}
	return slices.Index(counts, slices.Max(counts)), slices.Max(counts) / float64(len(b.Words))
}

func perplexity(t *testing.T, m models.Model, set *data.Set) float64 {
	scores, err := m.Score(t.Context(), cpu.New(1), set)
	must(t, err)
	return scores[0].Value
}

func TestAPlantedTreeIsRecovered(t *testing.T) {
	const size = 20
	set, vectors := planted(1, 700, size)
	options := train.Options{Iterations: 400}
	m, err := Fit(t.Context(), cpu.New(1), set, Config{Options: options, Topics: plantedTopics, Layers: 2, Subtopics: 2, Vectors: vectors})
	must(t, err)
	themes, subtopics := map[int]string{}, map[int]bool{}
	for _, upper := range m.Outline(size, models.Probable) {
		theme, _ := purity(upper, 6*size)
		if themes[theme] = upper.Name; len(upper.Children) != 3 || math.Abs(upper.Share-1.0/3) > 0.06 {
			t.Errorf("%s has %d topics and the share %.2f", upper.Name, len(upper.Children), upper.Share)
		}
		for _, b := range upper.Children {
			if k, part := purity(b, 2*size); k/3 != theme || part < 0.9 {
				t.Errorf("%s, under theme %d, is %.2f of planted topic %d", b.Name, theme, part, k)
			}
			for _, sub := range b.Children {
				if s, part := purity(sub, size); part >= 0.9 {
					subtopics[s] = true
				}
			}
		}
	}
	if t.Logf("%d themes and %d sub-topics are found", len(themes), len(subtopics)); len(themes) != 3 || len(subtopics) < 16 {
		t.Fatal("that is too few")
	}

	held, _ := planted(2, 150, size)
	p, err := m.Predict(t.Context(), cpu.New(1), held, models.PredictOptions{})
	must(t, err)
	for d := range held.Rows() {
		want := themes[int(held.Corpus.Doc(d)[0])/size/6]
		if at := slices.IndexFunc(p.Columns, func(c models.Column) bool { return c.Name == want }); !(p.Columns[at].Values[d] > 0.6) {
			t.Errorf("document %d has %.2f of its theme", d, p.Columns[at].Values[d])
		}
	}
	plain, err := lda.Fit(t.Context(), cpu.New(1), set, lda.Config{Options: options, Topics: plantedTopics})
	must(t, err)
	// Whoever knew each document's mixture would score 40·exp(ψ(2) − ψ(4/3)) = 69.7.
	got, want := perplexity(t, m, held), perplexity(t, plain, held)
	if t.Logf("the perplexity is %.1f, and LDA's %.1f", got, want); !(got < want && got > 69.7) {
		t.Fail()
	}
}

func fitSmall(ctx context.Context, cfg Config) (*Model, error) {
	set, _ := planted(3, 120, 2)
	cfg.Topics, cfg.Iterations, cfg.Dimensions = plantedTopics, 200, 4
	return Fit(ctx, cpu.New(1), set, cfg)
}

func TestPartsAddUp(t *testing.T) {
	var notices []string
	m, err := fitSmall(t.Context(), Config{Options: train.Options{Notice: func(s string) { notices = append(notices, s) }}})
	must(t, err)
	if !strings.Contains(strings.Join(notices, "\n"), "derived from the corpus") {
		t.Errorf("without embeddings the notices are %q", notices)
	}
	for k := range m.Size() {
		shares, words := m.Subtopics(k)
		for v, want := range m.Components.Row(k) {
			for s, share := range shares {
				want -= float32(share) * words.Row(s)[v]
			}
			if !(math.Abs(float64(want)) < 1e-6) {
				t.Fatalf("the sub-topics of topic %d miss word %d's probability by %g", k, v, want)
			}
		}
	}
	tree, seen := m.Tree(0), make([]int, m.Size())
	for _, n := range tree.Nodes[1:] {
		if n.Component >= 0 && tree.Nodes[n.Parent].Component < 0 {
			seen[n.Component]++
		}
	}
	if slices.Min(seen) != 1 || slices.Max(seen) != 1 {
		t.Errorf("the topics are in the tree %v times", seen)
	}
	p, err := m.Predict(t.Context(), cpu.New(1), &data.Set{Corpus: data.NewCorpus(m.Schema.Width, nil, []uint32{0, 1})}, models.PredictOptions{})
	must(t, err)
	for d := range 2 {
		sum := total(p.Weights.Row(d))
		for _, c := range p.Columns[1:] {
			sum += c.Values[d]
		}
		if !(math.Abs(sum-float64(m.Layers())) < 1e-5) || m.Layers() != 3 {
			t.Errorf("document %d's mixtures on %d layers add up to %g", d, m.Layers(), sum)
		}
	}
}

func TestEmbeddingsComeFromEitherKindOfFileAndMustNotChange(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	m, err := fitSmall(t.Context(), Config{FeatureFile: write("features", "w0\ta b\nw1\tb\nelse\tc\n")})
	must(t, err)
	if got := fmt.Sprint(m.Summary.Facts); !strings.Contains(got, "2 binary features, on 2 of 36 words") {
		t.Errorf("the facts are %s", got)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cfg := Config{VectorFile: write("vectors", "w0 1 2\nw1 3 -1\n")}
	cfg.Checkpoint, cfg.Progress = train.Checkpoint{Path: filepath.Join(dir, "checkpoint"), Resume: true}, func(train.Progress) { cancel() }
	if _, err := fitSmall(ctx, cfg); err == nil {
		t.Fatal("the fit was not interrupted")
	}
	write("vectors", "w0 1 2\nw1 3 1\n")
	if _, err := fitSmall(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "embeddings have changed") {
		t.Errorf("resuming with other vectors gives %v", err)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	notANumber := data.NewDense(36, 2)
	notANumber.Values[5] = float32(math.NaN())
	for want, cfg := range map[string]Config{
		"layers must be from 2 to 6": {Layers: 1},
		"second layer":               {Upper: -1},
		"sub-topics":                 {Subtopics: MaxSubtopics + 1},
		"not both":                   {VectorFile: "a", FeatureFile: "b"},
		"3 vectors for 36 words":     {Vectors: data.NewDense(3, 2)},
		"NaN":                        {Vectors: notANumber},
	} {
		if _, err := fitSmall(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, with no %q", err, want)
		}
	}
}

func TestVersion1FileOpens(t *testing.T) {
	m, err := Load("testdata/v1.gpufit")
	must(t, err)
	held, _ := planted(4, 60, 2)
	if got := perplexity(t, m, held); !(got < 12) || m.Layers() != 3 || len(m.Outline(3, models.Probable)[0].Children) != 3 {
		t.Errorf("the perplexity is %.2f, under %d layers", got, m.Layers())
	}
}
