package mapped

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func release(bytes []byte) {
	_ = unix.Madvise(bytes, unix.MADV_DONTNEED) // A shared mapping loses nothing by it, or by its failure.
}

// reserve claims the disk's blocks now, since a full disk would later end the process with a signal.
func reserve(f *os.File, size int64) error {
	err := error(unix.EINTR)
	for size > 0 && errors.Is(err, unix.EINTR) {
		err = unix.Fallocate(int(f.Fd()), 0, 0, size)
	}
	if size == 0 || errors.Is(err, errors.ErrUnsupported) {
		return f.Truncate(size)
	}
	return err
}

// Resident returns the bytes of the process that are in memory, and how many of
// them belong to files. Both are 0 where the system does not say.
func Resident() (all, ofFiles int64) {
	text, _ := os.ReadFile("/proc/self/statm")
	var virtual int64
	_, _ = fmt.Sscan(string(text), &virtual, &all, &ofFiles)
	return all * int64(os.Getpagesize()), ofFiles * int64(os.Getpagesize())
}
