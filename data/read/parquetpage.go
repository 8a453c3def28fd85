package read

import (
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// pageReader goes through the pages of one column of a Parquet file.
type pageReader struct {
	groups []parquet.RowGroup
	index  int
	pages  parquet.Pages
	page   parquet.Page
	// While sampling, pages are kept, and they are given again after it.
	sampling bool
	kept     []parquet.Page
}

// nextPage returns nil after the last page. The page before is no longer valid.
func (r *pageReader) nextPage() (_ parquet.Page, err error) {
	parquet.Release(r.page)
	if r.page = nil; !r.sampling && len(r.kept) > 0 {
		r.page, r.kept = r.kept[0], r.kept[1:]
	}
	for r.page == nil && (r.pages != nil || len(r.groups) > 0) {
		if r.pages == nil {
			r.pages, r.groups = r.groups[0].ColumnChunks()[r.index].Pages(), r.groups[1:]
		}
		if r.page, err = r.pages.ReadPage(); errors.Is(err, io.EOF) {
			err, r.pages = r.pages.Close(), nil
		} else if err == nil && r.sampling {
			parquet.Retain(r.page)
			r.kept = append(r.kept, r.page)
		}
		if err != nil {
			return nil, damaged("Parquet", err)
		}
	}
	return r.page, nil
}

func (r *pageReader) close() {
	for _, page := range append(r.kept, r.page) {
		parquet.Release(page)
	}
	if r.pages != nil {
		_ = r.pages.Close() // It was only read.
	}
	*r = pageReader{}
}

// isBare reports whether the field's numbers are stored as they are.
func (f *field) isBare() bool {
	whole, isWhole := f.logical.(*format.IntType)
	return f.logical == nil || isWhole && whole.IsSigned
}

// bareNumbers returns the values of a page of a bare field, with NaN for a null. It reuses space.
func (f *field) bareNumbers(space []float32, page parquet.Page) []float32 {
	stored := page.Data()
	values, present := slices.Grow(space[:0], int(page.NumValues())), int(page.NumValues()-page.NumNulls())
	var places []int32
	if dictionary := page.Dictionary(); dictionary != nil {
		places, stored = stored.Int32()[:present], dictionary.Page().Data()
	}
	switch f.kind {
	case parquet.Double:
		values = appendStored(values, stored.Double(), places, present)
	case parquet.Float:
		values = appendStored(values, stored.Float(), places, present)
	case parquet.Int32:
		values = appendStored(values, stored.Int32(), places, present)
	default:
		values = appendStored(values, stored.Int64(), places, present)
	}
	values = values[:page.NumValues()]
	for i, levels := len(values)-1, page.DefinitionLevels(); i >= present; i-- {
		if int(levels[i]) < f.depth {
			values[i] = nan
		} else {
			present--
			values[i] = values[present]
		}
	}
	return values
}

// appendStored appends the values at the given places, or else the first n.
func appendStored[T int32 | int64 | float32 | float64](values []float32, stored []T, places []int32, n int) []float32 {
	if places == nil {
		for _, v := range stored[:n] {
			values = append(values, float32(v))
		}
	}
	for _, place := range places {
		values = append(values, float32(stored[place]))
	}
	return values
}
