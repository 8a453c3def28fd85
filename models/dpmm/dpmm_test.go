package dpmm

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/gaussian"
)

func blobs(t *testing.T, p synth.Points) *data.Set {
	t.Helper()
	set, err := synth.Blobs(p)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func fit(t *testing.T, set *data.Set, cfg Config) *Model {
	t.Helper()
	m, err := Fit(t.Context(), cpu.New(2), set, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestItFindsThePlantedNumberOfClusters(t *testing.T) {
	set := blobs(t, synth.Points{Rows: 1500, Cols: 6, Clusters: 5, Spread: 4})
	for _, method := range []gaussian.Method{gaussian.Gibbs, gaussian.Variational} {
		for _, shape := range []gaussian.Shape{gaussian.Full, gaussian.Tied, gaussian.Diagonal, gaussian.Spherical} {
			t.Run(fmt.Sprint(method, "/", shape), func(t *testing.T) {
				m := fit(t, set, Config{Method: method, Settings: gaussian.Settings{Covariance: shape}})
				scores, err := models.Evaluate(t.Context(), cpu.New(2), m, set)
				if nmi := models.ScoreOf(scores, "nmi"); err != nil || m.Size() != 5 || nmi < 0.98 {
					t.Errorf("it uses %d clusters, with an NMI of %.3f: %v", m.Size(), nmi, err)
				}
				if floats.MaxIdx(m.ClusterCounts) != 5 || math.Abs(floats.Sum(m.ClusterCounts)-1) > 1e-9 {
					t.Errorf("the posterior over the number of clusters is %.2f", m.ClusterCounts)
				}
				if !slices.IsSortedFunc(m.Weights, func(a, b float64) int { return int(1000 * (b - a)) }) {
					t.Errorf("the weights %.3f do not descend", m.Weights)
				}
			})
		}
	}
}

func TestManyRowsDoNotLeaveAGaussianInPieces(t *testing.T) {
	for _, p := range []synth.Points{{Rows: 50000, Cols: 1, Clusters: 1}, {Rows: 40000, Cols: 2, Clusters: 3, Spread: 3}} {
		if m := fit(t, blobs(t, p), Config{Method: gaussian.Variational}); m.Size() != p.Clusters {
			t.Errorf("%+v gives %d clusters", p, m.Size())
		}
	}
}

func TestTheVariationalBoundNeverFalls(t *testing.T) {
	set := blobs(t, synth.Points{Rows: 300, Cols: 2, Clusters: 6, Spread: 3})
	for _, shape := range []gaussian.Shape{gaussian.Full, gaussian.Tied, gaussian.Diagonal, gaussian.Spherical} {
		cfg := Config{Method: gaussian.Variational, Discount: 0.3, Settings: gaussian.Settings{Covariance: shape}}
		cfg.Iterations, cfg.Restarts = 40, 1
		points := fit(t, set, cfg).Summary.Curve.Points
		for i := 1; i < len(points); i++ {
			if points[i].Objective < points[i-1].Objective-2e-6 {
				t.Errorf("%s: it fell from %v to %v", shape, points[i-1], points[i])
			}
		}
	}
}

func TestAFullCapGetsANoticeAndTheDefaultSuitsFewRows(t *testing.T) {
	set, notices := blobs(t, synth.Points{Rows: 600, Cols: 6, Clusters: 5, Spread: 4}), ""
	cfg := Config{Cap: 3}
	cfg.Notice = func(text string) { notices += text }
	if m := fit(t, set, cfg); m.Size() != 3 || !strings.Contains(notices, "raise the cap") {
		t.Errorf("it uses %d clusters, with the notices %q", m.Size(), notices)
	}
	if m := fit(t, set.Slice(0, 7), Config{}); len(m.ClusterCounts) != 8 {
		t.Errorf("seven rows allow up to %d clusters", len(m.ClusterCounts)-1)
	}
}
