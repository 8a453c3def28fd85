package tensor

import (
	"errors"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/kernels"
)

// workspace runs products on a backend for matrices that live on the host, and
// reuses their room. It keeps the first error, after which its results have the
// right shapes and mean nothing.
type workspace struct {
	backend kernels.Backend
	threads int
	factors map[slot]kernels.Factor
	buffers map[slot]*data.Dense
	open    kernels.Closers
	err     error
}

// slot is a use for a matrix of one shape.
type slot struct {
	use        string
	rows, cols int
}

func newWorkspace(backend kernels.Backend) *workspace {
	return &workspace{backend: backend, threads: kernels.HostThreads(backend), factors: map[slot]kernels.Factor{}, buffers: map[slot]*data.Dense{}}
}

// do calls f unless there has been an error.
func (w *workspace) do(f func() error) {
	if w.err == nil {
		w.err = f()
	}
}

func (w *workspace) closeInto(err *error) { *err = errors.Join(*err, w.dropFactors(), w.open.Close()) }

func (w *workspace) dropFactors() error {
	all := kernels.Closers(nil)
	for _, f := range w.factors {
		all.Add(f)
	}
	clear(w.factors)
	return all.Close()
}

// buffer returns the same matrix each time, at first of zeros.
func (w *workspace) buffer(use string, rows, cols int) *data.Dense {
	s := slot{use, rows, cols}
	if w.buffers[s] == nil {
		w.buffers[s] = data.NewDense(rows, cols)
	}
	return w.buffers[s]
}

func (w *workspace) factor(use string, rows, cols int) kernels.Factor {
	s := slot{use, rows, cols}
	if w.factors[s] == nil {
		w.do(func() (err error) {
			w.factors[s], err = w.backend.NewFactor(rows, cols)
			return err
		})
	}
	return w.factors[s]
}

func (w *workspace) upload(use string, m *data.Dense) kernels.Factor {
	f := w.factor(use, m.Rows, m.Cols)
	w.do(func() error { return f.Upload(m) })
	return f
}

// openMatrix ends the earlier factors, which a matrix that has to stream could not use.
func (w *workspace) openMatrix(x kernels.Matrix) (run kernels.MatrixRun) {
	w.do(w.dropFactors)
	w.do(func() (err error) {
		run, err = w.backend.OpenMatrix(x)
		return err
	})
	return run
}

// multiply sets out to X·b or Xᵀ·b.
func (w *workspace) multiply(out *data.Dense, run kernels.MatrixRun, side kernels.Side, b *data.Dense) {
	from, to := w.upload("in", b), w.factor("out", out.Rows, out.Cols)
	w.do(func() error { return run.Multiply(side, to, from) })
	w.do(func() error { return to.Download(out) })
}

// transform sets m to m·small, where small is square.
func (w *workspace) transform(m *data.Dense, small []float64) {
	from, to := w.upload("in", m), w.factor("out", m.Rows, m.Cols)
	w.do(func() error { return w.backend.Transform(to, from, num.Convert[float32](small), false) })
	w.do(func() error { return to.Download(m) })
}

// gram returns mᵀ·m.
func (w *workspace) gram(m *data.Dense) []float64 {
	f, gram := w.upload("in", m), make([]float64, m.Cols*m.Cols)
	w.do(func() error {
		sums, err := w.backend.Gram(f, f)
		copy(gram, sums)
		return err
	})
	return gram
}

// ranges shares out n items, each of which costs about that many operations.
func (w *workspace) ranges(n, cost int, do func(lo, hi int)) {
	parallel.Ranges(w.threads, n, max(1<<16/max(cost, 1), 1), func(_, lo, hi int) { do(lo, hi) })
}

// checkRoom refuses a number of float32 values that memory cannot hold.
func checkRoom(what string, values float64) error {
	return memory.Check(what, int64(min(4*values, 1<<62)))
}

var errBrokeDown = errors.New("the equations broke down: the values are too large, or not finite")
