package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/internal/assert"
)

var must = assert.NoError

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

// oldFile returns a file that holds "old", alone in its folder.
func oldFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	return path
}

func expectOnly(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); err != nil || string(got) != want || len(entries) != 1 {
		t.Errorf("the file holds %.20q (%v), not %q, and the folder %v", got, err, want, entries)
	}
}

func TestTheOldFileStaysUntilTheNewIsWhole(t *testing.T) {
	path := oldFile(t)
	err := WriteFile(path, func(f *os.File) error {
		must(t, text("half")(f))
		if now, _ := os.ReadFile(path); string(now) != "old" {
			t.Errorf("a kill now would leave %q", now)
		}
		return io.ErrUnexpectedEOF
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	expectOnly(t, path, "old")
	must(t, Write(path, text("new")))
	expectOnly(t, path, "new")
}

func TestCheck(t *testing.T) {
	path := oldFile(t)
	dir := filepath.Dir(path)
	must(t, Check(path, "absent", dir))
	must(t, Check(filepath.Join(dir, "new"), path))
	must(t, Check(os.DevNull))
	for output, want := range map[string]string{
		dir: "is a folder", filepath.Join(dir, "no", "such"): "folder does not exist",
		dir + "/./file": "is the input", filepath.Join(dir, strings.Repeat("n", 300)): "cannot write",
	} {
		if err := Check(output, path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", output, err, want)
		}
	}
	expectOnly(t, path, "old")
}

func TestSame(t *testing.T) {
	path := oldFile(t)
	t.Chdir(filepath.Dir(path))
	if !Same(path, "file") || !Same(path+"2", "./file2") || Same(path, "file2") || Same("file2", "file3") || Same("a/b", "c/b") {
		t.Error("Same is wrong")
	}
}
