//go:build !unix

package atomicfile

import "os"

// Windows neither removes nor renames a file that is open, which serves as a lock.

func claim(*os.File) bool { return true }

func removeAbandoned(name string) { _ = os.Remove(name) }

func commit(f *os.File, target string) error {
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(f.Name(), target)
}

func discard(f *os.File) error {
	_ = f.Close() // It may be closed already.
	return os.Remove(f.Name())
}
