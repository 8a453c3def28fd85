//go:build gpu

package emulator

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// compile builds a tree's all.cc into a shared library, unless the cache has it, and returns its path.
func (b *builder) compile(files tree, flags, linkFlags []string) (string, error) {
	object, err := b.step("all.o", files, slices.Concat([]string{"-std=gnu++17", "-fPIC", "-fvisibility=hidden", "-c", "all.cc"}, flags))
	if err != nil {
		return "", err
	}
	// A separate step, because the sanitizers' flags would link their libraries. A new driver repeats only this one.
	return b.step("library.so", nil, slices.Concat([]string{"-shared", "-Wl,--no-undefined", object}, linkFlags, []string{"-ldl"}))
}

// step runs g++ among some files, unless the cache has its output, and returns that file's path.
func (b *builder) step(output string, files tree, args []string) (string, error) {
	folder, err := b.cached([]any{b.compiler, files, args}, func(work string) error {
		for name, text := range files {
			path := filepath.Join(work, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
				return err
			}
		}
		command := exec.Command("g++", append(args, "-o", output)...)
		command.Dir = work
		if text, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("g++: %w\n%s", err, text)
		}
		return nil
	})
	return filepath.Join(folder, output), err
}

// gather returns a folder with a link of each name to its library.
func (b *builder) gather(libraries map[string]string) (string, error) {
	return b.cached([]any{libraries}, func(work string) error {
		for name, library := range libraries {
			if err := os.Symlink(library, filepath.Join(work, name)); err != nil {
				return err
			}
		}
		return nil
	})
}

// cached returns the cache's folder for a key, after filling it if it is new.
// Test binaries run side by side, so one fills it while the others wait.
func (b *builder) cached(key []any, fill func(work string) error) (_ string, err error) {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q", key))
	folder := filepath.Join(b.cache, fmt.Sprintf("%x", hash[:12]))
	lock, err := os.Create(folder + ".lock")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(folder); err == nil {
		return folder, nil
	}
	work := folder + ".work"
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o755)); err != nil {
		return "", err
	}
	if err := fill(work); err != nil {
		return "", errors.Join(err, os.RemoveAll(work))
	}
	return folder, os.Rename(work, folder)
}
