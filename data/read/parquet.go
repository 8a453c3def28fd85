package read

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
)

// field is a leaf of a Parquet schema. As in JSON, a list of numbers becomes
// several columns of the table and a list of strings becomes one.
type field struct {
	name    string
	kind    parquet.Kind
	logical format.LogicalTypeValue
	// depth is the definition level of a value that is there, and fixedBytes its size if that is fixed.
	depth, fixedBytes int
	// list is set for a repeated field, and numeric for numbers.
	list, numeric bool
	// first and width place the field among the table's columns. spelled is
	// set where numbers are needed as text too.
	first, width int
	spelled      bool
	// between joins a list's strings: a semicolon for classes, and otherwise as the loader's betweenStrings says.
	between byte

	// The field's place in the file, and its values read ahead.
	pageReader
	reader parquet.ValueReader
	buffer []parquet.Value
	ahead  []parquet.Value
	// decoded holds a page of a bare field, of which numbers are still to come.
	decoded, numbers []float32

	// The current batch: values for a plain field, and otherwise cells whose
	// text is in arena.
	values []float32
	cells  []cell
	arena  []byte
}

var errFewRows = errors.New("a column has fewer rows than the file promises")

func (l *loader) readParquet(in *stream) (_ *part, err error) {
	defer guard(&err, "Parquet")
	content, err := in.randomAccess()
	if err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), boundedCodecs())
	if err != nil {
		return nil, fmt.Errorf("it is truncated, or not a Parquet file: %w", err)
	}
	fields := leaves(file.Root(), "", false)
	if err := checkPages(file, fields); err != nil {
		return nil, err
	}
	for _, f := range fields {
		f.groups, f.sampling, f.between = file.RowGroups(), true, l.betweenStrings()
		defer f.close()
	}
	t, err := sampleParquet(fields, int(min(file.NumRows(), 200)))
	if err != nil {
		return nil, err
	}
	metadata, _ := file.Lookup("pandas")
	index := findRangeIndex(metadata)
	index.addTo(t)
	p, err := l.makePlan(t, Parquet)
	if err != nil {
		return nil, err
	}
	used, onlyNumbers := p.used(), p.onlyNumbers()
	fields = slices.DeleteFunc(fields, func(f *field) bool { return !slices.Contains(used[f.first:f.first+f.width], true) })
	for _, f := range fields {
		f.sampling, f.reader, f.ahead = false, nil, nil
		f.spelled = slices.Contains(onlyNumbers[f.first:f.first+f.width], false)
		if f.first == p.role[roleLabel] {
			f.between = ';'
		}
	}
	sink := l.newSink(p)
	return sink.finish(l.readFields(fields, index, file.NumRows(), sink))
}

// leaves returns the fields under a node, without the levels that only wrap a list's items.
func leaves(node *parquet.Column, name string, list bool) (fields []*field) {
	list = list || node.Repeated()
	if node.Leaf() {
		f := &field{name: name, kind: node.Type().Kind(), depth: node.MaxDefinitionLevel(), list: list, width: 1, spelled: true}
		if f.index = node.Index(); f.kind == parquet.FixedLenByteArray {
			f.fixedBytes = node.Type().Length()
		}
		if logical := node.Type().LogicalType(); logical != nil {
			f.logical = logical.Value
		}
		switch f.logical.(type) {
		case nil, *format.IntType, *format.Float16Type, *format.DecimalType:
			f.numeric = f.logical != nil || slices.Contains([]parquet.Kind{parquet.Int32, parquet.Int64, parquet.Float, parquet.Double}, f.kind)
		}
		return []*field{f}
	}
	for _, child := range node.Columns() {
		childName := strings.TrimPrefix(name+"."+child.Name(), ".")
		if name != "" && len(node.Columns()) == 1 && (child.Repeated() || node.Repeated()) {
			childName = name
		}
		fields = append(fields, leaves(child, childName, list)...)
	}
	return fields
}

// fill reads ahead, and reports whether any value is left.
func (f *field) fill() (bool, error) {
	for len(f.ahead) == 0 {
		if f.reader == nil {
			page, err := f.nextPage()
			if page == nil {
				return false, err
			}
			f.reader = page.Values()
			f.buffer = slices.Grow(f.buffer[:0], 256)[:256]
		}
		n, err := f.reader.ReadValues(f.buffer)
		if f.ahead = f.buffer[:n]; errors.Is(err, io.EOF) && n == 0 {
			f.reader = nil
		} else if n == 0 {
			return false, damaged("Parquet", cmp.Or(err, io.ErrNoProgress))
		}
	}
	return true, nil
}

// row appends the cells of the field's next row, whose text is kept in arena.
func (f *field) row(cells []cell, arena *[]byte) ([]cell, error) {
	start, first := len(*arena), len(cells)
	for n := 0; n == 0 || f.list; n++ {
		if more, err := f.fill(); err != nil || !more && n == 0 {
			return nil, cmp.Or(err, errFewRows)
		} else if !more || n > 0 && f.ahead[0].RepetitionLevel() == 0 {
			break
		}
		v, from := f.ahead[0], len(*arena)
		f.ahead = f.ahead[1:]
		switch {
		case !f.numeric && n > 0:
			*arena = f.spell(append(*arena, f.between), v)
		case !f.numeric:
			*arena = f.spell(*arena, v)
		case v.IsNull():
			cells = append(cells, cell{})
		case f.spelled:
			*arena = f.spell(*arena, v)
			fallthrough
		default:
			cells = append(cells, cell{(*arena)[from:], f.number(&v), true})
		}
		if len(*arena)-start+32*(len(cells)-first) > maxRecordBytes {
			return nil, fmt.Errorf("a row is longer than the limit of %d MiB", maxRecordBytes>>20)
		}
	}
	if !f.numeric {
		cells = append(cells, cell{text: (*arena)[start:]})
	}
	return cells, nil
}

