package split

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/group"
	"github.com/gpufit/gpufit/group/grouptest"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/gaussian"
	"github.com/gpufit/gpufit/models/gmm"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/mixture"
	"github.com/gpufit/gpufit/models/multinomial"
	"github.com/gpufit/gpufit/models/nmf"
	"github.com/gpufit/gpufit/models/train"
)

func TestRowsConformOnSeveralDevices(t *testing.T) {
	b := onCPUs(3, Options{})
	kerneltest.KMeans(t, b, 1)
	kerneltest.Mixtures(t, b, 1<<18)
	kerneltest.Products(t, b, 1)
	kerneltest.Solves(t, b, 1)
	kerneltest.NMF(t, false, b, onCPUs(3, Options{}))
}

// small is a device that refuses more than room bytes of values, but can stream.
type small struct {
	kernels.Backend
	room int64
	// open counts the Pages that have not been closed.
	open *atomic.Int32
}

func (s small) Room() (int64, error) { return s.room, nil }

func (s small) OpenKMeans(points kernels.Points) (kernels.KMeansRun, error) {
	if points.Dense != nil && 4*int64(len(points.Dense.Values)) > s.room {
		return nil, kernels.ErrNoRoom
	}
	return s.Backend.OpenKMeans(points)
}

func (s small) OpenGaussians(spec kernels.GaussianSpec) (kernels.MixtureRun[*kernels.Gaussians], error) {
	if 4*int64(len(spec.Points.Values)) > s.room {
		return nil, kernels.ErrNoRoom
	}
	return s.Backend.OpenGaussians(spec)
}

func (s small) NewFactor(rows, cols int) (kernels.Factor, error) {
	if 4*int64(rows*cols) > s.room {
		return nil, kernels.ErrNoRoom
	}
	return s.Backend.NewFactor(rows, cols)
}

func (s small) OpenPages() (kernels.Pages, error) {
	s.open.Add(1)
	return pages{s}, nil
}

type pages struct{ device small }

func (p pages) NewChunk() kernels.Backend { return p.device }

func (p pages) Close() error {
	p.device.open.Add(-1)
	return nil
}

// streamedFits checks that models fit on backends too small for their rows as they do on the CPU.
func streamedFits(t *testing.T, rows, cols int, open func(notice func(string)) kernels.Backend) {
	set, err := synth.Blobs(synth.Points{Rows: rows, Cols: cols, Clusters: 3, Spread: 4, Counts: true})
	must(t, err)
	start, opts := &data.Dense{Rows: 3, Cols: cols, Values: slices.Clone(set.Dense.Values[:3*cols])}, train.Options{Iterations: 2}
	diagonal := gaussian.Settings{Covariance: gaussian.Diagonal, Settings: mixture.Settings{Options: opts, Restarts: 1}}
	for _, config := range []models.Config{
		&kmeans.Config{Start: start, Options: opts}, &gmm.Config{Clusters: 1, Settings: diagonal},
		&nmf.Config{Components: 2, Options: opts}, &nmf.Config{Components: 2, Loss: nmf.KL, Options: opts},
		&nmf.Config{Components: 2, Method: nmf.Multiplicative, Init: nmf.Random, Options: opts},
	} {
		var notices []string
		must(t, fitsAsOnOne(t, config, set, open(func(text string) { notices = append(notices, text) }), 1e-4))
		if len(notices) == 0 || !strings.Contains(notices[0], "stream") {
			t.Errorf("%T gave the notices %q", config, notices)
		}
	}
}

func fitsAsOnOne(t *testing.T, config models.Config, set *data.Set, b kernels.Backend, tolerance float64) error {
	want, wantErr := config.Fit(t.Context(), cpu.New(1), set)
	got, err := config.Fit(t.Context(), b, set)
	if err = errors.Join(err, wantErr); err != nil {
		return fmt.Errorf("%T: %w", config, err)
	}
	for i, v := range want.Common().Components.Values {
		if have := got.Common().Components.Values[i]; !(math.Abs(float64(have-v)) < tolerance) {
			return fmt.Errorf("%T: value %d is %g, want %g", config, i, have, v)
		}
	}
	return nil
}

func TestRowsThatDoNotFitStream(t *testing.T) {
	var open atomic.Int32
	for _, rooms := range [][]int64{{20_000}, {20_000, 1 << 30}} {
		streamedFits(t, 6000, 4, func(notice func(string)) kernels.Backend {
			var devices []kernels.Backend
			for _, room := range rooms {
				devices = append(devices, small{cpu.New(1), room, &open})
			}
			return New(Options{Notice: notice}, devices[0], devices[1:]...)
		})
	}
	if open.Load() != 0 {
		t.Errorf("%d streams were left open", open.Load())
	}
}

func TestRanksAndDevicesMayHaveNoRows(t *testing.T) {
	set, opts := &data.Set{Dense: &data.Dense{Rows: 2, Cols: 3, Values: []float32{1, 0, 2, 5, 3, 1}}}, train.Options{Iterations: 3}
	for _, config := range []models.Config{
		&kmeans.Config{Clusters: 1, Options: opts}, &gmm.Config{Clusters: 1}, &multinomial.Config{Clusters: 1},
		&nmf.Config{Components: 1, Options: opts}, &nmf.Config{Components: 1, Loss: nmf.KL, Options: opts},
		&nmf.Config{Components: 1, ZerosMissing: true, Options: opts},
	} {
		must(t, grouptest.Run(3, func(g *group.Group) error { return fitsAsOnOne(t, config, set, onCPUs(2, Options{Group: g}), 1e-5) }))
	}
}

func TestEveryRankNamesABadValueByItsRow(t *testing.T) {
	points := kernels.Points{Dense: &data.Dense{Rows: 4, Cols: 1, Values: []float32{1, 2, 3, 1e30}}}
	must(t, grouptest.Run(2, func(g *group.Group) error {
		if _, err := onCPUs(1, Options{Group: g}).OpenKMeans(points); err == nil || !strings.Contains(err.Error(), "row 4") {
			t.Errorf("rank %d gave %v", g.Rank(), err)
		}
		return nil
	}))
}

// With no memory to spare, every array of over 1 MB is a file, and a use after its release is a fault.
func TestRowsInScratchFilesGiveTheSameFit(t *testing.T) {
	set, err := synth.Blobs(synth.Points{Rows: 270_000, Cols: 2, Clusters: 2, Spread: 4})
	must(t, err)
	opts := train.Options{Iterations: 2}
	defer func(limit func() int64) { memory.Limit = limit }(memory.Limit)
	plenty := memory.Limit
	for _, config := range []models.Config{
		&kmeans.Config{Clusters: 2, Restarts: 1, Standardize: true, Options: opts}, &kmeans.Config{Clusters: 2, Restarts: 1, Distance: kmeans.Cosine, Options: opts},
		&gmm.Config{Clusters: 2, Settings: gaussian.Settings{Settings: mixture.Settings{Options: opts}}},
	} {
		var fits []*models.Fitted
		for _, memory.Limit = range []func() int64{plenty, func() int64 { return 1 << 20 }} {
			model, err := config.Fit(t.Context(), cpu.New(1), set)
			must(t, err)
			fits = append(fits, model.Common())
		}
		if !reflect.DeepEqual(fits[0].Components, fits[1].Components) || !reflect.DeepEqual(fits[0].Summary, fits[1].Summary) {
			t.Errorf("%T differs on disk", config)
		}
	}
}
