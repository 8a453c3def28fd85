// Package modelfile is the container of models and checkpoints: a zip of
// manifest.json, vocab.json and named .npy and .json members, which numpy.load
// opens. docs/files.md describes the format.
package modelfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/internal/raw"
)

// Version is the format that this release writes, and the newest that it reads.
const Version = 1

// The kinds of file.
const (
	KindModel      = "model"
	KindCheckpoint = "checkpoint"
)

// Manifest says what a file holds and how it was made.
type Manifest struct {
	Format int    `json:"format"`
	Kind   string `json:"kind"`
	// Model is the model's name, such as "lda".
	Model  string          `json:"model"`
	Config json.RawMessage `json:"config,omitempty"`
	Seed   uint64          `json:"seed"`
	Schema data.Schema     `json:"schema"`
	// InputHash is the training set's data.Set.Hash.
	InputHash string `json:"input_hash,omitempty"`
}

// File is a container in memory. Members are held as the zip stores them, so
// nothing put in or got out shares memory with it. Members are named without
// their extension. Reading methods may run concurrently.
type File struct {
	Manifest Manifest

	members map[string]*member // by name in the zip
	err     error
}

// New returns an empty file of kind "model".
func New() *File {
	return &File{Manifest: Manifest{Format: Version, Kind: KindModel}, members: map[string]*member{}}
}

// Release frees the members, some of which may lie in scratch files. The file is then empty.
func (f *File) Release() {
	for _, m := range f.members {
		memory.Release(m.stored)
	}
	clear(f.members)
}

// Err returns the first failure of Put or PutJSON, which Save returns too.
func (f *File) Err() error { return f.err }

func (f *File) fail(name string, err error) {
	f.err = cmp.Or(f.err, fmt.Errorf("%s cannot be saved: %w", name, err))
}

// Put stores a copy of a row-major array; with no shape it is a vector. A NaN,
// or a shape that does not match the values, makes Save fail.
func Put[T raw.Number](f *File, name string, values []T, shape ...int) {
	if i := firstNaN(values); i >= 0 {
		f.fail(name, fmt.Errorf("value %d is NaN", i))
		return
	}
	m, err := pack(raw.Bytes(values), func(w io.Writer) error { return npy.Write(w, values, shape...) })
	if err != nil {
		f.fail(name, err)
		return
	}
	f.members[name+".npy"] = m
}

func firstNaN[T raw.Number](values []T) int {
	if npy.TypeOf[T]().Kind == npy.Float {
		for i, v := range values {
			if v != values[i] {
				return i
			}
		}
	}
	return -1
}

// Get returns a copy of an array, converted to T. The array must have the
// given shape, in which -1 matches any length; with no shape, any will do.
func Get[T raw.Number](f *File, name string, shape ...int) ([]T, error) {
	return get(f, name, shape, func(r *npy.Reader) ([]T, error) {
		if err := memory.CheckMachine(fmt.Sprint("an array of shape ", r.Shape), int64(r.Len())*int64(raw.Size[T]())); err != nil {
			return nil, err
		}
		return npy.Read[T](r)
	})
}

// GetBulk is Get for a vector of that length, or any for -1, in an array from memory.Bulk.
func GetBulk[T raw.Number](f *File, name string, length int) ([]T, error) {
	return get(f, name, []int{length}, func(r *npy.Reader) ([]T, error) {
		values, err := memory.Bulk[T](int64(r.Len()))
		if err != nil {
			return nil, err
		}
		return values, npy.Next(r, values)
	})
}

func get[T raw.Number](f *File, name string, shape []int, read func(*npy.Reader) ([]T, error)) ([]T, error) {
	r, err := f.array(name)
	if err != nil {
		return nil, err
	}
	if len(shape) > 0 && !slices.EqualFunc(r.Shape, shape, func(got, want int) bool { return got == want || want == -1 }) {
		return nil, fmt.Errorf("the model file's %s has shape %v, not %v", name, r.Shape, shape)
	}
	values, err := read(r)
	if err != nil {
		return nil, fmt.Errorf("the model file's %s: %w", name, err)
	}
	if firstNaN(values) >= 0 {
		return nil, fmt.Errorf("the model file's %s holds NaN", name)
	}
	return values, nil
}

func (f *File) array(name string) (*npy.Reader, error) {
	m := f.members[name+".npy"]
	if m == nil {
		return nil, fmt.Errorf("the model file has no %s.npy", name)
	}
	r, err := npy.NewReader(m.reader(), m.size)
	if err != nil {
		return nil, fmt.Errorf("the model file's %s: %w", name, err)
	}
	return r, nil
}

// Shape returns the shape of an array, or nil where there is none of that name.
func (f *File) Shape(name string) []int {
	r, err := f.array(name)
	if err != nil {
		return nil
	}
	return r.Shape
}

// Has reports whether there is an array or a JSON member of that name.
func (f *File) Has(name string) bool {
	return f.members[name+".npy"] != nil || f.members[name+".json"] != nil
}

// PutJSON stores v as JSON. A value that JSON cannot hold, such as NaN, makes
// Save fail.
func (f *File) PutJSON(name string, v any) {
	if name == manifestName || name == vocabName {
		f.fail(name, fmt.Errorf("%s.json is written from the manifest", name))
		return
	}
	f.putJSON(name, v)
}

func (f *File) putJSON(name string, v any) {
	m, err := packJSON(v)
	if err != nil {
		f.fail(name, err)
		return
	}
	f.members[name+".json"] = m
}

// maxJSON bounds a JSON member, which is decoded whole.
const maxJSON = 1 << 30

func packJSON(v any) (*member, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	if text.Len() > maxJSON {
		return nil, fmt.Errorf("it takes %d bytes; the limit is %d", text.Len(), maxJSON)
	}
	return pack(text.Bytes(), func(w io.Writer) error {
		_, err := text.WriteTo(w)
		return err
	})
}

// GetJSON decodes a JSON member into v.
func (f *File) GetJSON(name string, v any) error {
	m := f.members[name+".json"]
	if m == nil {
		return fmt.Errorf("the model file has no %s.json", name)
	}
	if m.size > maxJSON {
		return fmt.Errorf("the model file's %s.json has %d bytes; the limit is %d", name, m.size, maxJSON)
	}
	const decodedBytes = 4 // for each byte: the text in a growing buffer, and its values
	if err := memory.CheckMachine("the model file's "+name+".json", decodedBytes*m.size); err != nil {
		return err
	}
	if err := json.NewDecoder(m.reader()).Decode(v); err != nil {
		return fmt.Errorf("the model file's %s.json: %w", name, err)
	}
	return nil
}