// sampleParquet reads the first rows, and gives each field its columns.
func sampleParquet(fields []*field, rows int) (*table, error) {
	if rows <= 0 {
		return nil, errors.New("it has no rows")
	}
	t := &table{unit: "row", rows: make([]sampleRow, rows)}
	var arena []byte
	for _, f := range fields {
		f.first = len(t.names)
		for r := range t.rows {
			cells, err := f.row(nil, &arena)
			if err != nil {
				return nil, err
			}
			row := &t.rows[r]
			row.line, row.cells = r+1, append(row.cells, make([]string, f.first-len(row.cells))...)
			for _, c := range cells {
				row.cells = append(row.cells, view(c.text))
			}
			if f.width = max(f.width, len(cells)); f.first+f.width > maxCells {
				return nil, fmt.Errorf("row %d has more than the limit of %d cells", r+1, maxCells)
			} else if len(arena) > 1<<24 || f.width > 1<<12 {
				if err := memory.CheckGrowth("the first rows"); err != nil {
					return nil, err
				}
			}
		}
		if t.names = append(t.names, f.name); f.list && f.numeric {
			t.names = t.names[:f.first]
			for i := range f.width {
				t.names = append(t.names, fmt.Sprintf("%s[%d]", f.name, i))
			}
		}
	}
	return t, nil
}

// readFields reads all the rows in batches, with the fields of each in parallel.
func (l *loader) readFields(fields []*field, index *rangeIndex, rows int64, sink *tableSink) error {
	cells, errs := make([]cell, len(sink.plan.names)), make([]error, len(fields))
	size := min(max(1<<16/len(cells), 16), 2040)
	for done := 0; int64(done) < rows; done += size {
		n := int(min(int64(size), rows-int64(done)))
		parallel.For(l.threads, len(fields), func(_, i int) { errs[i] = fields[i].read(done, n) })
		if err := cmp.Or(cmp.Or(errs...), l.mayGoOn()); err != nil {
			return err
		}
		b := sink.plan.newBatch(n)
		for r := range n {
			for _, f := range fields {
				if f.isPlain() {
					cells[f.first].value, cells[f.first].isNumber = f.values[r], true
				} else {
					copy(cells[f.first:], f.cells[r*f.width:(r+1)*f.width])
				}
			}
			if index != nil {
				cells[len(cells)-1] = cell{text: []byte(index.at(done + r))}
			}
			b.add(cells, done+r+1)
		}
		if err := sink.use(b); err != nil {
			return err
		}
	}
	return nil
}

// isPlain reports whether the field is one number a row, needed only as that.
func (f *field) isPlain() bool { return f.numeric && !f.list && !f.spelled }

// read takes the field's next n rows, which follow done rows.
func (f *field) read(done, n int) (err error) {
	defer guard(&err, "Parquet")
	if f.isPlain() && f.isBare() {
		return f.readBare(n)
	} else if f.isPlain() {
		return f.readValues(n)
	}
	f.cells, f.arena = f.cells[:0], f.arena[:0]
	for r := range n {
		f.cells, err = f.row(f.cells, &f.arena)
		switch absent := (r+1)*f.width - len(f.cells); {
		case err != nil:
		case absent < 0:
			err = fmt.Errorf("the list has %d numbers, but those of the first rows have %d", f.width-absent, f.width)
		case !f.numeric && !utf8.Valid(f.cells[r].text):
			err = errors.New("it is not UTF-8 text")
		default:
			f.cells = append(f.cells, make([]cell, absent)...)
		}
		if err != nil {
			return fmt.Errorf("row %d, column %s: %w", done+r+1, quote(f.name), err)
		}
	}
	return nil
}

// readBare is readValues a page at a time.
func (f *field) readBare(n int) error {
	for f.values = f.values[:0]; len(f.values) < n; {
		if len(f.numbers) == 0 {
			page, err := f.nextPage()
			if page == nil {
				return cmp.Or(err, errFewRows)
			}
			f.decoded = f.bareNumbers(f.decoded, page)
			f.numbers = f.decoded
		}
		taken := min(len(f.numbers), n-len(f.values))
		f.values, f.numbers = append(f.values, f.numbers[:taken]...), f.numbers[taken:]
	}
	return nil
}

func (f *field) readValues(n int) error {
	for f.values = f.values[:0]; len(f.values) < n; {
		if more, err := f.fill(); !more {
			return cmp.Or(err, errFewRows)
		}
		taken := f.ahead[:min(len(f.ahead), n-len(f.values))]
		for i := range taken {
			f.values = append(f.values, f.number(&taken[i]))
		}
		f.ahead = f.ahead[len(taken):]
	}
	return nil
}
