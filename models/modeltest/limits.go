package modeltest

import (
	"archive/zip"
	"bytes"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/models"
)

// LongVariable names the environment variable that turns on the checks that take minutes.
const LongVariable = "GPUFIT_LONG"

// Long skips a test unless the long checks are asked for.
func Long(t *testing.T) {
	t.Helper()
	if os.Getenv(LongVariable) != "1" {
		t.Skipf("set %s=1 to run this long check", LongVariable)
	}
}

// withFloats returns a model file or a checkpoint with f of each value in its arrays of floats.
func withFloats(t *testing.T, file []byte, f func(float64) float64) []byte {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, member := range archive.File {
		from, err := member.Open()
		must(t, err)
		contents, err := io.ReadAll(from)
		must(t, err)
		to, err := w.CreateHeader(&zip.FileHeader{Name: member.Name})
		must(t, err)
		if path.Ext(member.Name) == ".npy" {
			r, err := npy.NewReader(bytes.NewReader(contents), int64(len(contents)))
			if must(t, err); r.DType.Kind == npy.Float {
				values, err := npy.Read[float64](r)
				must(t, err)
				for i, v := range values {
					values[i] = f(v)
				}
				must(t, npy.Write(to, values, r.Shape...))
				continue
			}
		}
		_, err = to.Write(contents)
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

// checkOverflow resumes a run whose state has grown so large that its sums turn to
// infinity and NaN. It must end in an error or a sound model, and save no NaN on the way.
func (s subject) checkOverflow(t *testing.T) {
	s.set, s.iterations = s.head(), 4
	checkpoint := filepath.Join(t.TempDir(), "checkpoint")
	if _, _, err := s.fitFor(t, checkpoint, 2); err == nil {
		t.Fatal("the fit was not interrupted")
	}
	file, err := os.ReadFile(checkpoint)
	must(t, err)
	must(t, os.WriteFile(checkpoint, withFloats(t, file, func(v float64) float64 { return math.Copysign(3e38, v) }), 0o600))
	_, _, _ = s.fitFor(t, checkpoint, 1) // It saves its state, or fails.
	file, err = os.ReadFile(checkpoint)
	must(t, err)
	withFloats(t, file, func(v float64) float64 {
		if math.IsNaN(v) {
			t.Fatal("the checkpoint holds NaN")
		}
		return v
	})
	model, _, err := s.fitFor(t, checkpoint, -1)
	if err != nil {
		return
	}
	var written bytes.Buffer
	if models.Write(&written, model) == nil {
		if _, err := s.load(written.Bytes()); err != nil {
			t.Errorf("a model was saved that does not open: %v", err)
		}
	}
}

// A table of many × manyParts floats is four times the room that the checks of memory leave.
const (
	room            = 8 << 20
	many, manyParts = 1 << 15, 256
)

// limitMemory makes the machine seem to have so many bytes, until the test ends.
func limitMemory(t *testing.T, bytes int64) {
	whole := memory.Limit
	memory.Limit = func() int64 { return bytes }
	t.Cleanup(func() { memory.Limit = whole })
}

// leaveRoom limits the memory to a little more than is in use.
func leaveRoom(t *testing.T) {
	runtime.GC()
	limitMemory(t, memory.Limit()-memory.Free()+room)
}

// isRefusal reports whether an error gives the bytes needed and the bytes left.
func isRefusal(err error) bool {
	return err != nil && strings.Contains(err.Error(), " needed, and at most ")
}

func heap(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// checkManyColumns asks for a model that is larger than the memory, of an input
// that is small. It must be refused before the memory is taken.
func (s subject) checkManyColumns(t *testing.T) {
	set := &data.Set{Corpus: data.NewCorpus(many)}
	for d := range uint32(2 * manyParts) {
		set.Corpus.Append([]uint32{d, d + 1, many - 1 - d})
	}
	if s.set.Corpus == nil { // Each covariance has about many values.
		var err error
		set, err = synth.Blobs(synth.Points{Rows: 2 * manyParts, Cols: 256, Clusters: size})
		must(t, err)
	}
	set = s.spec.Side.Generate(set, 0)
	leaveRoom(t)
	before := heap("/gc/heap/allocs:bytes")
	_, err := s.fitOddity(t, oddity{set: set, size: manyParts, iterations: 1})
	if used := heap("/gc/heap/allocs:bytes") - before; !isRefusal(err) || used > 2*room {
		t.Errorf("with %s of room, the fit took %s and gave %v", memory.Format(room), memory.Format(used), err)
	}
}

// checkManyRows leaves no room for a table of rows × components. A fit must do
// without one, or be refused.
func (s subject) checkManyRows(t *testing.T) {
	Long(t)
	config := s.spec.NewConfig()
	rows, parts := many, manyParts
	for setSize(t, config, parts); config.Resolve() != nil; setSize(t, config, parts) {
		config, rows, parts = s.spec.NewConfig(), 2*rows, parts/2
	}
	set := s.tall(t, rows)
	defer debug.SetGCPercent(debug.SetGCPercent(20))
	leaveRoom(t)
	before, peak, done := heap("/gc/heap/live:bytes"), int64(0), make(chan error)
	go func() {
		_, err := s.fitOddity(t, oddity{set: set, size: parts, iterations: 1})
		done <- err
	}()
	for ticks := time.Tick(time.Millisecond); ; peak = max(peak, heap("/gc/heap/live:bytes")-before) {
		select {
		case <-ticks:
		case err := <-done:
			if t.Logf("the peak was %s, and the fit gave %v", memory.Format(peak), err); err != nil && !isRefusal(err) || peak >= 4*many*manyParts {
				t.Fail()
			}
			return
		}
	}
}

// tall returns an input of the subject's kind with so many rows, and little in each.
func (s subject) tall(t *testing.T, rows int) *data.Set {
	var set *data.Set
	var err error
	switch {
	case s.set.Ratings != nil:
		set, err = synth.Ratings(synth.Tastes{Ratings: 2 * rows, Users: rows, Items: manyParts, Rank: size})
	case s.set.Schema.Graph:
		set, err = synth.Graph(synth.Network{Nodes: rows, Parts: size})
	default:
		picked := make([]int, rows)
		for r := range picked {
			picked[r] = r % s.set.Rows()
		}
		set = s.set.Pick(picked)
		set.IDs, set.Links = nil, nil
		if s.model.Common().Summary.Words {
			short := data.NewCorpus(set.Cols())
			for d := range rows {
				short.Append(set.Corpus.Doc(d)[:min(len(set.Corpus.Doc(d)), 3)])
			}
			set.Corpus = short
		}
	}
	must(t, err)
	return s.spec.Side.Generate(set, 0)
}
