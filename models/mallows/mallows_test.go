package mallows

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models"
)

func TestRecoversPlantedMixtures(t *testing.T) {
	for _, c := range []struct {
		synth.Ballots
		Config
		// known is how many places of each centre the rankings settle.
		known int
	}{
		{synth.Ballots{Rows: 3000, Items: 8, Clusters: 4, Dispersion: 0.7, Ragged: true}, Config{}, 8},
		{synth.Ballots{Rows: 1500, Items: 8, Clusters: 3, Dispersion: 0.7}, Config{Method: Gibbs}, 8},
		{synth.Ballots{Rows: 2400, Items: 24, Clusters: 3, Dispersion: 0.5}, Config{Restarts: 1, Dispersions: 1}, 24},
		{synth.Ballots{Rows: 3000, Items: 1000, Places: 6, Clusters: 3, Dispersion: 0.5, Ragged: true}, Config{Restarts: 1}, 6},
	} {
		set, err := synth.Rankings(c.Ballots)
		must(t, err)
		c.Config.Clusters = c.Ballots.Clusters
		m, err := Fit(t.Context(), cpu.New(2), set, c.Config)
		must(t, err)
		covered, all := 0, 0
		for planted := range m.Size() {
			want := convert[uint32](c.Centre(planted))[:c.known]
			k := slices.IndexFunc(m.clusters, func(c cluster) bool { return slices.Equal(centreOf(c.place)[:len(want)], want) })
			if k < 0 || math.Abs(m.Weights[k]*float64(m.Size())-1) > 0.15 {
				t.Fatalf("%+v: the centre %v is cluster %d, and the weights are %v", c.Ballots, want, k, m.Weights)
			}
			for _, d := range m.Order(k).Dispersions {
				if all++; float64(d.Low) <= c.Dispersion && c.Dispersion <= float64(d.High) {
					covered++
				}
				if d.High-d.Low > 0.5 || c.Dispersions == 1 && d != m.Order(k).Dispersions[0] {
					t.Errorf("%+v: a dispersion is %v", c.Ballots, d)
				}
			}
		}
		if 3*covered < 2*all {
			t.Errorf("%+v: %d of %d intervals hold the planted dispersion", c.Ballots, covered, all)
		}
	}
}

func TestWeightsCountAsRepeats(t *testing.T) {
	weighted := fiveItems(few...)
	weighted.Weights = []float32{3, 1, 1, 1, 1, 1, 0}
	a, err := Fit(t.Context(), cpu.New(1), weighted, Config{})
	must(t, err)
	b, err := Fit(t.Context(), cpu.New(1), weighted.Pick([]int{1, 2, 3, 4, 5}), Config{})
	must(t, err)
	repeated, err := Fit(t.Context(), cpu.New(1), fiveItems(append(few[:6:6], few[0], few[0])...), Config{})
	must(t, err)
	if got := a.Order(0).Dispersions; !slices.Equal(got, repeated.Order(0).Dispersions) || slices.Equal(got, b.Order(0).Dispersions) {
		t.Errorf("weights give %v, and repeats %v", got, repeated.Order(0).Dispersions)
	}
}

func TestWhatCannotFitIsRefused(t *testing.T) {
	ranking := make([]uint32, 1<<20)
	for i := range ranking {
		ranking[i] = uint32(i)
	}
	_, err := Fit(t.Context(), cpu.New(1), data.NewRankings(make([]string, len(ranking)), ranking), Config{})
	if err == nil || !strings.Contains(err.Error(), "--places") {
		t.Errorf("got %v", err)
	}
}

// The file was fitted to generated rankings.
func TestOpensVersion1(t *testing.T) {
	m, err := Load("testdata/v1.gpufit")
	must(t, err)
	best := centreOf(m.clusters[1].place)
	p, err := m.Predict(t.Context(), cpu.New(1), data.NewRankings(m.Schema.Columns, best, best[:2]), models.PredictOptions{})
	must(t, err)
	if got := p.Columns[0].Values[0]; p.Best[0] != 1 || p.Best[1] != 1 || math.Abs(got+1.9029063) > 1e-6 {
		t.Errorf("got clusters %v and the log probability %v", p.Best, got)
	}
}
