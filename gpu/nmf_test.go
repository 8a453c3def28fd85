//go:build gpu

package gpu

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/gpu/emulator"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/kernels/kerneltest"
)

func TestNMFConformance(t *testing.T) {
	kerneltest.NMF(t, emulator.Hardware() && !testing.Short(), emulator.Open(t, Open))
}

// nmfBench is a matrix and two pairs of factors, by side.
type nmfBench struct {
	backend          *Backend
	run              kernels.MatrixRun
	factors, targets [2]kernels.Factor
	rank             int
}

func (n *nmfBench) open(m kernels.Matrix) (err error) {
	n.run, err = n.backend.OpenMatrix(m)
	for side := kernels.ByRows; side <= kernels.ByColumns && err == nil; side++ {
		start := data.NewDense(m.Len(side), n.rank)
		for i := range start.Values {
			start.Values[i] = 0.1 + float32(i%97)/97
		}
		if n.factors[side], err = kernels.UploadFactor(n.backend, start); err == nil {
			n.targets[side], err = kernels.UploadFactor(n.backend, start)
		}
	}
	return err
}

func (n *nmfBench) close() (err error) {
	for _, c := range []interface{ Close() error }{n.run, n.factors[0], n.factors[1], n.targets[0], n.targets[1]} {
		if c != nil {
			err = errors.Join(err, c.Close())
		}
	}
	return err
}

func (n *nmfBench) pass(side kernels.Side) kernels.NMFPass {
	return kernels.NMFPass{Side: side, Own: n.factors[side], Other: n.factors[side.Other()]}
}

// multiplicative makes an iteration of the KL update.
func (n *nmfBench) multiplicative() error {
	rule := kernels.Multiplicative{Rate: slices.Repeat([]float32{1}, n.rank)}
	for side := range kernels.Side(2) {
		sums, err := n.run.Update(n.pass(side), rule, 1)
		if err != nil {
			return err
		}
		for k, total := range sums.Means {
			rule.Rate[k] = float32(total)
		}
	}
	return nil
}

// descent makes an iteration of hierarchical alternating least squares.
func (n *nmfBench) descent() error {
	for side := range kernels.Side(2) {
		p := n.pass(side)
		gram, err := n.backend.Gram(p.Other, p.Other)
		if err != nil {
			return err
		}
		d := kernels.Descent{Out: p.Own, Start: p.Own, Targets: n.targets[side], Sweeps: 2}
		for _, g := range gram {
			d.Gram = append(d.Gram, float32(g))
		}
		if err := n.run.Multiply(side, d.Targets, p.Other); err != nil {
			return err
		}
		if _, err := n.backend.Descend(d); err != nil {
			return err
		}
	}
	return nil
}

func (n *nmfBench) loss() error {
	_, err := n.run.Loss(n.pass(kernels.ByRows))
	return err
}

// A dense row that is longer than a segment is summed in pieces.
func TestNMFLongDenseRow(t *testing.T) {
	const cols = 2*nmfDenseSegment + 5
	n := nmfBench{backend: emulator.Open(t, Open), rank: 1}
	x := &data.Dense{Rows: 2, Cols: cols, Values: slices.Concat(slices.Repeat([]float32{1}, cols), slices.Repeat([]float32{3}, cols))}
	if err := n.open(kernels.Matrix{Dense: x}); err != nil {
		t.Fatal(err)
	}
	// With one component, a row's count is its total.
	_, err := n.run.Update(n.pass(kernels.ByRows), kernels.Multiplicative{Rate: []float32{cols}}, 1)
	got, downloadErr := kernels.DownloadFactor(n.factors[0])
	if err := errors.Join(err, downloadErr, n.close()); err != nil {
		t.Fatal(err)
	}
	if a, b := got.Values[0]-1, got.Values[1]-3; !(a*a+b*b < 1e-8) {
		t.Errorf("the rows are %v, not 1 and 3", got.Values)
	}
}

func TestNMFReportsEachFailure(t *testing.T) {
	x := &data.Sparse{Cols: 3, Offsets: []int64{0, 2, 3}, Index: []uint32{0, 2, 1}, Values: []float32{1, 2, 3}}
	emulator.FailEach(t, func() (err error) {
		n := nmfBench{rank: 2}
		if n.backend, err = Open(0); err != nil {
			return err
		}
		err = n.open(kernels.Matrix{Sparse: x})
		for _, step := range []func() error{n.multiplicative, n.descent, n.loss} {
			if err == nil {
				err = step()
			}
		}
		return errors.Join(err, n.close(), n.backend.Close())
	})
}

func benchmarkNMF(b *testing.B, m kernels.Matrix, rank int) {
	for _, step := range []struct {
		name string
		run  func(*nmfBench) error
	}{{"kl", (*nmfBench).multiplicative}, {"hals", (*nmfBench).descent}, {"loss", (*nmfBench).loss}} {
		b.Run(fmt.Sprintf("k=%d/%s", rank, step.name), func(b *testing.B) {
			n := &nmfBench{backend: emulator.Open(b, Open), rank: rank}
			if err := n.open(m); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				if err := step.run(n); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(m.Values())), "entries")
			if err := n.close(); err != nil {
				b.Fatal(err)
			}
		})
	}
}

// BenchmarkNMFSparse times an iteration on about 33 M non-zeros.
func BenchmarkNMFSparse(b *testing.B) {
	text := synth.Text{Docs: 100_000, Words: 30_000, Tokens: 53_000_000, Topics: 20}
	if !emulator.Hardware() {
		text = synth.Text{Docs: 30, Words: 60, Tokens: 600}
	}
	set, err := synth.Corpus(text)
	if err != nil {
		b.Fatal(err)
	}
	benchmarkNMF(b, kernels.Matrix{Sparse: set.Counts()}, 20)
}

func BenchmarkNMFDense(b *testing.B) {
	rows, cols := 20_000, 2000
	if !emulator.Hardware() {
		rows, cols = 20, 30
	}
	x := data.NewDense(rows, cols)
	for i := range x.Values {
		x.Values[i] = float32(i % 13)
	}
	benchmarkNMF(b, kernels.Matrix{Dense: x}, 32)
}
