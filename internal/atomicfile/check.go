package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Check says, without changing path, whether Write could write it, and refuses a
// path that is one of inputs under any name. It does as Tidy does, too.
func Check(path string, inputs ...string) error {
	if err := check(path, inputs); err != nil {
		var pathErr *fs.PathError
		if errors.As(err, &pathErr) {
			err = pathErr.Err
		}
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func check(path string, inputs []string) error {
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case old.IsDir():
		return errors.New("it is a folder")
	case !old.Mode().IsRegular():
		return nil // a device or a pipe, which opening might disturb
	default:
		if err := checkReplaceable(path, old, inputs); err != nil {
			return err
		}
	}
	f, _, err := createBeside(path)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("its folder does not exist")
	} else if err != nil {
		return err
	}
	_, err = f.Write([]byte{0}) // fails on a disk that is already full
	return errors.Join(err, discard(f))
}

func checkReplaceable(path string, old fs.FileInfo, inputs []string) error {
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(old, info) {
			return fmt.Errorf("it is the input %s", input)
		}
	}
	// A rename would replace a read-only file too, against its owner's wish.
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return f.Close()
}

// Same reports whether two paths name one file, whether or not it exists yet.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil || errB == nil {
		return errA == nil && errB == nil && os.SameFile(infoA, infoB)
	}
	dirA, dirB := filepath.Dir(a), filepath.Dir(b)
	return filepath.Base(a) == filepath.Base(b) && (dirA == dirB || Same(dirA, dirB))
}
