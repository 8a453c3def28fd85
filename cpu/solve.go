package cpu

import (
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// gatherRows is how many entries' rows of the other factor are gathered for one product.
const gatherRows = 64

// vanishing is the size below which a result becomes 0. A factor that the data do
// not support would otherwise shrink into subnormal numbers, which are slow.
const vanishing = 1e-9

// solving is one call of Solve.
type solving struct {
	spec kernels.Solve
	kernels.SolveFactors[*factor]
	isa ISA
	x   *data.Sparse
	// prior is Precision above Shift.
	prior []float32
	// spread is OtherVariances, packed.
	spread *panels[float32]
}

// solver is one goroutine's part in a call.
type solver struct {
	*solving
	*systemBatch
	// gathered holds √w · (v, 1, x − c) for some entries, and sums their moments, with the same stride.
	gathered      factor
	sums, weights []float32
	spreads       []float32
	packed        panels[float32]
}

func (r *matrixRun) Solve(spec kernels.Solve) error {
	factors, err := kernels.OwnSolve[*factor](spec, r.matrix)
	if err != nil {
		return err
	}
	b, jobs := r.backend, r.jobs(spec.Side)
	s := &solving{spec: spec, SolveFactors: factors, isa: b.isa, x: r.sparse(spec.Side), prior: slices.Concat(spec.Precision, spec.Shift)}
	if v := s.OtherVariances; v != nil {
		s.spread = v.asPanels(&r.packed, b.threads, b.isa, 0, v.rows)
	}
	solvers := make([]*solver, b.threads)
	parallel.For(b.threads, len(jobs)-1, func(worker, job int) {
		if solvers[worker] == nil {
			solvers[worker] = s.newSolver()
		}
		for first := jobs[job]; first < jobs[job+1]; first += maxLanes {
			solvers[worker].solveRows(first, min(maxLanes, jobs[job+1]-first))
		}
	})
	return nil
}

func (s *solving) newSolver() *solver {
	n := s.Out.cols
	stride := roundUp(n+1, maxLanes)
	return &solver{
		solving: s, systemBatch: newSystemBatch(s.isa, n), gathered: factor{rows: gatherRows, cols: n + 1, stride: stride, values: largeSlice[float32](gatherRows * stride)},
		sums: largeSlice[float32]((n + 1) * stride), weights: slices.Repeat([]float32{1}, gatherRows), spreads: largeSlice[float32](s.Out.stride),
	}
}

// solveRows takes up to a batch of rows. What the lanes past them compute is not used.
func (s *solver) solveRows(first, count int) {
	for lane := range count {
		s.sumMoments(first + lane)
		s.enter(lane, first+lane)
	}
	s.factorize()
	results := s.row(s.factor, s.n)[:s.n]
	for lane := 0; s.spec.Draw && lane < count; lane++ {
		key := s.spec.Key.At(int64(first + lane))
		for k := range results {
			results[k][lane] += float32(kernels.Normal(key.At(int64(k))))
		}
	}
	s.substitute()
	squares := s.squaredErrors()
	for lane := range count {
		out, errs := s.Out.row(first+lane), s.Errors.row(first+lane)
		for k := range results {
			if out[k] = results[k][lane]; out[k]*out[k] < vanishing*vanishing {
				out[k] = 0
			}
		}
		errs[0] = max(errs[0]+squares[lane], 0)
	}
}

// sumMoments fills sums for one row.
func (s *solver) sumMoments(row int) {
	index, values := s.x.Row(row)
	bias, stride := s.n-1, s.gathered.stride
	clear(s.sums)
	for lo := 0; lo < len(index); lo += gatherRows {
		part := index[lo:min(lo+gatherRows, len(index))]
		s.gather(part, values[lo:])
		z := matrix{s.gathered.values, s.n + 1, len(part), 1, stride}
		s.gathered.asPanels(&s.packed, 1, s.isa, 0, len(part)).multiply(s.sums, stride, z, true)
		if s.spread == nil {
			continue
		}
		for first := 0; first < s.spread.cols; first += s.spread.panelWidth() {
			panel, width := s.spread.panel(first)
			kmeansISAs[s.isa].sparseDots[width/s.spread.lanes-1](s.spreads[first:], part, s.weights[:len(part)], panel)
		}
		for k, v := range s.spreads[:bias] {
			s.sums[k*stride+k] += v
		}
		s.sums[s.n*stride+s.n] += s.spreads[bias]
	}
}

func (s *solver) gather(index []uint32, values []float32) {
	bias := s.n - 1
	for i, j := range index {
		to, from := s.gathered.row(i), s.Other.row(int(j))
		for k := 0; k < len(from); k += maxLanes {
			line := systems(from[k:]) // which the compiler copies without a call
			*(*systems)(to[k:]) = line
		}
		to[bias], to[bias+1] = 1, values[i]-from[bias]
	}
	if s.OtherScales == nil {
		return
	}
	for i, j := range index {
		s.weights[i] = s.OtherScales.row(int(j))[0]
		root, z := float32(math.Sqrt(float64(s.weights[i]))), s.gathered.row(i)[:s.n+1]
		for k := range z {
			z[k] *= root
		}
	}
}

// enter moves sums into a lane of the batch. It writes the row's variances, and their part of its errors.
func (s *solver) enter(lane, row int) {
	scale, stride := s.spec.Noise, s.gathered.stride
	if s.Scales != nil {
		scale *= s.Scales.row(row)[0]
	}
	for i := range s.n + 1 {
		sums := s.sums[i*stride:][:min(i+1, s.n)]
		moments, precision, prior := s.row(s.moments, i)[:len(sums)], s.row(s.factor, i)[:len(sums)], s.prior[i*s.n:][:len(sums)]
		for j, v := range sums {
			moments[j][lane], precision[j][lane] = v, prior[j]+scale*v
		}
	}
	s.row(s.moments, s.n)[s.n][lane] = s.sums[s.n*stride+s.n]

	var squares, logs float64
	for k, product := 0, 1.0; s.Variances != nil && k < s.n; k++ {
		v := 1 / s.row(s.factor, k)[k][lane]
		s.Variances.row(row)[k] = v
		squares += float64(v * s.sums[k*stride+k])
		if product *= float64(v); k%8 == 7 || k == s.n-1 { // Eight float32s cannot overflow a float64.
			logs, product = logs+math.Log(product), 1
		}
	}
	errs := s.Errors.row(row)
	errs[0], errs[1] = float32(squares), float32(logs)
}
