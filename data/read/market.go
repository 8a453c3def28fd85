package read

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/internal/plain"
)

const marketBanner = "%%matrixmarket"

// marketHeader is the banner and size line of a Matrix Market file.
type marketHeader struct {
	coordinates
	// array is set for a dense matrix, listed column by column.
	array bool
}

func readMarketHeader(in *stream) (h marketHeader, err error) {
	var line []byte
	for len(line) == 0 && err == nil {
		line, err = in.readLine()
	}
	banner := strings.Fields(strings.ToLower(string(line)))
	if len(banner) != 5 || banner[0] != marketBanner || banner[1] != "matrix" {
		return h, lineError(1, "expected a banner such as %q, found %s", "%%MatrixMarket matrix coordinate real general", quote(line))
	}
	mirror, known := map[string]float32{"general": 0, "symmetric": 1, "skew-symmetric": -1}[banner[4]]
	h.array, h.pattern, h.mirror = banner[2] == "array", banner[3] == "pattern", mirror
	if !known || !h.array && banner[2] != "coordinate" || !slices.Contains([]string{"real", "double", "integer", "unsigned-integer", "pattern"}, banner[3]) {
		return h, lineError(1, "a %q matrix cannot be read: it must be real, integer or pattern", strings.Join(banner[2:], " "))
	}
	for line = nil; len(line) == 0 || line[0] == '%'; {
		if line, err = in.readLine(); errors.Is(err, io.EOF) {
			return h, errors.New("the file ends before its size line: it is truncated")
		} else if err != nil {
			return h, err
		}
	}
	sizes, _ := parseSizes(line)
	if h.array && len(sizes) == 2 {
		sizes = append(sizes, 0)
	} else if h.array || len(sizes) != 3 {
		return h, lineError(in.line-1, "expected the matrix's size, found %s", quote(line))
	}
	h.rows, h.cols, h.entries, h.rowName, h.colName = sizes[0], sizes[1], sizes[2], "row", "column"
	if h.mirror != 0 && h.rows != h.cols {
		return h, lineError(in.line-1, "a %d×%d matrix cannot be symmetric", h.rows, h.cols)
	}
	return h, nil
}

// readMarket reads a Matrix Market file. The format does not say which side is
// the documents: the rows are, unless the vocabulary fits only them.
func (l *loader) readMarket(in *stream) (*part, error) {
	h, err := readMarketHeader(in)
	if err != nil {
		return nil, err
	}
	h.transpose = l.transposes(MatrixMarket)
	if words := int64(len(l.vocab)); l.vocab != nil && !l.Transpose && h.rows != h.cols && (words == h.rows || words == h.cols) {
		h.transpose = words == h.rows
		l.set.Schema.Transposed = h.transpose
	}
	p, err := l.readMarketBody(in, h)
	if err == nil && h.transpose {
		l.notice("transposed to %s of %s", plain.Count(p.rows, "row"), plain.Count(p.cols, "column"))
	} else if err == nil && l.vocab == nil && l.Like == nil {
		l.notice("%s of %s; pass --transpose if the columns are the documents or points", plain.Count(p.rows, "row"), plain.Count(p.cols, "column"))
	}
	return p, err
}

func (l *loader) readMarketBody(in *stream, h marketHeader) (*part, error) {
	if !h.array {
		return l.readCoordinates(in, h.coordinates)
	}
	if max(h.rows, h.cols) > maxSide || min(h.rows, h.cols) == 0 {
		return nil, fmt.Errorf("a dense matrix needs from 1 to %d rows and columns, not %d×%d", maxSide, h.rows, h.cols)
	}
	var blocks [][]float32
	err := eachBlock(l, in, wholeLines, parseValues, func(values []float32) error {
		blocks = append(blocks, values)
		return nil
	})
	if err != nil {
		return nil, err
	}
	values, rows, cols := slices.Concat(blocks...), int(h.rows), int(h.cols)
	if want := cmp.Or(int(h.mirror*h.mirror)*rows*(rows+int(h.mirror))/2, rows*cols); len(values) != want {
		return nil, fmt.Errorf("the file has %s, but its header promises %d", plain.Count(len(values), "value"), want)
	}
	if len(values) != rows*cols {
		values = fromTriangle(values, rows, h.mirror)
	}
	p := &part{cols: rows}
	if !h.transpose {
		p.cols, values = cols, transposed([][]float32{values}, cols, rows)
	}
	if err := l.checkValues(p, values); err != nil {
		return nil, err
	}
	return p, l.addDense(p, values)
}

// fromTriangle completes a column-major matrix from its lower triangle, which
// has no diagonal if the matrix is skew.
func fromTriangle(triangle []float32, n int, mirror float32) []float32 {
	full := make([]float32, n*n)
	for c := range n {
		for r := c + int(1-mirror)/2; r < n; r++ {
			full[r*n+c], full[c*n+r] = mirror*triangle[0], triangle[0]
			triangle = triangle[1:]
		}
	}
	return full
}

// parseValues reads numbers between white space.
func parseValues(b block) (values []float32, err error) {
	for i := 0; i < len(b.data); i++ {
		if b.data[i] <= ' ' {
			continue
		}
		v, end := scanNumber(b.data, i, '.')
		if word := firstWord(b.data[i:]); end == i && bytes.EqualFold(word, []byte("nan")) {
			v, end = nan, i+len(word)
		}
		if b.data[end] > ' ' {
			return nil, b.errorAt(i, "expected a finite number, found %s", quoteWord(b.data, i))
		}
		values, i = append(values, v), end
	}
	return values, nil
}
