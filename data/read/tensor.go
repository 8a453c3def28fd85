package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
)

// loadTensors is Load under WantTensors.
func loadTensors(ctx context.Context, inputs []string, opts Options) (*data.Set, error) {
	opts.WantTensors, opts.AllowMissing = false, true
	if opts.Like != nil && opts.Like.Tensors == nil {
		return Load(ctx, inputs, opts)
	}
	views, like, err := opts.tensorViews(inputs)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, v := range views {
		names = append(names, v.Name)
	}
	l := &loader{Options: opts, told: map[string]bool{}}
	var given []*viewInput
	for i, v := range views {
		if v.paths == nil {
			continue
		}
		own := opts.ofTensor(v, names, given == nil)
		if v.Set, err = loadTensor(ctx, v.paths, own, like[i], len(views) == 1); err != nil && v.Name != "" {
			err = fmt.Errorf("the view %s: %w", quote(v.Name), err)
		}
		if err != nil || len(views) == 1 {
			return v.Set, err
		}
		given = append(given, v)
	}
	if err := l.matchSlices(given); err != nil {
		return nil, err
	}
	parts := make([]data.ViewPart, len(views))
	for i, v := range views {
		if parts[i] = v.ViewPart; v.paths == nil {
			l.notice("no input holds the view %s, which is taken as missing", quote(v.Name))
			if parts[i], err = absentTensor(*like[i], max(len(given[0].Rows), given[0].Set.Rows())); err != nil {
				return nil, err
			}
		}
	}
	return data.JoinTensors(parts)
}

// tensorViews returns the model's views or else the inputs', with the model's tensor or nil for each.
func (o *Options) tensorViews(inputs []string) (views []*viewInput, like []*data.Tensor, err error) {
	var names []string
	add := func(name string, t *data.Tensor) {
		names, like, views = append(names, name), append(like, t), append(views, &viewInput{ViewPart: data.ViewPart{Name: name}})
	}
	for i := 0; o.Like != nil && i < len(o.Like.Tensors); i++ {
		add(o.Like.Tensors[i].Name, &o.Like.Tensors[i])
	}
	for _, input := range inputs {
		name, path := cutView(input)
		at := findColumn(names, name)
		switch {
		case o.Like != nil && len(names) == 1 && (name == "" || names[0] == ""):
			at = 0
		case o.Like != nil && name == "":
			return nil, nil, fileError{path, whichView(names)}
		case o.Like != nil && at < 0:
			return nil, nil, fmt.Errorf("the model has no view %s; its views are %s", quote(name), listOf(names, 20))
		case at < 0:
			at = len(names)
			add(name, nil)
		}
		views[at].paths = append(views[at].paths, path)
	}
	if bare := slices.Index(names, ""); bare >= 0 && len(names) > 1 && views[bare].paths != nil {
		return nil, nil, fmt.Errorf("say which view %s holds, as VIEW=FILE", displayName(views[bare].paths[0]))
	}
	if len(inputs) == 0 {
		err = errors.New("no input was given")
	}
	return views, like, err
}

// ofTensor returns the options that read one view. Those that describe the rows go to the first.
func (o Options) ofTensor(v *viewInput, names []string, first bool) Options {
	if o.Like = nil; v.Name == "" {
		return o
	}
	for _, option := range append(o.perView(), &o.Modes, &o.Shape, &o.Absent, &o.Value) {
		*option = valueFor(*option, v.Name, names)
	}
	if !first {
		o.describeNoRows(v.paths[0])
	}
	if tell := o.Notice; tell != nil {
		o.Notice = func(message string) { tell("view " + v.Name + ": " + message) }
	}
	return o
}

func isTNS(path string) bool { return filepath.Ext(plainName(path)) == ".tns" }

