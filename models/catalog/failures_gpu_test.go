//go:build gpu

package catalog_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/gpu"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/modeltest"
	"github.com/gpufit/gpufit/models/nmf"
	"github.com/gpufit/gpufit/models/tensor"
	"github.com/gpufit/gpufit/split"
)

// reach is the most failures of each kind that a job gets, spread evenly over it.
type reach struct{ allocations, calls, streamed, faults int }

func TestFitsSurviveGPUFailures(t *testing.T) {
	for _, spec := range []models.Spec{lda.Spec, kmeans.Spec, nmf.Spec, tensor.Spec} {
		sweepModel(t, spec, reach{8, 16, 3, 2}, reach{})
	}
}

func TestEveryModelSurvivesGPUFailures(t *testing.T) {
	if os.Getenv("GPUFIT_LONG") != "1" {
		t.Skip("this takes minutes: set GPUFIT_LONG=1")
	}
	for _, spec := range catalog.All() {
		sweepModel(t, spec, reach{40, 100, 8, 3}, reach{3, 6, 0, 1})
	}
}

func sweepModel(t *testing.T, spec models.Spec, ofDefault, ofVariants reach) {
	emulator.Use(t)
	t.Run(spec.Name, func(t *testing.T) {
		modeltest.EachJob(t, spec, cpu.New(1), func(t *testing.T, job modeltest.Job, isDefault bool) {
			if isDefault {
				sweepJob(t, job, ofDefault)
			} else if ofVariants != (reach{}) {
				sweepJob(t, job, ofVariants)
			}
		})
	})
}

// spread returns the numbers from 1 to n, or most of them.
func spread(n, most int) (numbers []int) {
	count := min(n, most)
	for i := range count {
		numbers = append(numbers, 1+(2*i+1)*n/(2*count))
	}
	return numbers
}

// sweep runs one job many times on one backend, so that nothing that a run leaks is freed with it.
type sweep struct {
	t       *testing.T
	job     modeltest.Job
	backend kernels.Backend
}

func newSweep(t *testing.T, job modeltest.Job) sweep {
	emulator.Configure(t, emulator.Machine{})
	return sweep{t, job, split.New(split.Options{}, emulator.Open(t, gpu.Open))}
}

func sweepJob(t *testing.T, job modeltest.Job, r reach) {
	s := newSweep(t, job)
	s.clean(emulator.Machine{}) // This loads the kernels, and the later runs are alike.
	want, counts := s.clean(emulator.Machine{})
	var streams []int
	for _, n := range spread(counts.Allocations, r.allocations) {
		got, err := s.run(emulator.Machine{FailAllocation: n})
		switch {
		case err == nil && emulator.Count().StreamedIn+emulator.Count().StreamedOut > 0:
			streams = append(streams, n)
		case err == nil && !same(got, want):
			t.Errorf("without allocation %d, the results differ though nothing streamed", n)
		case err != nil && !errors.Is(err, kernels.ErrNoRoom):
			t.Errorf("without allocation %d, the error is %v", n, err)
		case err != nil:
			if err := job.Resume(t); err != nil {
				t.Errorf("without allocation %d, the checkpoint is not whole: %v", n, err)
			}
		}
	}
	for _, n := range spread(counts.Work, r.calls) {
		s.fail(emulator.Machine{FailWork: n}, want)
	}
	if len(streams) > 0 && r.streamed > 0 {
		s.clean(emulator.Machine{FailAllocation: streams[0]})
		want, counts := s.clean(emulator.Machine{FailAllocation: streams[0]})
		for _, n := range spread(counts.Work, r.streamed) {
			s.fail(emulator.Machine{FailAllocation: streams[0], FailWork: n}, want)
		}
	}
	for _, n := range spread(counts.Work, r.faults) {
		if !newSweep(t, job).fail(emulator.Machine{FailWork: n, Sticky: true}, want) {
			t.Errorf("a kernel's fault at call %d went unreported", n)
		}
	}
	t.Logf("%d allocations, of which %d that were tried led to streaming, and %d calls", counts.Allocations, len(streams), counts.Work)
}

func same(a, b modeltest.Outcome) bool {
	return bytes.Equal(a.Model, b.Model) && fmt.Sprint(a.Results) == fmt.Sprint(b.Results)
}

func (s sweep) run(m emulator.Machine) (modeltest.Outcome, error) {
	emulator.Configure(s.t, m)
	before := emulator.Count().Live
	got, err := s.job.Run(s.t, s.backend)
	if left := emulator.Count().Live - before; left != 0 {
		s.t.Fatalf("with %vthe job left %d allocations, and gave %v", m, left, err)
	}
	return got, err
}

func (s sweep) clean(m emulator.Machine) (modeltest.Outcome, emulator.Counts) {
	got, err := s.run(m)
	if err != nil {
		s.t.Fatal(err)
	}
	return got, emulator.Count()
}

// fail wants the driver's own words and a checkpoint of the clean run. A call that
// the job can do without, as in a periodic checkpoint, must change nothing.
// It reports whether the job failed.
func (s sweep) fail(m emulator.Machine, want modeltest.Outcome) bool {
	got, err := s.run(m)
	if err == nil && !same(got, want) {
		s.t.Errorf("with %vthere is no error, and the results differ", m)
	}
	if err != nil && !strings.Contains(err.Error(), "as the test asked") {
		s.t.Errorf("with %vthe error hides its cause: %v", m, err)
	}
	for _, file := range got.Checkpoints {
		if !slices.ContainsFunc(want.Checkpoints, func(whole []byte) bool { return bytes.Equal(file, whole) }) {
			s.t.Errorf("with %va checkpoint is none of the clean run's", m)
			break
		}
	}
	return err != nil
}
