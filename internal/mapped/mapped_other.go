//go:build !linux

package mapped

import "os"

func release([]byte) {}

func reserve(f *os.File, size int64) error { return f.Truncate(size) }

// Resident returns the bytes of the process that are in memory, and how many of
// them belong to files. Both are 0 where the system does not say.
func Resident() (all, ofFiles int64) { return 0, 0 }
