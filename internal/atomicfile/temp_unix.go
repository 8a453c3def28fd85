//go:build unix

package atomicfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A writer holds a lock on its temporary file, which ends with its process. Only
// the holder renames or removes the file.

func lock(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// hasItsName reports whether f is still the file of the name that opened it.
func hasItsName(f *os.File) bool {
	open, openErr := f.Stat()
	named, err := os.Lstat(f.Name())
	return openErr == nil && err == nil && os.SameFile(open, named)
}

// claim reports whether a new file is the caller's, and was not just taken for
// abandoned. Where the file system has no locks, none is taken for that.
func claim(f *os.File) bool { return !errors.Is(lock(f), unix.EWOULDBLOCK) && hasItsName(f) }

func removeAbandoned(name string) {
	f, err := os.OpenFile(name, os.O_RDWR|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	if lock(f) == nil && hasItsName(f) {
		_ = os.Remove(name)
	}
	_ = f.Close()
}

func commit(f *os.File, target string) error {
	// Some cluster file systems keep each machine's locks to that machine.
	if !hasItsName(f) {
		return errors.New("its temporary file is gone; another program may be writing it too")
	}
	if err := os.Rename(f.Name(), target); err != nil {
		return err
	}
	return f.Close()
}

func discard(f *os.File) error {
	if hasItsName(f) {
		if err := os.Remove(f.Name()); err != nil && !errors.Is(err, os.ErrNotExist) {
			return errors.Join(err, f.Close())
		}
	}
	return f.Close()
}
