// Package npy reads and writes NumPy's .npy arrays.
//
// Reading converts any boolean, integer or floating-point type, in either byte
// order and either memory order, to the Go type asked for. Memory is never
// allocated on the header's word alone.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Magic starts every .npy file.
const Magic = "\x93NUMPY"

// maxHeader bounds the header's text. NumPy itself stops at 10,000 bytes.
const maxHeader = 1 << 16

// Kind is NumPy's letter for a family of element types.
type Kind byte

// The kinds that can be read.
const (
	Bool    Kind = 'b'
	Int     Kind = 'i'
	Uint    Kind = 'u'
	Float   Kind = 'f'
	Bytes   Kind = 'S'
	Unicode Kind = 'U'
)

// DType is the type of an array's elements.
type DType struct {
	Kind Kind
	// Size is the number of bytes in one element.
	Size      int
	BigEndian bool
}

// Header describes an array.
type Header struct {
	DType DType
	// Fortran is set where the first index varies fastest in the file.
	Fortran bool
	// Shape is empty for a scalar.
	Shape []int
	// Offset is where the values start in the file.
	Offset int64
}

// Len returns the number of elements.
func (h *Header) Len() int {
	n := 1
	for _, side := range h.Shape {
		n *= side
	}
	return n
}

var (
	descrField = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:\[|['"]([<>|=]?)(\w)(\d*)[^'"]*['"])`)
	orderField = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeField = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)

	errShortHeader = errors.New("the .npy file is truncated inside its header")
)

func readHeader(r io.Reader) (Header, error) {
	var start [len(Magic) + 2]byte
	if err := fill(r, start[:]); err != nil && !errors.Is(err, errShortHeader) {
		return Header{}, err
	}
	if string(start[:len(Magic)]) != Magic {
		return Header{}, errors.New("not a .npy file")
	}
	width := 4
	if major := start[len(Magic)]; major == 1 {
		width = 2
	} else if major != 2 && major != 3 {
		return Header{}, fmt.Errorf("version %d of the .npy format is not supported", major)
	}
	var length [4]byte
	if err := fill(r, length[:width]); err != nil {
		return Header{}, err
	}
	n := binary.LittleEndian.Uint32(length[:])
	if n > maxHeader {
		return Header{}, fmt.Errorf("the .npy header claims %d bytes; the limit is %d", n, maxHeader)
	}
	text := make([]byte, n)
	if err := fill(r, text); err != nil {
		return Header{}, err
	}
	h, err := parseHeader(string(text))
	h.Offset = int64(len(start) + width + len(text))
	return h, err
}

func fill(r io.Reader, b []byte) error {
	_, err := io.ReadFull(r, b)
	if ranOut(err) {
		return errShortHeader
	}
	return err
}

func ranOut(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// parseHeader reads the Python dictionary that describes the array.
func parseHeader(text string) (h Header, err error) {
	descr, order, shape := descrField.FindStringSubmatch(text), orderField.FindStringSubmatch(text), shapeField.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return h, errors.New("the .npy header lacks descr, fortran_order or shape")
	}
	if h.DType, err = parseDType(descr[1], descr[2], descr[3]); err != nil {
		return h, err
	}
	h.Fortran = order[1] == "True"
	room := math.MaxInt / 16 / h.DType.Size // what is left before a size in bytes overflows
	for field := range strings.FieldsSeq(strings.ReplaceAll(shape[1], ",", " ")) {
		side, err := strconv.Atoi(strings.TrimSuffix(field, "L")) // Python 2 wrote 7L
		if err != nil || side < 0 || side > room {
			return h, fmt.Errorf("the .npy header has the impossible shape (%.80s)", shape[1])
		}
		room /= max(side, 1)
		h.Shape = append(h.Shape, side)
	}
	return h, nil
}

var numberSizes = map[Kind][]int{Bool: {1}, Int: {1, 2, 4, 8}, Uint: {1, 2, 4, 8}, Float: {2, 4, 8}}

func parseDType(order, kind, digits string) (DType, error) {
	switch kind {
	case "":
		return DType{}, errors.New("the array has named fields: save a plain numeric array instead")
	case "O":
		return DType{}, errors.New("the array holds pickled Python objects: convert it with astype(float) and save it again")
	}
	size, err := strconv.ParseUint(digits, 10, 24)
	t := DType{Kind: Kind(kind[0]), Size: int(size), BigEndian: order == ">"}
	if err != nil || size == 0 || !t.isText() && !slices.Contains(numberSizes[t.Kind], t.Size) {
		return t, fmt.Errorf("arrays of dtype %.20s are not supported: use integers, or floats of up to 64 bits", order+kind+digits)
	}
	if t.Kind == Unicode {
		t.Size *= 4
	}
	return t, nil
}

func (t DType) isText() bool { return t.Kind == Bytes || t.Kind == Unicode }
