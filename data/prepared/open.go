package prepared

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/raw"
)

var errForeign = errors.New("not a prepared corpus")

// File is an open prepared corpus.
type File struct {
	// Set's numbers are mapped from the file: they are read-only, and must not
	// be used after Close. Its strings are copies. It stays valid for as long as
	// Close is not called, even if the File is dropped.
	Set *data.Set

	mapping *mapped.Region
}

// Open maps a prepared corpus, and verifies its checksums and structure.
func Open(path string) (*File, error) {
	src, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = src.Close() }()
	info, err := src.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, fmt.Errorf("%s: %w: it is empty, or not a plain file", path, errForeign)
	}
	f := &File{}
	if f.mapping, err = mapped.Map(src); err != nil {
		return nil, err
	}
	if f.Set, err = Decode(f.mapping.Bytes); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), f.Close())
	}
	return f, nil
}

// Close unmaps the file.
func (f *File) Close() error {
	if f.mapping == nil {
		return nil
	}
	return f.mapping.Close()
}

// Decode is Open for a file's bytes, as read from a pipe. The set shares them,
// so they must start at a multiple of eight, as a whole allocation does.
func Decode(file []byte) (*data.Set, error) {
	if !bytes.HasPrefix(file, []byte(Magic)) {
		return nil, errForeign
	}
	if len(file) >= headerSize {
		if version := binary.LittleEndian.Uint64(file[len(Magic):]); version != Version {
			return nil, fmt.Errorf("the prepared corpus has format version %d, and this release reads version %d: upgrade gpufit, or prepare it again", version, Version)
		}
	}
	if len(file) < headerSize+footerSize || !bytes.HasSuffix(file, []byte(Magic)) {
		return nil, errors.New("the prepared corpus is truncated: copy or prepare it again")
	}
	set, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("the prepared corpus is damaged: %w", err)
	}
	return set, nil
}

func decode(file []byte) (*data.Set, error) {
	body, footer := file[:len(file)-footerSize], file[len(file)-footerSize:]
	size := binary.LittleEndian.Uint64(footer)
	if size > uint64(len(body)) || checksum(0, body[len(body)-int(size):]) != binary.LittleEndian.Uint32(footer[8:]) {
		return nil, errors.New("the checksum of its directory does not match")
	}
	d := &decoder{body: body[:len(body)-int(size)]}
	if err := json.Unmarshal(body[len(d.body):], &d.directory); err != nil {
		return nil, err
	}
	cols := d.Schema.Width
	if cols < 0 || cols > math.MaxInt32 || d.Rows < 0 || d.Rows > len(file) {
		return nil, fmt.Errorf("it cannot hold %d rows and %d columns", d.Rows, cols)
	}
	set := &data.Set{Schema: d.Schema, Image: d.Image, Weights: array[float32](d, weightsSection), Unknown: array[int32](d, unknownSection)}
	offsets, values := array[int64](d, offsetsSection), array[float32](d, valuesSection)
	if _, ok := d.Sections[tokensSection]; ok {
		set.Corpus = &data.Corpus{Offsets: offsets, Words: array[uint32](d, tokensSection), Vocabulary: cols}
	} else if _, ok := d.Sections[indexSection]; ok {
		set.Sparse = &data.Sparse{Cols: cols, Offsets: offsets, Index: array[uint32](d, indexSection), Values: values}
	} else {
		set.Dense = &data.Dense{Rows: d.Rows, Cols: cols, Values: values}
	}
	for name, list := range stringLists(set) {
		*list = d.strings(name)
	}
	for i, column := range d.Covariates {
		c := data.Covariate{Name: column.Name, Dates: column.Dates, Reference: column.Reference}
		if column.Numeric {
			c.Numbers = array[float32](d, covariateSection(i))
		} else {
			c.Categories = d.strings(covariateSection(i))
		}
		set.Covariates = append(set.Covariates, c)
	}
	if d.err != nil {
		return nil, d.err
	}
	return set, checkStorable(set)
}

// decoder hands out verified sections. An absent one is empty, and a bad one
// sets err.
type decoder struct {
	directory
	body []byte
	err  error
}

func array[T raw.Number](d *decoder, name string) []T {
	s := d.Sections[name]
	if s.Offset < 0 || s.Size < 0 || s.Offset > int64(len(d.body)) || s.Size > int64(len(d.body))-s.Offset ||
		s.Offset%alignment != 0 || s.Size%int64(raw.Size[T]()) != 0 {
		d.err = fmt.Errorf("its %s are out of place", name)
		return nil
	}
	b := d.body[s.Offset : s.Offset+s.Size]
	if checksum(0, b) != s.CRC {
		d.err = fmt.Errorf("the checksum of its %s does not match", name)
		return nil
	}
	return raw.Values[T](b)
}

func (d *decoder) strings(name string) []string {
	text, ends := string(array[byte](d, name)), array[int64](d, name+endsSuffix)
	if len(ends) == 0 || d.err != nil {
		return nil
	}
	list, start := make([]string, len(ends)), int64(0)
	for i, end := range ends {
		if end < start || end > int64(len(text)) {
			d.err = fmt.Errorf("entry %d of its %s is out of place", i+1, name)
			return nil
		}
		list[i], start = text[start:end], end
	}
	return list
}
