package atomicfile

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Tidy removes the temporary file that a killed Write of path left. It leaves
// that of a Write still under way.
func Tidy(path string) {
	_, temp := namesOf(path)
	removeAbandoned(temp)
}

// namesOf returns the file that path leads to, and its usual temporary name.
// That follows from the file's own, so that a later run can find it.
func namesOf(path string) (target, temp string) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	sum := sha256.Sum256([]byte(filepath.Base(target)))
	return target, filepath.Join(filepath.Dir(target), fmt.Sprintf(".gpufit-%x.tmp", sum[:8]))
}

// createBeside creates a temporary file in the folder of target, the file that
// path leads to. The caller must commit or discard it.
func createBeside(path string) (f *os.File, target string, err error) {
	target, temp := namesOf(path)
	removeAbandoned(temp)
	if f, err = create(temp); errors.Is(err, fs.ErrExist) { // Another writer has the usual name.
		f, err = create(filepath.Join(filepath.Dir(target), ".gpufit-"+rand.Text()[:10]+".tmp"))
	}
	return f, target, errors.Unwrap(err) // the temporary name would only confuse
}

func create(name string) (*os.File, error) {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil && !claim(f) {
		_ = f.Close()
		return nil, &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	}
	return f, err
}
