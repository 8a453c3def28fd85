package read

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
)

// render spells a set out: its columns, and then each row as
// id/label/time/weight: values, or words for text.
func render(set *data.Set) string {
	out := []string{strings.Join(set.Schema.Columns, " ")}
	if set.Schema.Tokenizer != nil {
		out = nil
	}
	for r := range set.Rows() {
		var about []string
		for _, field := range [][]string{set.IDs, set.Labels, set.Times} {
			if field != nil {
				about = append(about, field[r])
			}
		}
		if set.Weights != nil {
			about = append(about, fmt.Sprint(set.Weights[r]))
		}
		row := renderRow(set, r)
		if about != nil {
			row = strings.Join(about, "/") + ": " + row
		}
		out = append(out, strings.TrimSpace(row))
	}
	return strings.Join(out, " | ")
}

func renderRow(set *data.Set, r int) string {
	if set.Schema.Tokenizer != nil {
		var words []string
		for _, w := range set.Corpus.Doc(r) {
			words = append(words, set.Schema.Columns[w])
		}
		return strings.Join(words, " ")
	}
	return strings.Trim(fmt.Sprint(denseRow(set, r)), "[]")
}

func denseRow(set *data.Set, r int) []float32 {
	if set.Dense != nil {
		return set.Dense.Row(r)
	}
	row := make([]float32, set.Cols())
	index, values := set.Slice(r, r+1).Counts().Row(0)
	for i, c := range index {
		row[c] = values[i]
	}
	return row
}

// inFolder makes a fresh folder the working one, and fills it from pairs of a
// name and its content.
func inFolder(t *testing.T, files ...string) {
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := os.MkdirAll(filepath.Dir(files[i]), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(files[i], []byte(files[i+1]), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func gzipped(content string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return b.String()
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustLoad(t failer, opts Options, paths ...string) *data.Set {
	t.Helper()
	set, err := Load(context.Background(), paths, opts)
	if err == nil {
		err = set.Validate()
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	if set.Schema.Width != set.Cols() {
		t.Fatalf("the schema has %d columns and the set %d", set.Schema.Width, set.Cols())
	}
	return set
}

// withBlocks runs do with blocks of the given size.
func withBlocks(size int, do func()) {
	defer func(usual int) { blockBytes = usual }(blockBytes)
	blockBytes = size
	do()
}

// example is an input and what comes of it: the rendered set, or "error: " and
// a part of the message.
type example struct {
	name string
	// files are pairs of a name and its content. The first is the input, unless
	// paths is set.
	files, paths []string
	opts         Options
	want, notice string
}

// check loads each example whole, and in tiny blocks on several threads.
func check(t *testing.T, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			inFolder(t, e.files...)
			if e.paths == nil {
				e.paths = e.files[:1]
			}
			for threads, size := range map[int]int{1: blockBytes, 3: 3} {
				e.opts.Threads = threads
				withBlocks(size, func() { e.check(t) })
			}
		})
	}
}

func (e example) check(t *testing.T) {
	if e.opts.Stdin == nil && !e.opts.OnDisk {
		onDisk := e
		onDisk.opts.OnDisk = true
		onDisk.check(t)
	}
	notices := ""
	e.opts.Notice = func(message string) { notices += message + "\n" }
	if message, fails := strings.CutPrefix(e.want, "error: "); !fails {
		if got := render(mustLoad(t, e.opts, e.paths...)); got != e.want {
			t.Fatalf("got  %s\nwant %s\n%s", got, e.want, notices)
		}
	} else if set, err := Load(t.Context(), e.paths, e.opts); err == nil {
		t.Fatalf("got %s, want the error %s", render(set), message)
	} else if !strings.Contains(err.Error(), message) {
		t.Fatalf("got the error %v\nwant %s", err, message)
	}
	if !strings.Contains(notices, e.notice) {
		t.Fatalf("the notices are %q, without %q", notices, e.notice)
	}
}

func file(pairs ...string) []string { return pairs }
