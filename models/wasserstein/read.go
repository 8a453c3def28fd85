package wasserstein

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/internal/num"
)

// readBins reads a matrix with a row for each column of set and, if it is
// square, a column for each too.
func readBins(path string, set *data.Set, square bool) (m *data.Dense, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".npy":
		m, err = readArray(file)
	case ".csv", ".tsv", ".txt":
		m, err = readTable(file, set, square)
	default:
		err = errors.New("its name must end in .csv, .tsv, .txt or .npy")
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func readArray(file io.Reader) (*data.Dense, error) {
	r, err := npy.NewReader(file, -1)
	if err != nil {
		return nil, err
	}
	if len(r.Shape) != 1 && len(r.Shape) != 2 {
		return nil, fmt.Errorf("the array has shape %v, and is not a matrix", r.Shape)
	}
	values, err := npy.Read[float32](r)
	return &data.Dense{Rows: r.Shape[0], Cols: append(slices.Clone(r.Shape), 1)[1], Values: values}, err
}

// nameHeadings head a column that names or numbers the bins, and is no coordinate.
var nameHeadings = []string{"", "unnamed: 0", "id", "index", "bin", "name", "column"}

// readTable reads text that may have a header and a first column of names. One
// row too many is a header. Named bins are matched with set's columns.
func readTable(file io.Reader, set *data.Set, square bool) (*data.Dense, error) {
	bins := set.Cols()
	t, err := scanTable(file, bins+1)
	if err != nil {
		return nil, err
	}
	header := t.top
	if first, err := t.numbers(t.top[1:]); len(t.rest) == bins-1 && err == nil {
		header, t.left, t.rest = nil, append([]string{t.top[0]}, t.left...), append([][]float32{first}, t.rest...)
	}
	if len(t.rest) != bins {
		return nil, fmt.Errorf("it must have one row of numbers for each of the input's %d columns, and may have a header", bins)
	}
	left, err := t.numbers(t.left)
	named, width := len(t.top) == bins+1, len(t.top)
	if !square {
		named = width > 1 && (err != nil || slices.Contains(nameHeadings, strings.ToLower(t.top[0])) || namesColumns(t.left, set))
	}
	var rowNames, colNames []string
	if named {
		rowNames, width = t.left, width-1
	} else if err != nil {
		return nil, fmt.Errorf("its first column: %w", err)
	}
	if square && width != bins {
		return nil, fmt.Errorf("it has %d columns, but the input has %d", width, bins)
	}
	if square && header != nil {
		colNames = header[len(header)-width:]
	}
	if square && colNames == nil {
		colNames = rowNames
	} else if rowNames == nil {
		rowNames = colNames
	}
	rows, rowsErr := matchBins(rowNames, bins, set)
	cols, colsErr := matchBins(colNames, width, set)
	if rowsErr != nil || colsErr != nil {
		return nil, cmp.Or(rowsErr, colsErr)
	}
	m := data.NewDense(bins, width)
	for i, row := range rows {
		values := t.rest[row]
		if !named {
			values = append([]float32{left[row]}, values...)
		}
		for j, col := range cols {
			m.Row(i)[j] = values[col]
		}
	}
	return m, nil
}

// namesColumns reports whether names are those of set's columns, in any order.
func namesColumns(names []string, set *data.Set) bool {
	return !set.Schema.Numbered && slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(set.Schema.Columns)))
}

// matchBins returns the place among n names of each of set's columns. Where
// either side has no names, or the names only count, that is its own place.
func matchBins(names []string, n int, set *data.Set) ([]int, error) {
	found, byName, counts := num.UpTo[int](n), map[string]int{}, true
	for i, name := range names {
		byName[strings.ToLower(name)] = i
		counts = counts && (name == strconv.Itoa(i) || strings.TrimLeft(name, "VX") == strconv.Itoa(i+1))
	}
	if names == nil || set.Schema.Columns == nil || set.Schema.Numbered || counts && !namesColumns(names, set) {
		return found, nil
	}
	for i, column := range set.Schema.Columns {
		place, ok := byName[strings.ToLower(column)]
		if len(byName) < n { // Some differ only in case.
			place = slices.Index(names, column)
			ok = place >= 0
		}
		if !ok {
			return nil, fmt.Errorf("it names its bins, but none as the input's column %q", column)
		}
		found[i] = place
	}
	return found, nil
}
