package npy

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/internal/raw"
)

// Write writes a row-major array. With no shape it is a vector.
func Write[T raw.Number](w io.Writer, values []T, shape ...int) error {
	if len(shape) == 0 {
		shape = []int{len(values)}
	}
	if h := (Header{Shape: shape}); h.Len() != len(values) || slices.Min(shape) < 0 {
		return fmt.Errorf("an array of shape %v cannot hold %d values", shape, len(values))
	}
	if err := WriteHeader[T](w, shape...); err != nil {
		return err
	}
	return WriteValues(w, values)
}

// WriteHeader starts a row-major array, whose values the caller then streams
// with WriteValues. The header of a vector or a matrix is always 128 bytes, so
// one written before the rows were counted can be overwritten in place.
func WriteHeader[T raw.Number](w io.Writer, shape ...int) error {
	t, order := TypeOf[T](), '<'
	if t.Size == 1 {
		order = '|'
	}
	sides := make([]string, len(shape))
	for i, side := range shape {
		sides[i] = strconv.Itoa(side)
	}
	tuple := strings.Join(sides, ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': '%c%c%d', 'fortran_order': False, 'shape': (%s), }", order, t.Kind, t.Size, tuple)
	const before = len(Magic) + 4
	length := (before+len(text)+1+63)/64*64 - before // the values start at a multiple of 64
	header := binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(length))
	_, err := w.Write(fmt.Appendf(header, "%-*s\n", length-1, text))
	return err
}

// WriteValues writes the next values of an array begun by WriteHeader.
func WriteValues[T raw.Number](w io.Writer, values []T) error {
	_, err := w.Write(raw.Bytes(values))
	return err
}
