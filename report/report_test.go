package report

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/mds"
	"pgregory.net/rapid"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

func pageOf(t *testing.T, model models.Model, input *data.Set) *page {
	t.Helper()
	p, err := build(context.Background(), model, Options{Input: input, Backend: cpu.New(0)})
	must(t, err)
	return p
}

func html(t *testing.T, p *page) string {
	var text bytes.Buffer
	must(t, p.write(&text))
	return text.String()
}

func TestListsHoldTheTopWordsAtEveryStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := planted(rapid.IntRange(1, 12).Draw(t, "topics"), rapid.IntRange(families, 300).Draw(t, "words")).Fitted
		for k := range m.Size() { // so that rows are distributions, as TopWords takes them
			row, total := m.Components.Row(k), float32(0)
			for _, v := range row {
				total += v
			}
			for w := range row {
				row[w] /= total
			}
		}
		shown, step := rapid.IntRange(2, 9).Draw(t, "shown"), rapid.IntRange(1, relevanceSteps).Draw(t, "step")
		ws, _ := newWords(m, shown)
		for k, top := range m.TopWords(shown, float64(step)/relevanceSteps) {
			for _, word := range top {
				if !slices.ContainsFunc(ws.Lists[k].IDs, func(id int) bool { return ws.Terms[id] == word.Word }) {
					t.Fatalf("topic %d lacks the word %s", k, word.Word)
				}
			}
		}
	})
}

func TestPrincipalCoordinatesAreClassicalScaling(t *testing.T) {
	const topics, words = 23, 100 // the families differ in size, so the eigenvalues do
	_, profiles := newWords(planted(topics, words).Fitted, 25)
	dense := mat.NewDense(topics, words, nil)
	for k, p := range profiles {
		for i, w := range p.columns {
			dense.Set(k, w, p.roots[i])
		}
	}
	distances := mat.NewSymDense(topics, nil)
	for a := range topics {
		for b := range a {
			var gap mat.VecDense
			gap.SubVec(dense.RowView(a), dense.RowView(b))
			distances.SetSym(a, b, gap.Norm(2))
		}
	}
	var want mat.Dense
	mds.TorgersonScaling(&want, nil, distances)
	for k, place := range principalCoordinates(profiles, words) {
		for axis, got := range place {
			if !(math.Abs(math.Abs(got)-math.Abs(want.At(k, axis))) < 1e-4) {
				t.Errorf("topic %d has coordinate %v, want ±%v", k, got, want.At(k, axis))
			}
		}
	}
}

func TestMapKeepsFamiliesTogetherAndCirclesApart(t *testing.T) {
	for _, topics := range []int{20, 1000} {
		p := pageOf(t, planted(topics, 600), nil)
		m, kin, overlaps := p.Map, 0, 0
		for a := range topics {
			closeness := make([]float64, topics)
			for b := range topics {
				closeness[b] = -math.Hypot(float64(m.X[a]-m.X[b]), float64(m.Y[a]-m.Y[b]))
				if a != b && !(-closeness[b] >= float64(m.Radius[a]+m.Radius[b])) {
					overlaps++
				}
			}
			if eval.Top(closeness, 2)[1]%families == a%families {
				kin++
			}
			if len(m.Similar[a]) == 0 || m.Similar[a][0]%families != a%families {
				t.Errorf("topic %d is most like %v", a, m.Similar[a])
			}
		}
		if kin < topics*4/5 || overlaps > 0 { // by chance a fifth would be, and families must border somewhere
			t.Errorf("of %d topics, %d are next to one of their family, and %d overlap", topics, kin, overlaps)
		}
		if size := len(html(t, p)); size > 100_000+1000*topics {
			t.Errorf("the page of %d topics has %d bytes", topics, size)
		}
	}
}

func TestPageIsTheSameAtAnyThreadCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	model := planted(150, 5000)
	one := html(t, pageOf(t, model, nil))
	runtime.GOMAXPROCS(5)
	if html(t, pageOf(t, model, nil)) != one {
		t.Error("the pages differ")
	}
}

