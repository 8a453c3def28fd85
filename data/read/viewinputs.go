package read

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/data"
)

// cutView splits an input given as VIEW=PATH. A path that exists is never split.
func cutView(input string) (name, path string) {
	name, path, found := strings.Cut(input, "=")
	if _, err := os.Lstat(input); err == nil || !found || name == "" || path == "" || strings.ContainsAny(name, `/\`) {
		return "", input
	}
	return name, path
}

// Paths returns the inputs without the names of those given as VIEW=PATH.
func Paths(inputs []string) []string {
	paths := make([]string, len(inputs))
	for i, input := range inputs {
		_, paths[i] = cutView(input)
	}
	return paths
}

// viewInput is a view with inputs of its own.
type viewInput struct {
	data.ViewPart
	paths []string
}

func (v *viewInput) String() string {
	return fmt.Sprintf("the view %s (%s)", quote(v.Name), displayName(v.paths[0]))
}

// viewInputs returns the views in the order given, or nil unless each has its own input.
func (o *Options) viewInputs(inputs []string) ([]*viewInput, error) {
	if !o.WantViews && o.viewNames() == nil {
		return nil, nil
	}
	names, paths := make([]string, len(inputs)), make([]string, len(inputs))
	for i, input := range inputs {
		names[i], paths[i] = cutView(input)
	}
	switch bare := slices.Index(names, ""); {
	case slices.Equal(paths, inputs):
		if names = o.namesByFile(paths); names == nil {
			return nil, nil
		}
		if o.Like == nil && checkViewNames(names) != nil {
			return nil, fmt.Errorf("the files' names (%s) do not tell the views apart; %s", listOf(names, 20), howToGiveViews)
		}
	case o.Views != nil:
		return nil, errors.New("--views names columns, so it cannot be combined with inputs given as VIEW=FILE")
	case bare >= 0:
		return nil, fmt.Errorf("say which view %s holds, as VIEW=FILE", displayName(paths[bare]))
	}
	var views []*viewInput
	for i, name := range names {
		at := slices.IndexFunc(views, func(v *viewInput) bool { return sameName(v.Name, name) })
		if at < 0 {
			at, views = len(views), append(views, &viewInput{ViewPart: data.ViewPart{Name: name}})
		}
		views[at].paths = append(views[at].paths, paths[i])
	}
	return views, nil
}

// namesByFile returns the views that inputs without names stand for, or nil where
// they are tables or prepared corpora that hold the views side by side.
func (o *Options) namesByFile(paths []string) (names []string) {
	for _, path := range paths {
		name, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), "docword."), ".")
		names = append(names, name)
	}
	if o.Like == nil {
		if o.Views != nil || len(paths) < 2 {
			return nil
		}
		return names
	}
	known := o.Like.ViewNames()
	wereColumns := Format(o.Like.Format).isTable()
	if wereColumns || slices.ContainsFunc(names, func(name string) bool { return !isAmong(name, known) }) {
		return nil
	}
	return names
}

// perView returns the options that may be given as VIEW=VALUE,VIEW=VALUE.
func (o *Options) perView() []*string { return []*string{&o.Vocab, &o.Text, &o.Sheet, &o.FeatureType} }

// valueFor returns what an option gives one of some views: its own value, or
// the whole option where that names no view.
func valueFor(option, name string, names []string) string {
	values, current := map[int]string{}, -1
	for item := range strings.SplitSeq(option, ",") {
		if key, value, found := strings.Cut(item, "="); found && isAmong(key, names) {
			current = findColumn(names, key)
			values[current] = value
		} else if current < 0 {
			return option
		} else {
			values[current] += "," + item
		}
	}
	return values[findColumn(names, name)]
}

// vocabularies lists the files in a Vocab of the form VIEW=FILE,VIEW=FILE.
func (o *Options) vocabularies() (files []string) {
	for item := range strings.SplitSeq(o.Vocab, ",") {
		if _, path := cutView(item); path != item && isFile(path) {
			files = append(files, path)
		}
	}
	return files
}

// loadViews reads each view from its own inputs, and joins their rows.
func (l *loader) loadViews(views []*viewInput) (_ *data.Set, err error) {
	names := l.viewNames()
	if l.Like == nil {
		for _, v := range views {
			names = append(names, v.Name)
		}
		if err := checkViewNames(names); err != nil {
			return nil, err
		}
	}
	for i, v := range views {
		place := findColumn(names, v.Name)
		if place < 0 {
			return nil, fmt.Errorf("the model has no view %s; its views are %s", quote(v.Name), listOf(names, 20))
		}
		v.Name = names[place]
		opts := l.ofInput(place, names, v.paths[0], i == 0)
		opts.besideText = i < len(views)-1 || slices.ContainsFunc(views[:i], func(v *viewInput) bool { return v.Set.Schema.Tokenizer != nil })
		if v.Set, err = Load(l.ctx, v.paths, opts); err != nil {
			return nil, fmt.Errorf("the view %s: %w", quote(v.Name), err)
		}
	}
	if err := l.matchViews(views); err != nil {
		return nil, err
	}
	parts := make([]data.ViewPart, len(names))
	for place, name := range names {
		if i := slices.IndexFunc(views, func(v *viewInput) bool { return v.Name == name }); i >= 0 {
			parts[place] = views[i].ViewPart
		} else {
			parts[place] = absentView(l.Like, place, views[0].Set.Rows())
			l.notice("no input holds the view %s, which is taken as missing", quote(name))
		}
	}
	set, err := l.joinViews(parts)
	if err == nil && l.Like != nil {
		set.Schema = *l.Like
	}
	return set, err
}

// ofInput returns the options that read a view from its own input. Those that
// describe the rows go to the first, and a column of ids to every table.
func (l *loader) ofInput(v int, names []string, path string, first bool) Options {
	opts := l.ofView(v, names[v])
	for _, option := range opts.perView() {
		*option = valueFor(*option, names[v], names)
	}
	if !first {
		opts.describeNoRows(path)
	}
	return opts
}

// describeNoRows clears the options that describe the rows, but for a table's column of ids.
func (o *Options) describeNoRows(path string) {
	o.Label, o.Time, o.Weight, o.Metadata, o.Covariates = "", "", "", "", []string{NoCovariates}
	if isFile(o.ID) || !cmp.Or(o.Format, formatByName(path)).isTable() {
		o.ID = ""
	}
}

// matchViews puts the views' rows in one order: by id where they have ids, and
// otherwise as they come.
func (l *loader) matchViews(views []*viewInput) (err error) {
	var lead, unnamed, moved *viewInput
	for _, v := range views {
		switch {
		case v.Set.IDs == nil:
			unnamed = v
		case lead == nil:
			lead = v
		case !slices.Equal(v.Set.IDs, lead.Set.IDs):
			if v.Rows, err = matchRows(lead, v); err != nil {
				return err
			}
			if !slices.IsSorted(v.Rows) {
				moved = v
			}
		}
	}
	for _, v := range views[1:] {
		if first := views[0]; v.Set.Rows() != first.Set.Rows() {
			return fmt.Errorf("%s has %d rows, but %s has %d: each needs a row for every document, an empty one where the view is missing", v, v.Set.Rows(), first, first.Set.Rows())
		}
	}
	if unnamed != nil && moved != nil {
		return fmt.Errorf("%s has no ids, and %s and %s are in different orders, so its rows cannot be matched", unnamed, lead, moved)
	}
	if unnamed != nil && len(views) > 1 {
		l.notice("the views' rows are taken to be in the same order, since %s has no ids", unnamed)
	}
	return nil
}

// matchRows returns the row of other that has each of lead's ids.
func matchRows(lead, other *viewInput) ([]int, error) {
	pair, places := [2]*viewInput{lead, other}, [2]map[string]int{{}, {}}
	for i, v := range pair {
		for r, id := range v.Set.IDs {
			id = category(id)
			if earlier, twice := places[i][id]; twice {
				return nil, fmt.Errorf("rows %d and %d of %s both have the id %s, so the views cannot be matched", earlier+1, r+1, v, quote(id))
			}
			places[i][id] = r
		}
	}
	for i, v := range pair {
		lacking := slices.DeleteFunc(slices.Clone(v.Set.IDs), func(id string) bool { _, found := places[1-i][category(id)]; return found })
		if len(lacking) > 0 {
			return nil, fmt.Errorf("%s lacks the id %s, which %s has: each needs a row for every document, an empty one where the view is missing", pair[1-i], listOf(lacking, 3), v)
		}
	}
	rows := make([]int, len(lead.Set.IDs))
	for r, id := range lead.Set.IDs {
		rows[r] = places[1][category(id)]
	}
	return rows, nil
}