// loadTensor reads one view. A matrix that is alone stays a plain one.
func loadTensor(ctx context.Context, paths []string, o Options, like *data.Tensor, alone bool) (*data.Set, error) {
	format := cmp.Or(o.Format, formatByName(paths[0]))
	if isTNS(paths[0]) || format != NPY && format != NPZ && o.Shape == "" && (o.Modes != "" || like != nil && like.Listed) {
		return loadCells(ctx, paths, o, like)
	}
	modes, folded, absent := o.Modes, o.Shape, data.Absent(o.Absent)
	o.Modes, o.Shape, o.Absent, o.mayListCells = "", "", "", folded == "" && like == nil
	var sizes []int
	o.shaped = func(shape []int) error {
		if sizes != nil && !slices.Equal(sizes, shape[1:]) {
			return fmt.Errorf("its slices have shape %v, but the first input's have %v", shape[1:], sizes)
		}
		sizes = slices.Clone(shape[1:])
		return nil
	}
	if like != nil && like.Source != nil {
		o.Like = new(*like.Source)
		o.Like.Columns = like.SourceColumns
	}
	set, err := Load(ctx, paths, o)
	if err != nil {
		return nil, err
	}
	t, err := shapeTensor(set, sizes, modes, folded, like)
	if err == nil {
		t.Absent, err = absentFrom(set, absent, like)
	}
	if err != nil {
		return nil, fileError{paths[0], err}
	}
	if set.Missing = set.Missing || t.Absent == data.AbsentMissing; alone && len(t.Modes) == 1 && like == nil && modes == "" && absent == "" {
		return set, nil
	}
	t.Source, t.SourceColumns = new(set.Schema), set.Schema.Columns
	set.Schema = data.Schema{Width: set.Cols(), Tensors: []data.Tensor{t}}
	return set, nil
}

// cellKeys returns the columns that could be the modes of a long table, or nil where
// it is plainly a matrix. They hold recurring names or whole numbers, beside one value at most.
func (l *loader) cellKeys(p *plan) (keys []int) {
	const widest = 8
	if !l.mayListCells || p.numeric == nil || p.transpose || len(p.names) > widest {
		return nil
	}
	values, named := 0, false
	for c, kind := range p.kinds {
		switch {
		case kind.filled == 0 || c == p.role[roleLabel]:
		case 2*p.distinct(c) <= len(p.rows) && p.holdsNodes(c):
			keys, named = append(keys, c), named || !kind.numeric
		case slices.Contains(p.numeric, c):
			values++
		}
	}
	if len(keys) < 2 || values > 1 || values == 0 && !named {
		return nil
	}
	return keys
}

// absentFrom says what a matrix's absent cells are.
func absentFrom(set *data.Set, asked data.Absent, like *data.Tensor) (data.Absent, error) {
	switch {
	case set.Dense != nil && asked == data.AbsentZero && set.Missing:
		return "", errors.New("--absent is for the cells that a list leaves out, and this is an array, whose empty cells are missing")
	case set.Dense != nil:
		return "", nil
	case asked == "" && like != nil && like.Source != nil && like.Source.Format == set.Schema.Format && like.Source.Format != string(NPY):
		return like.Absent, nil
	}
	return asked, checkAbsent(asked)
}

// shapeTensor describes a matrix's columns by the sizes of its array, or by those that the user gives.
func shapeTensor(set *data.Set, sizes []int, modes, folded string, like *data.Tensor) (t data.Tensor, err error) {
	if folded != "" {
		sizes = nil
		for _, text := range strings.FieldsFunc(folded, func(r rune) bool { return strings.ContainsRune(",x× ", r) }) {
			size, err := strconv.Atoi(text)
			if err != nil || size < 1 {
				return t, fmt.Errorf("--shape takes the sizes of the modes after the first, such as 8,8, not %s", quote(folded))
			}
			sizes = append(sizes, size)
		}
	}
	switch t = data.NewTensor("", sizes...); {
	case like != nil && len(sizes) > 1 && !slices.Equal(sizes, like.Sizes()):
		return t, fmt.Errorf("its slices have shape %v, but the model's have %v", sizes, like.Sizes())
	case like != nil:
		t = data.Tensor{Name: like.Name, First: like.First, Modes: like.Modes}
	case len(sizes) < 2 && folded == "":
		t = set.Schema.AsTensors(set.Cols())[0]
	}
	if t.Cells() != float64(set.Cols()) {
		return t, fmt.Errorf("it has %d columns, but a slice of shape %v has %.0f cells", set.Cols(), t.Sizes(), t.Cells())
	}
	if modes != "" && like == nil {
		err = nameModes(&t, strings.Split(modes, ","))
	}
	return t, cmp.Or(err, t.Validate())
}

