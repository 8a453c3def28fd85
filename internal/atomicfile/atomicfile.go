// Package atomicfile replaces files so that a crash or a full disk leaves the
// previous contents whole. The next write of a file clears away what a crash left.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
)

// Write streams a new version of path through write.
func Write(path string, write func(io.Writer) error) error {
	return WriteFile(path, func(f *os.File) error {
		w := bufio.NewWriterSize(f, 1<<20)
		if err := write(w); err != nil {
			return err
		}
		return w.Flush()
	})
}

// WriteFile hands write a temporary file beside path, then syncs it and
// renames it to path. A file that it replaces passes on its permissions, and a
// symbolic link is followed. A device or a pipe is written in place.
func WriteFile(path string, write func(*os.File) error) error {
	if err := replace(path, write); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func replace(path string, write func(*os.File) error) (err error) {
	old, statErr := os.Stat(path)
	if statErr == nil && !old.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	}
	f, target, err := createBeside(path)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = discard(f)
		}
	}()
	if statErr == nil {
		if err := f.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := write(f); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return commit(f, target)
}