func TestTextComesOnlyFromTheInput(t *testing.T) {
	set := documents(t)
	model := fitTopics(t, set, 4)
	if strings.Contains(html(t, pageOf(t, model, nil)), "private text") {
		t.Error("the page of the model alone holds text")
	}
	// In the other input the same rows are in other places.
	for _, input := range []*data.Set{set, set.Slice(100, 300)} {
		p := pageOf(t, model, input)
		rows := slices.Concat(p.Typical...)
		if len(rows) != 40 {
			t.Errorf("there are %d typical documents", len(rows))
		}
		for _, r := range rows {
			var number int
			_, err := fmt.Sscan(r.ID, &number)
			must(t, err)
			if r.Text != set.Texts[number-1] || r.Label != set.Labels[number-1] {
				t.Errorf("document %s is shown as %+v", r.ID, r)
			}
		}
	}
}

func TestPassageShowsTheTopic(t *testing.T) {
	weights := map[string]float64{"ship": 1, "harbour": 2}
	for text, want := range map[string]string{
		"":                 "",
		"A  ship\nsailed.": "A ship sailed.",
		"Dear sirs, in reply to your letter of May":            "Dear sirs, in reply …",
		"Dear sirs, in reply: our Ship is in Harbour, at last": "… Ship is in Harbour, …",
		"The harbour was empty, so ship after ship left":       "The harbour was empt…",
		strings.Repeat("港", 30):                                strings.Repeat("港", 20) + "…",
	} {
		if got := passage(text, weights, 20); got != want {
			t.Errorf("%q is cut to %q, want %q", text, got, want)
		}
	}
}

// opaque hides that a model samples tokens, so that only its weights are used.
type opaque struct{ models.Model }

func TestInputSharesAgreeWithTheFit(t *testing.T) {
	set := documents(t)
	topics := fitTopics(t, set, 6)
	points, clusters := fitClusters(t, 500, 4, 5)
	for _, c := range []struct {
		model     models.Model
		set       *data.Set
		tolerance float64
	}{{topics, set, 0.04}, {opaque{topics}, set, 0.12}, {clusters, points, 1e-6}} {
		renamed := *c.set
		renamed.Labels = nil
		for _, label := range c.set.Labels {
			renamed.Labels = append(renamed.Labels, "new "+label)
		}
		got := pageOf(t, c.model, &renamed).ByLabel
		for i, want := range c.model.Common().Summary.ByLabel {
			g := got.Groups[i]
			same := slices.EqualFunc(g.Shares, want.Shares, func(a, b float32) bool { return math.Abs(float64(a-b)) <= c.tolerance })
			if !same || !got.FromInput || g.Name != "new "+want.Name || g.Rows != want.Rows {
				t.Errorf("%T: the input gives %v, and the fit %v", c.model, g, want)
			}
		}
	}
}

func TestPointsLieAroundTheirClusters(t *testing.T) {
	set, model := fitClusters(t, 3*maxPoints, 6, 3)
	if p := pageOf(t, model, nil).Plane; len(p.Points.X) != 0 {
		t.Errorf("the model alone gives %d points", len(p.Points.X))
	}
	p := pageOf(t, model, set).Plane
	if len(p.Points.X) != maxPoints {
		t.Fatalf("there are %d points", len(p.Points.X))
	}
	var sums [3][3]float32
	for i, k := range p.Points.Cluster {
		sums[k] = [3]float32{sums[k][0] + p.Points.X[i], sums[k][1] + p.Points.Y[i], sums[k][2] + 1}
	}
	for k, s := range sums {
		if place := p.Places[k]; !(math.Hypot(float64(s[0]/s[2]-place.X), float64(s[1]/s[2]-place.Y)) < 0.1) {
			t.Errorf("cluster %d is at %+v, but its points sum to %v", k, place, s)
		}
	}
}

func TestRefusesAnInputThatItCannotUse(t *testing.T) {
	set, model := fitClusters(t, 50, 3, 2)
	for want, opts := range map[string]Options{
		"needs a backend": {Input: set},
		"has 2 columns":   {Input: &data.Set{Dense: data.NewDense(4, 2)}, Backend: cpu.New(0)},
	} {
		if err := Write(context.Background(), io.Discard, model, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, topics := range []int{20, 1000, 10_000} {
		b.Run(fmt.Sprint(topics), func(b *testing.B) {
			model := planted(topics, 20_000)
			for b.Loop() {
				must(b, Write(context.Background(), io.Discard, model, Options{}))
			}
		})
	}
}
