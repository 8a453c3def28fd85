// Package realdata finds the real data sets for tests and benchmarks.
package realdata

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of a real data file such as "ap/ap.dat.gz", under
// $GPUFIT_DATA or else ../shared/data beside the checkout. It skips the test
// where the file is absent.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	dir := os.Getenv("GPUFIT_DATA")
	if dir == "" {
		dir = filepath.Join(Root(tb), "..", "shared", "data")
	}
	path := filepath.Join(dir, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		tb.Skipf("real data is absent: %v", err)
	}
	return path
}

// Root returns the top folder of the checkout that the test runs in. It skips
// the test outside one.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	tb.Skip("not inside a checkout")
	return ""
}
