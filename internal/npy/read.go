package npy

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/internal/raw"
)

// chunk is the number of elements converted at a time.
const chunk = 1 << 14

// Reader reads the values of one array.
type Reader struct {
	Header
	src     io.Reader
	sized   bool  // the stream is known to hold all that the header promises
	done    int64 // bytes of values read
	scratch []uint64
}

// NewReader reads the header from src. size is the true length of the stream,
// or negative where that is unknown or only claimed, as in a compressed file.
func NewReader(src io.Reader, size int64) (*Reader, error) {
	h, err := readHeader(src)
	if err != nil {
		return nil, err
	}
	r := &Reader{Header: h, src: src, sized: size >= 0}
	if r.sized && size-h.Offset < int64(h.Len())*int64(h.DType.Size) {
		return nil, r.truncated(size - h.Offset)
	}
	return r, nil
}

func (r *Reader) truncated(bytes int64) error {
	return fmt.Errorf("the .npy file is truncated: its header promises %d values, but it holds %d", r.Len(), bytes/int64(r.DType.Size))
}

func (r *Reader) fill(b []byte) error {
	n, err := io.ReadFull(r.src, b)
	r.done += int64(n)
	if ranOut(err) {
		return r.truncated(r.done)
	}
	return err
}

// Read returns the whole array in row-major order. A value that T cannot hold
// is an error: one out of range, or a fraction where T is an integer type.
func Read[T raw.Number](r *Reader) ([]T, error) {
	values, err := gather(r, r.Len(), func(dst []T) error { return Next(r, dst) })
	if err != nil || !r.Fortran || len(r.Shape) < 2 || len(values) == 0 {
		return values, err
	}
	return rowMajor(values, r.Shape), nil
}

// gather reads n elements through next. Where the stream's size is unknown, it
// allocates at most four times what has already arrived.
func gather[T any](r *Reader, n int, next func([]T) error) ([]T, error) {
	shift := 0
	for !r.sized && n>>shift > chunk {
		shift += 2
	}
	var values []T
	for ; shift >= 0; shift -= 2 {
		grown := make([]T, n>>shift)
		if err := next(grown[copy(grown, values):]); err != nil {
			return nil, err
		}
		values = grown
	}
	return values, nil
}

// Next fills dst with the next values in the order of the file, converted as
// by Read. It serves arrays too large to hold.
func Next[T raw.Number](r *Reader, dst []T) error {
	t := r.DType
	if t.isText() {
		return errors.New("the array holds text, not numbers")
	}
	if int64(len(dst)) > int64(r.Len())-r.done/int64(t.Size) {
		return io.ErrUnexpectedEOF
	}
	if t == TypeOf[T]() {
		return r.fill(raw.Bytes(dst))
	}
	if n := min(len(dst), chunk); len(r.scratch) < n {
		r.scratch = make([]uint64, n)
	}
	for part := range slices.Chunk(dst, chunk) {
		stored := raw.Bytes(r.scratch)[:len(part)*t.Size]
		if err := r.fill(stored); err != nil {
			return err
		}
		if t.BigEndian {
			swapBytes(stored, t.Size)
		}
		if err := decode(part, stored, t); err != nil {
			return err
		}
	}
	return nil
}

// Strings returns the elements of a byte-string or Unicode array in the order
// of the file. A scalar gives one.
func (r *Reader) Strings() ([]string, error) {
	if !r.DType.isText() {
		return nil, errors.New("the array holds numbers, not text")
	}
	stored, err := gather(r, r.Len()*r.DType.Size, r.fill)
	if err != nil {
		return nil, err
	}
	out := make([]string, 0, r.Len())
	for element := range slices.Chunk(stored, r.DType.Size) {
		text := string(element)
		if r.DType.Kind == Unicode {
			if r.DType.BigEndian {
				swapBytes(element, 4)
			}
			text = string(raw.Values[rune](element))
		}
		out = append(out, strings.TrimRight(text, "\x00"))
	}
	return out, nil
}

// rowMajor reorders a column-major array. Each plane of the first and last
// axes is transposed in tiles that stay in the cache.
func rowMajor[T any](src []T, shape []int) []T {
	const tile = 32
	dst := make([]T, len(src))
	rows, cols, middle := shape[0], shape[len(shape)-1], shape[1:len(shape)-1]
	planes := len(src) / (rows * cols)
	for from := range planes {
		to, rest := 0, from
		for _, side := range middle {
			to, rest = to*side+rest%side, rest/side
		}
		for r0 := 0; r0 < rows; r0 += tile {
			for c0 := 0; c0 < cols; c0 += tile {
				for r := r0; r < min(r0+tile, rows); r++ {
					for c := c0; c < min(c0+tile, cols); c++ {
						dst[(r*planes+to)*cols+c] = src[(c*planes+from)*rows+r]
					}
				}
			}
		}
	}
	return dst
}
