// Package mapped holds arrays in files, so that they may be larger than memory.
// The system reads their pages in as they are touched, and Trim gives them back.
package mapped

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/edsrzf/mmap-go"

	"github.com/gpufit/gpufit/internal/raw"
)

// Region is a file in memory. It stays mapped until Close, even if it is dropped.
type Region struct {
	Bytes   []byte
	scratch *Scratch
}

// open lists the regions that Trim visits.
var open = struct {
	sync.Mutex
	regions map[*Region]bool
}{regions: map[*Region]bool{}}

// Map maps all of a file for reading. The file may then be closed.
func Map(f *os.File) (*Region, error) { return mapFile(f, mmap.RDONLY, nil) }

func mapFile(f *os.File, access int, scratch *Scratch) (*Region, error) {
	info, err := f.Stat()
	if err != nil || info.Size() == 0 {
		return &Region{scratch: scratch}, err
	}
	bytes, err := mmap.Map(f, access, 0)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", f.Name(), err)
	}
	r := &Region{bytes, scratch}
	open.Lock()
	defer open.Unlock()
	open.regions[r] = true
	return r, nil
}

// Close unmaps the region, and removes its file if that was a scratch file.
func (r *Region) Close() (err error) {
	open.Lock()
	defer open.Unlock()
	if open.regions[r] {
		delete(open.regions, r)
		err = (*mmap.MMap)(&r.Bytes).Unmap()
	}
	if r.scratch != nil {
		err, r.scratch = errors.Join(err, r.scratch.Close()), nil
	}
	return err
}

// Find returns the scratch region that starts where bytes does, or nil.
func Find(bytes []byte) *Region {
	open.Lock()
	defer open.Unlock()
	for r := range open.regions {
		if r.scratch != nil && len(bytes) > 0 && &r.Bytes[0] == &bytes[0] {
			return r
		}
	}
	return nil
}

// Trim takes every region's pages out of the process. They keep their values,
// and stay in the system's cache for as long as it has room. It does nothing
// outside Linux, where the system is left to do the same when memory runs short.
func Trim() {
	open.Lock()
	defer open.Unlock()
	for r := range open.regions {
		release(r.Bytes)
	}
}

// Scratch is a temporary file. Where an open file can be unlinked, not even a
// kill leaves it behind.
type Scratch struct {
	*os.File
	unlinked bool
}

// Beside returns the folder for the temporary files of a job that writes path:
// its own, since the system's is often in memory, unless path is a device.
func Beside(path string) string {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return ""
	}
	return filepath.Dir(path)
}

// NewScratch creates an empty file in dir, or in the system's temporary folder for "".
func NewScratch(dir string) (*Scratch, error) {
	f, err := os.CreateTemp(dir, ".gpufit-*.tmp")
	if err != nil {
		return nil, fmt.Errorf("making a temporary file in %s: %w", cmp.Or(dir, os.TempDir()), cmp.Or(errors.Unwrap(err), err))
	}
	return &Scratch{f, os.Remove(f.Name()) == nil}, nil
}

// Map maps what has been written, for reading and writing. The region takes the file over.
func (s *Scratch) Map() (*Region, error) {
	r, err := mapFile(s.File, mmap.RDWR, s)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return r, nil
}

// Values maps what has been written to s, which may be nil, as numbers. Find gives their region.
func Values[T raw.Number](s *Scratch) ([]T, error) {
	if s == nil {
		return nil, nil
	}
	r, err := s.Map()
	if err != nil {
		return nil, err
	}
	if len(r.Bytes) == 0 {
		return nil, r.Close()
	}
	return raw.Values[T](r.Bytes), nil
}

// Close removes the file.
func (s *Scratch) Close() error {
	err := s.File.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.Name()))
	}
	return err
}

// New returns n zeros in a scratch file in dir. They are valid until the region is closed.
func New[T raw.Number](dir string, n int64) ([]T, *Region, error) {
	s, err := NewScratch(dir)
	if err != nil {
		return nil, nil, err
	}
	size := n * int64(raw.Size[T]())
	if err := reserve(s.File, size); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("making a temporary file of %d bytes in %s: %w", size, cmp.Or(dir, os.TempDir()), err), s.Close())
	}
	r, err := s.Map()
	if err != nil {
		return nil, nil, err
	}
	return raw.Values[T](r.Bytes), r, nil
}
