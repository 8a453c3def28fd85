package prepared

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/atomicfile"
	"github.com/gpufit/gpufit/internal/raw"
)

// Save writes a set that is already in memory, all but its Texts. It replaces
// path whole or not at all.
func Save(path string, set *data.Set) error {
	if err := checkStorable(set); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		e := newEncoder(w)
		switch {
		case set.Corpus != nil:
			putArray(e, tokensSection, set.Corpus.Words)
			putArray(e, offsetsSection, set.Corpus.Offsets)
		case set.Sparse != nil:
			putArray(e, indexSection, set.Sparse.Index)
			putArray(e, valuesSection, set.Sparse.Values)
			putArray(e, offsetsSection, set.Sparse.Offsets)
		default:
			putArray(e, valuesSection, set.Dense.Values)
		}
		return e.finish(set, set.Rows(), set.Cols())
	})
}

// checkStorable refuses a set that is invalid, or that would be read back as something else.
func checkStorable(set *data.Set) error {
	if s := &set.Schema; s.Rankings != nil || s.Tensors != nil || s.Graph || set.Ratings != nil || set.Missing {
		return errors.New("a prepared corpus holds text, counts or numbers, and not rankings, tensors, graphs, ratings or missing cells")
	}
	return set.Validate()
}

// encoder writes a file from front to back. Its first error sticks.
type encoder struct {
	w        io.Writer
	err      error
	written  int64
	sections map[string]section
	current  section
}

func newEncoder(w io.Writer) *encoder {
	e := &encoder{w: w, sections: map[string]section{}}
	e.write(binary.LittleEndian.AppendUint64([]byte(Magic), Version))
	return e
}

func (e *encoder) write(b []byte) {
	if e.err == nil {
		_, e.err = e.w.Write(b)
	}
	e.written += int64(len(b))
	e.current.Size, e.current.CRC = e.current.Size+int64(len(b)), checksum(e.current.CRC, b)
}

// section records what fill writes under name.
func (e *encoder) section(name string, fill func()) {
	e.write(make([]byte, -e.written&(alignment-1)))
	e.current = section{Offset: e.written}
	fill()
	e.sections[name] = e.current
}

func putArray[T raw.Number](e *encoder, name string, values []T) {
	e.section(name, func() { e.write(raw.Bytes(values)) })
}

func (e *encoder) putStrings(name string, list []string) {
	ends := make([]int64, len(list))
	e.section(name, func() {
		var buffer []byte
		for i, s := range list {
			buffer = append(buffer[:0], s...)
			e.write(buffer)
			ends[i] = e.current.Size
		}
	})
	putArray(e, name+endsSuffix, ends)
}

// finish writes what set says about its rows and columns, and ends the file.
func (e *encoder) finish(set *data.Set, rows, cols int) error {
	lists := stringLists(set)
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		if list := *lists[name]; len(list) > 0 {
			e.putStrings(name, list)
		}
	}
	if len(set.Weights) > 0 {
		putArray(e, weightsSection, set.Weights)
	}
	if len(set.Unknown) > 0 {
		putArray(e, unknownSection, set.Unknown)
	}
	dir := directory{Rows: rows, Schema: set.Schema, Image: set.Image, Sections: e.sections}
	dir.Schema.Width = cols
	for i, c := range set.Covariates {
		if c.Numbers != nil {
			putArray(e, covariateSection(i), c.Numbers)
		} else {
			e.putStrings(covariateSection(i), c.Categories)
		}
		dir.Covariates = append(dir.Covariates, data.CovariateColumn{Name: c.Name, Numeric: c.Numbers != nil, Dates: c.Dates, Reference: c.Reference})
	}
	text, err := json.Marshal(dir)
	if err != nil {
		return err
	}
	footer := binary.LittleEndian.AppendUint64(nil, uint64(len(text)))
	footer = binary.LittleEndian.AppendUint32(footer, checksum(0, text))
	e.write(slices.Concat(text, footer, []byte(Magic)))
	return e.err
}
