package read

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/raw"
)

// pieceValues is how many values of an array are streamed at a time.
const pieceValues = 1 << 17

func (l *loader) readNPY(in *stream) (*part, error) {
	size := int64(-1)
	if in.file != nil {
		size = in.size
	}
	r, err := npy.NewReader(in, size)
	if err != nil {
		return nil, err
	}
	return l.readArray(in, r, l.transposes(NPY))
}

// readArray reads a dense array. Its first axis is the rows, and the others are
// flattened into the columns. in is nil where the array is a member of an archive.
func (l *loader) readArray(in *stream, r *npy.Reader, transpose bool) (*part, error) {
	if len(r.Shape) == 0 || r.Len() == 0 {
		return nil, fmt.Errorf("an array of shape %v has no rows to fit", r.Shape)
	}
	if transpose {
		if len(r.Shape) != 2 {
			return nil, fmt.Errorf("--transpose needs a matrix, not an array of shape %v", r.Shape)
		}
		r.Shape, r.Fortran = []int{r.Shape[1], r.Shape[0]}, !r.Fortran
	}
	rows := r.Shape[0]
	p := &part{cols: r.Len() / rows}
	if max(rows, p.cols) > maxSide {
		return nil, fmt.Errorf("an array of shape %v is over the limit of %d rows or columns", r.Shape, maxSide)
	}
	if l.shaped != nil {
		if err := l.shaped(r.Shape); err != nil {
			return nil, err
		}
	} else if len(r.Shape) > 2 {
		l.notice("an array of shape %v is read as %d rows of %d columns", r.Shape, rows, p.cols)
	}
	for p.rows < rows {
		var values []float32
		var err error
		switch {
		case l.wantsSparse() && !r.Fortran && p.cols <= pieceValues:
			values = make([]float32, min(pieceValues/p.cols, rows-p.rows)*p.cols)
			err = npy.Next(r, values)
		case !r.Fortran && l.onDisk(4*int64(r.Len())):
			values, err = l.mapArray(in, r)
		case r.Fortran && l.onDisk(4*int64(r.Len())) && 8*int64(r.Len()) > memory.Free():
			err = errors.New("it is stored by columns, and too large to reorder in memory; save numpy.ascontiguousarray of the matrix to fit")
		default:
			values, err = npy.Read[float32](r)
		}
		if err = cmp.Or(err, l.checkValues(p, values), l.mayGoOn()); err != nil {
			return nil, err
		}
		if err := l.addDense(p, values); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// archive is the arrays of an .npz file, by name.
type archive map[string]*zip.File

func (a archive) open(name string) (*npy.Reader, error) {
	member := a[name]
	if member == nil {
		return nil, fmt.Errorf("the archive has no %q array", name)
	}
	content, err := member.Open()
	if err != nil {
		return nil, err
	}
	return npy.NewReader(&checkedMember{content, member.UncompressedSize64}, -1)
}

// checkedMember reads on to the end of a zip member with its last bytes, since
// only then is its checksum verified.
type checkedMember struct {
	io.Reader
	left uint64
}

func (m *checkedMember) Read(b []byte) (int, error) {
	n, err := m.Reader.Read(b)
	if m.left -= uint64(n); m.left == 0 && err == nil {
		_, err = io.Copy(io.Discard, m.Reader)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, damaged("zip", err)
	}
	return n, err
}

func readMember[T raw.Number](a archive, name string) ([]T, error) {
	r, err := a.open(name)
	if err != nil {
		return nil, err
	}
	if err := memory.CheckMachine(fmt.Sprintf("its %q array of shape %v", name, r.Shape), int64(r.Len())*int64(raw.Size[T]())); err != nil {
		return nil, err
	}
	return npy.Read[T](r)
}

// readNPZ reads a SciPy sparse matrix, or one array of a NumPy archive.
func (l *loader) readNPZ(in *stream) (*part, error) {
	file, err := in.randomAccess()
	if err != nil {
		return nil, err
	}
	z, err := zip.NewReader(file, file.Size())
	if err != nil {
		return nil, fmt.Errorf("it is truncated, or not an .npz archive: %w", err)
	}
	z.RegisterDecompressor(zip.Deflate, flate.NewReader)
	a := archive{}
	for _, member := range z.File {
		if name, ok := strings.CutSuffix(member.Name, ".npy"); ok {
			a[name] = member
		} else if member.Name == "manifest.json" {
			return nil, errors.New("it is a model, not data")
		}
	}
	if a["format"] != nil && a["shape"] != nil {
		return l.readScipy(a)
	}
	names, name := slices.Sorted(maps.Keys(a)), l.Sheet
	switch {
	case len(names) == 0:
		return nil, errors.New("it is a zip archive with no NumPy arrays; unpack it first")
	case name == "" && len(names) == 1:
		name = names[0]
	case a[name] == nil:
		return nil, fmt.Errorf("choose one of its arrays with --sheet: %s", listOf(names, 20))
	}
	r, err := a.open(name)
	if err != nil {
		return nil, err
	}
	return l.readArray(nil, r, l.transposes(NPZ))
}

// places yields the rows or columns of a sparse matrix's entries, a piece at a time.
type places func(dst []int64) error

// listed returns the places that an array lists, one for each of n entries.
func (a archive) listed(name string, n int) (places, error) {
	r, err := a.open(name)
	if err == nil && r.Len() != n {
		err = fmt.Errorf("the %q array has %d entries, but \"data\" has %d", name, r.Len(), n)
	}
	return func(dst []int64) error { return npy.Next(r, dst) }, err
}

// compressed returns the places that indptr gives to n entries on a side.
func (a archive) compressed(side int64, n int) (places, error) {
	starts, err := readMember[int64](a, "indptr")
	if err != nil {
		return nil, err
	}
	if int64(len(starts)) != side+1 || starts[0] != 0 || starts[side] != int64(n) || !slices.IsSorted(starts) {
		return nil, fmt.Errorf("the \"indptr\" array is not %d ascending offsets from 0 to %d", side+1, n)
	}
	var place, entry int64
	return func(dst []int64) error {
		for i := range dst {
			for entry >= starts[place+1] {
				place++
			}
			dst[i] = place
			entry++
		}
		return nil
	}, nil
}

// paired returns the rows and columns that a 2×n "coords" array lists.
func (a archive) paired(n int) (rows, cols places, err error) {
	coords, err := readMember[int32](a, "coords")
	if err == nil && len(coords) != 2*n {
		err = fmt.Errorf("the \"coords\" array has %d entries, but \"data\" has %d", len(coords), n)
	}
	from := func(at int) places {
		return func(dst []int64) error {
			for i := range dst {
				dst[i] = int64(coords[at+i])
			}
			at += len(dst)
			return nil
		}
	}
	return from(0), from(n), err
}

// layout returns the rows and columns of the n entries of a matrix.
func (a archive) layout(shape []int64, n int) (rows, cols places, err error) {
	r, err := a.open("format")
	if err != nil {
		return nil, nil, err
	}
	if r.Len()*r.DType.Size > 64 {
		return nil, nil, errors.New(`its "format" array is not the name of a format`)
	}
	format, err := r.Strings()
	if err != nil {
		return nil, nil, err
	}
	var errRows, errCols error
	switch name := strings.Join(format, ""); {
	case name == "csr":
		rows, errRows = a.compressed(shape[0], n)
		cols, errCols = a.listed("indices", n)
	case name == "csc":
		rows, errRows = a.listed("indices", n)
		cols, errCols = a.compressed(shape[1], n)
	case name == "coo" && a["coords"] != nil:
		return a.paired(n)
	case name == "coo":
		rows, errRows = a.listed("row", n)
		cols, errCols = a.listed("col", n)
	default:
		return nil, nil, fmt.Errorf("a %s matrix is not read; convert it with tocsr() before saving", quote(name))
	}
	return rows, cols, cmp.Or(errRows, errCols)
}

func (l *loader) readScipy(a archive) (*part, error) {
	shape, err := readMember[int64](a, "shape")
	if err != nil {
		return nil, err
	}
	if len(shape) != 2 || slices.Min(shape) < 0 {
		return nil, errors.New("its shape is not that of a matrix")
	}
	values, err := a.open("data")
	if err != nil {
		return nil, err
	}
	if err := checkShape(shape[0], shape[1], int64(values.Len())); err != nil {
		return nil, err
	}
	rows, cols, err := a.layout(shape, values.Len())
	if err != nil {
		return nil, err
	}
	p := &part{rows: int(shape[0]), cols: int(shape[1])}
	if l.transposes(NPZ) {
		p.rows, p.cols, rows, cols = p.cols, p.rows, cols, rows
	}
	if err := checkRows(p.rows, int64(values.Len())); err != nil {
		return nil, err
	}
	return p, l.readEntries(p, rows, cols, values)
}

// readEntries streams three parallel arrays into a part's chunks.
func (l *loader) readEntries(p *part, rows, cols places, values *npy.Reader) error {
	type piece struct {
		rows, cols []int64
		values     []float32
	}
	left, pieces := values.Len(), make([]piece, l.threads)
	next := func(worker int) (piece, bool, error) {
		n, e := min(left, pieceValues), &pieces[worker]
		*e = piece{slices.Grow(e.rows[:0], n)[:n], slices.Grow(e.cols[:0], n)[:n], slices.Grow(e.values[:0], n)[:n]}
		left -= n
		var errs [3]error // each array inflates on its own
		fills := [3]func() error{
			func() error { return cols(e.cols) }, func() error { return npy.Next(values, e.values) }, func() error { return rows(e.rows) },
		}
		parallel.For(l.threads, len(fills), func(_, i int) { errs[i] = fills[i]() })
		return *e, n > 0, cmp.Or(errs[:]...)
	}
	return inOrder(l, next, func(e piece) (*chunk, error) {
		return pack(func(c *chunk) error {
			for i, v := range e.values {
				row, col := e.rows[i], e.cols[i]
				if uint64(row) >= uint64(p.rows) || uint64(col) >= uint64(p.cols) {
					return fmt.Errorf("an entry has index (%d, %d), outside the %d×%d matrix", row, col, p.rows, p.cols)
				}
				if !finite(v) {
					return fmt.Errorf("row %d, column %d is %v: values must be finite", row+1, col+1, v)
				}
				c.add(uint32(row), uint32(col), v)
			}
			return nil
		})
	}, func(c *chunk) error { return l.keep(p, c) })
}
