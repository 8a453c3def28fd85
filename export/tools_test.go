package export_test

import (
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/export"
	"github.com/gpufit/gpufit/models"
)

// reading is what testdata/read_back.py prints.
type reading struct {
	Words, IDs []string
	Values     []float64
}

func readWithPython(t *testing.T, reader, dir string) (r reading) {
	out, err := exec.Command("python3", filepath.Join("testdata", "read_back.py"), reader, dir).Output()
	var exit *exec.ExitError
	if errors.Is(err, exec.ErrNotFound) || errors.As(err, &exit) && exit.ExitCode() == 77 {
		t.Skipf("python3 lacks the packages that read %s", reader)
	} else if exit != nil {
		t.Fatalf("%v\n%s", err, exit.Stderr)
	}
	must(t, err)
	must(t, json.Unmarshal(out, &r))
	return r
}

func TestPandasAndNumPyReadTheTables(t *testing.T) {
	set, model := fitTopics(t)
	dir := t.TempDir()
	save(t, dir, model, export.CSV, set)
	save(t, dir, model, export.NPY, set)
	r := readWithPython(t, "tables", dir)
	equal(t, "the words", r.Words[:len(awkward)], awkwardCells)
	equal(t, "the ids", r.IDs[:len(awkward)], awkwardCells)
	near(t, "the components", r.Values, model.Components.Values, 0)
}

func TestPyLDAvisReadsItsArrays(t *testing.T) {
	set, model := fitTopics(t)
	var words []string
	for _, top := range model.TopWords(1, models.Probable) {
		words = append(words, top[0].Word)
	}
	for input, tolerance := range map[*data.Set]float64{nil: 1e-9, set: 0.02} {
		r := readWithPython(t, "pyldavis", save(t, t.TempDir(), model, export.PyLDAvis, input))
		equal(t, "the top words", r.Words, words)
		near(t, "the shares", r.Values, model.Summary.Shares, tolerance)
	}
}

// MALLET loads the state and, after no iterations, writes it again.
func TestMALLETLoadsTheState(t *testing.T) {
	if _, err := exec.LookPath("mallet"); err != nil {
		t.Skip("mallet is not on PATH")
	}
	set, model := fitTopics(t)
	dir := save(t, t.TempDir(), model, export.MALLET, set)
	for _, args := range []string{
		`import-file --input corpus.txt --output corpus.mallet --keep-sequence --preserve-case --token-regex \S+ --line-regex ^([^\t]*)\t([^\t]*)\t(.*)$`,
		`train-topics --input corpus.mallet --input-state state.gz --num-topics 4 --num-iterations 0 --output-state theirs.gz --output-doc-topics theirs.txt`,
	} {
		cmd := exec.Command("mallet", strings.Fields(args)...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("mallet %s: %v\n%s", args, err, out)
		}
	}
	ours, theirs := lines(t, dir, "state.gz"), lines(t, dir, "theirs.gz")
	if ours[0] != theirs[0] || !slices.Equal(ours[3:], theirs[3:]) {
		t.Errorf("MALLET's state of %d lines differs from ours of %d", len(theirs), len(ours))
	}
	near(t, "MALLET's priors", numbers(t, strings.Fields(theirs[1])[2:]...), model.Topics.Priors.Doc, 0)
	ours, theirs = lines(t, dir, "doc-topics.txt"), lines(t, dir, "theirs.txt")
	for d := range ours {
		a, b := strings.Split(ours[d], "\t"), strings.Split(theirs[d], "\t")
		if len(a) != len(b) || !slices.Equal(a[:2], b[:2]) {
			t.Fatalf("our doc-topics have the line %q, and MALLET's %q", ours[d], theirs[d])
		}
	}
}
