package mapped

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestTrimFreesMemoryAndKeepsValues(t *testing.T) {
	const n = 4 << 20
	dir := t.TempDir()
	values, region, err := New[int64](dir, n)
	if err != nil {
		t.Fatal(err)
	}
	for i := range values {
		values[i] += int64(i)
	}
	_, before := Resident()
	Trim()
	if _, after := Resident(); runtime.GOOS == "linux" && before-after < 7*n {
		t.Errorf("trimming took %d bytes to %d", before, after)
	}
	for i, v := range values {
		if v != int64(i) {
			t.Fatalf("value %d is %d", i, v)
		}
	}
	if err := region.Close(); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the folder holds %v: %v", left, err)
	}
}

func TestEmptyArraysAndBadFolders(t *testing.T) {
	if values, region, err := New[uint16](t.TempDir(), 0); err != nil || len(values) != 0 || region.Close() != nil {
		t.Errorf("got %v, %v", values, err)
	}
	if _, _, err := New[uint16](filepath.Join(t.TempDir(), "gone"), 1); err == nil || !strings.Contains(err.Error(), "gone") {
		t.Errorf("got %v", err)
	}
}