func nameModes(t *data.Tensor, names []string) error {
	if len(names) != len(t.Modes)+1 {
		return fmt.Errorf("it has %d modes, but --modes names %d", len(t.Modes)+1, len(names))
	}
	for m, name := range names {
		if sameName(name, "") || isAmong(name, names[:m]) {
			return fmt.Errorf("each mode needs a name of its own, which %s is not", quote(name))
		}
		if m == 0 {
			t.First = name
		} else {
			t.Modes[m-1].Name = name
		}
	}
	return nil
}

// matchSlices puts the views' rows in one order. A list may lack slices that
// other views have, so with one among them the rows are all the views' ids.
func (l *loader) matchSlices(views []*viewInput) error {
	if !slices.ContainsFunc(views, func(v *viewInput) bool { return v.Set.Schema.Tensors[0].Listed }) {
		return l.matchViews(views)
	}
	var ids data.Names
	places := make([][]uint32, len(views))
	for i, v := range views {
		before := len(ids.List)
		for r := range v.Set.Rows() {
			places[i] = append(places[i], ids.Place(wholeID(v.Set.ID(r))))
		}
		if i > 0 && len(ids.List)-before == v.Set.Rows() {
			return fmt.Errorf("%s, whose first id is %s, shares no id with %s, whose first is %s", v, quote(v.Set.ID(0)), views[0], quote(ids.List[0]))
		}
	}
	for i, v := range views {
		v.Rows = slices.Repeat([]int{-1}, len(ids.List))
		for r, place := range places[i] {
			if earlier := v.Rows[place]; earlier >= 0 {
				return fmt.Errorf("rows %d and %d of %s both have the id %s, so the views cannot be matched", earlier+1, r+1, v, quote(ids.List[place]))
			}
			v.Rows[place] = r
		}
		lacking := slices.Index(v.Rows, -1)
		if lacking >= 0 && v.Set.IDs == nil {
			return fmt.Errorf("%s has no ids, so its rows are numbered from 1 to %d, but another view has the id %s", v, v.Set.Rows(), quote(ids.List[lacking]))
		} else if lacking >= 0 {
			l.notice("%s lacks %d of the %d ids, such as %s", v, len(ids.List)-v.Set.Rows(), len(ids.List), quote(ids.List[lacking]))
		}
	}
	return nil
}

// absentTensor returns a model's view with no cell known.
func absentTensor(t data.Tensor, rows int) (data.ViewPart, error) {
	t.Absent, t.Fibres = data.AbsentMissing, nil
	set := &data.Set{Missing: true, Schema: data.Schema{Tensors: []data.Tensor{t}}}
	if t.Listed {
		set.Sparse = &data.Sparse{Offsets: make([]int64, rows+1)}
	} else if err := memory.Check("the missing view", 4*int64(rows)*int64(t.Width())); err != nil {
		return data.ViewPart{}, err
	} else {
		set.Dense = &data.Dense{Rows: rows, Cols: t.Width(), Values: slices.Repeat([]float32{float32(math.NaN())}, rows*t.Width())}
	}
	return data.ViewPart{Name: t.Name, Set: set}, nil
}
