package atomicfile

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestWhatAKilledWriteLeftIsRemoved(t *testing.T) {
	for name, next := range map[string]func(t *testing.T, path string){
		"Write": func(t *testing.T, path string) { must(t, Write(path, text("old"))) },
		"Check": func(t *testing.T, path string) { must(t, Check(path)) },
		"Tidy":  func(_ *testing.T, path string) { Tidy(path) },
	} {
		t.Run(name, func(t *testing.T) {
			path := oldFile(t)
			f, _, err := createBeside(path)
			must(t, err)
			must(t, text("half")(f))
			must(t, f.Close()) // as the end of the process does
			must(t, Check(filepath.Join(filepath.Dir(path), "other")))
			if _, err := os.Stat(f.Name()); err != nil {
				t.Errorf("another file's temporary one was removed: %v", err)
			}
			next(t, path)
			expectOnly(t, path, "old")
		})
	}
}

func TestAWriteUnderWayIsLeftAlone(t *testing.T) {
	path := oldFile(t)
	must(t, WriteFile(path, func(f *os.File) error {
		must(t, text("first ")(f))
		Tidy(path)
		must(t, Check(path))
		must(t, Write(path, text("second")))
		return text("writer")(f)
	}))
	expectOnly(t, path, "first writer")
}

func TestManyChecksAtOnceSpoilNoWrite(t *testing.T) {
	path, contents := oldFile(t), strings.Repeat("x", 100)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 300 {
				if err := Check(path + "2"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 5 {
		must(t, Write(path+"2", text(contents)))
	}
	wg.Wait()
	must(t, os.Remove(path))
	expectOnly(t, path+"2", contents)
}
