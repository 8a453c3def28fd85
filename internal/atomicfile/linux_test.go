//go:build linux

package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A limit on the size of files makes the kernel refuse a write part of the way
// through, as a full disk does.
func TestAFullDiskLeavesTheOldFile(t *testing.T) {
	path := oldFile(t)
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 19, Max: limit.Max}))
	buffered, direct := Write(path, text(strings.Repeat("x", 1<<19+1))), Write(path, text(strings.Repeat("x", 3<<20)))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if !errors.Is(buffered, syscall.EFBIG) || !errors.Is(direct, syscall.EFBIG) {
		t.Errorf("got %v and %v", buffered, direct)
	}
	expectOnly(t, path, "old")
}

func TestLinksAreFollowedAndPermissionsKept(t *testing.T) {
	path, dir := oldFile(t), t.TempDir()
	soft, hard := filepath.Join(dir, "soft"), filepath.Join(dir, "hard")
	must(t, errors.Join(os.Symlink(path, soft), os.Link(path, hard)))
	if Check(soft, path) == nil || Check(hard, path) == nil || Check(path, soft) == nil {
		t.Error("a link to an input was accepted as an output")
	}
	must(t, Write(soft, text("new")))
	expectOnly(t, path, "new")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestReadOnlyOutputsAreRefused(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can write anywhere")
	}
	path, dir := oldFile(t), t.TempDir()
	must(t, errors.Join(os.Chmod(path, 0o400), os.Chmod(dir, 0o500)))
	if Check(path) == nil || Check(filepath.Join(dir, "new")) == nil {
		t.Error("a read-only file or folder was accepted")
	}
}
