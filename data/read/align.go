package read

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/text"
	"github.com/gpufit/gpufit/internal/plain"
)

// align chooses the result's columns and maps each part's onto them. Named
// columns are joined by name.
func (l *loader) align() error {
	schema, first := &l.set.Schema, l.parts[0]
	if l.Like != nil {
		for _, p := range l.parts {
			if err := l.alignToModel(p); err != nil {
				return fileError{p.path, err}
			}
		}
		return nil
	}
	schema.Columns, schema.Width = slices.Clip(first.columns), first.cols
	var places map[string]int32
	for _, p := range l.parts[1:] {
		switch {
		case p.columns != nil && first.columns != nil:
			if slices.Equal(p.columns, first.columns) {
				continue
			}
			if places == nil {
				places = positions(first.columns)
			}
			p.mapping = make([]int32, p.cols)
			for c, name := range p.columns {
				if _, ok := places[name]; !ok {
					places[name], schema.Columns = int32(len(schema.Columns)), append(schema.Columns, name)
				}
				p.mapping[c] = places[name]
			}
			schema.Width = len(schema.Columns)
		case p.open && first.open:
			schema.Width = max(schema.Width, p.cols)
		case p.cols != first.cols:
			return fmt.Errorf("%s has %s, but %s has %d", displayName(p.path), plain.Count(p.cols, "column"), displayName(first.path), first.cols)
		}
	}
	return nil
}

// positions returns the first position of each name.
func positions(names []string) map[string]int32 {
	places := make(map[string]int32, len(names))
	for i, name := range slices.Backward(names) {
		places[name] = int32(i)
	}
	return places
}

func (l *loader) alignToModel(p *part) error {
	like := l.Like
	if p.columns != nil && like.Columns != nil && !like.Numbered {
		if slices.Equal(p.columns, like.Columns) {
			return nil
		}
		places, known := positions(like.Columns), 0
		p.mapping = dropAll(p.cols)
		for c, name := range p.columns {
			if place, ok := places[name]; ok {
				p.mapping[c] = place
				known++
			}
		}
		if known < like.Width && p.dense != nil {
			absent := slices.IndexFunc(like.Columns, func(name string) bool { return !slices.Contains(p.columns, name) })
			if absent >= 0 {
				return fmt.Errorf("it lacks the model's column %s", quote(like.Columns[absent]))
			}
		}
		if known == 0 {
			return fmt.Errorf("none of its %d words or columns is among the model's, which start with %s", p.cols, quote(like.Column(0)))
		}
		return nil
	}
	width := max(like.InputWidth, like.Width)
	switch {
	case p.open || p.cols == width:
	case p.words:
		return fmt.Errorf("it has %d words, but the model was fitted to %d; pass --vocab to match them by name", p.cols, width)
	case p.rows == width:
		return fmt.Errorf("it is %d×%d, but the model was fitted to %d columns; does it need --transpose?", p.rows, p.cols, width)
	default:
		return fmt.Errorf("it has %d columns, but the model was fitted to %d", p.cols, width)
	}
	if like.InputColumns == nil && p.cols <= like.Width {
		return nil
	}
	p.mapping = dropAll(p.cols)
	for place := range like.Width {
		c := place
		if place < len(like.InputColumns) {
			c = int(like.InputColumns[place])
		}
		if c < p.cols {
			p.mapping[c] = int32(place)
		}
	}
	return nil
}

func dropAll(cols int) []int32 { return slices.Repeat([]int32{-1}, cols) }

// narrow keeps only the given columns of the result, in that order.
func (l *loader) narrow(kept []uint32) {
	schema := &l.set.Schema
	places, names, inputs := dropAll(schema.Width), make([]string, len(kept)), slices.Clone(kept)
	for place, c := range kept {
		places[c], names[place] = int32(place), schema.Column(int(c))
		if schema.InputColumns != nil {
			inputs[place] = schema.InputColumns[c]
		}
	}
	for _, p := range l.parts {
		if p.mapping == nil {
			p.mapping = slices.Clone(places)
			continue
		}
		for c, place := range p.mapping {
			if place >= 0 {
				p.mapping[c] = places[place]
			}
		}
	}
	schema.Numbered = schema.Numbered || schema.Columns == nil
	schema.InputWidth = max(schema.InputWidth, schema.Width)
	schema.Columns, schema.InputColumns, schema.Width = names, inputs, len(kept)
}

// selectColumns applies Columns and Exclude to matrices. Tables apply them
// as they are read.
func (l *loader) selectColumns() error {
	if l.Like != nil || len(l.Columns)+len(l.Exclude) == 0 || l.parts[0].format.isTable() {
		return nil
	}
	schema := &l.set.Schema
	names := schema.Columns
	if names == nil {
		names = numbersFromOne(schema.Width)
	}
	chosen, err := findColumns(names, l.Columns, "--columns")
	if err != nil {
		return err
	}
	excluded, err := findColumns(names, l.Exclude, "--exclude")
	if err != nil {
		return err
	}
	var kept []uint32
	for c := range names {
		if (chosen == nil || slices.Contains(chosen, c)) && !slices.Contains(excluded, c) {
			kept = append(kept, uint32(c))
		}
	}
	l.narrow(kept)
	return nil
}

func numbersFromOne(n int) []string {
	names := make([]string, n)
	for c := range names {
		names[c] = strconv.Itoa(c + 1)
	}
	return names
}

// prune drops the columns that the user's limits and stop words rule out.
func (l *loader) prune() error {
	if !l.prunes() {
		return nil
	}
	offsets, _, err := l.measure(false)
	if err != nil {
		return err
	}
	tally := text.NewTally(l.set.Schema.Width)
	for lo, hi := range windows(offsets) {
		m, err := l.sparse(offsets, lo, hi)
		if err != nil {
			return err
		}
		tally.Add(&data.Set{Sparse: m})
	}
	kept, err := tally.Choose(&l.set.Schema, l.limits(), l.Tokenizer.StopWords)
	if err == nil {
		l.narrow(kept)
	}
	return err
}
