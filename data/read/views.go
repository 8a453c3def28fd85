package read

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/memory"
)

const howToGiveViews = "name a table's columns with --views title,body, or give one input for each view, as title=FILE body=FILE"

// columnView is a view that is a column of the tables being read.
type columnView struct {
	name string
	// loader tokenises the column into part. It is nil until a table has the column.
	*loader
	part *part
}

// viewNames returns the views of the model, or else those that the user names.
func (o *Options) viewNames() []string {
	if o.Like != nil {
		return o.Like.ViewNames()
	}
	return o.Views
}

func (o *Options) validateViews() error {
	if o.Views == nil {
		return nil
	}
	if o.Text != "" || len(o.Columns) > 0 {
		return errors.New("--views names the columns to read, so it cannot be combined with --text or --columns")
	}
	return checkViewNames(o.Views)
}

func checkViewNames(names []string) error {
	for v, name := range names {
		if sameName(name, "") {
			return errors.New("a view has no name")
		}
		if isAmong(name, names[:v]) {
			return fmt.Errorf("two views are called %s", quote(name))
		}
	}
	if len(names) < 2 {
		return errors.New("there must be two views or more: " + howToGiveViews)
	}
	return nil
}

// checkHoldsViews refuses a format that cannot have the views that are wanted.
func (l *loader) checkHoldsViews(format Format) error {
	switch names := l.viewNames(); {
	case format == Prepared || format.isTable() || names == nil && !l.WantViews:
		return nil
	case l.Like != nil:
		return whichView(names)
	}
	return fmt.Errorf("it was read as --format %s, which holds only one view; %s", format, howToGiveViews)
}

func whichView(names []string) error {
	return fmt.Errorf("it can hold only one of the model's views (%s); say which, as %s=FILE", listOf(names, 20), names[0])
}

// checkPreparedViews refuses a prepared corpus with other views than are wanted.
func (l *loader) checkPreparedViews(schema *data.Schema) error {
	switch has := schema.ViewNames(); {
	case has == nil && l.Like != nil && l.Like.Views != nil:
		return whichView(l.viewNames())
	case has == nil && (l.WantViews || l.Views != nil):
		return errors.New("it was prepared without views; " + howToGiveViews)
	case l.Views != nil && !slices.EqualFunc(has, l.Views, sameName):
		return fmt.Errorf("it was prepared with the views %s; leave out --views, or prepare it again", listOf(has, 20))
	}
	return nil
}

// checkViewsKept refuses a change to the words of a prepared corpus with views.
func (l *loader) checkViewsKept() error {
	if schema := &l.set.Schema; l.Like == nil && schema.Views != nil && !slices.Equal(schema.Columns, l.parts[0].columns) {
		return fileError{l.parts[0].path, errors.New("a prepared corpus with views cannot be pruned, or joined to one with other words; prepare it again")}
	}
	return nil
}

// planViews finds each view's columns. Only a model's view may be absent.
func (l *loader) planViews(p *plan) error {
	names := l.viewNames()
	if names == nil {
		return fmt.Errorf("%s; its columns are %s", howToGiveViews, listOf(p.names, 20))
	}
	if l.Text != "" {
		return fmt.Errorf("the model has views, so --text must say which it names: give the input as %s=FILE", names[0])
	}
	var absent []string
	for _, name := range names {
		columns, err := findColumns(p.names, []string{name}, "--views")
		if err != nil && (l.Like == nil || findColumn(p.names, name) >= 0) {
			return err
		} else if err != nil {
			absent = append(absent, name)
		}
		p.views, p.text = append(p.views, columns), append(p.text, columns...)
	}
	if p.text == nil {
		return fmt.Errorf("its columns (%s) include none of the model's views (%s); if it holds one, say which, as %s=FILE", listOf(p.names, 20), listOf(names, 20), names[0])
	}
	if absent != nil {
		l.notice("it has no column %s, which is taken as missing", listOf(absent, 20))
	}
	return nil
}

// addViews adds a row's document in each view. A cell such as NA is a missing one.
func (b *batch) addViews(cells []cell) {
	for _, columns := range b.views {
		doc := joinCells(cells, columns)
		if isMissing(view(doc)) {
			doc = nil
		}
		b.docs = append(b.docs, doc)
	}
}

// addViewDocuments passes each view's documents in a batch to that view's loader.
func (l *loader) addViewDocuments(p *part, b *batch) error {
	before, docs := l.rows+p.rows, make([][]byte, b.count)
	p.rows += b.count
	for v, columns := range b.views {
		if columns == nil {
			continue
		}
		for r := range docs {
			docs[r] = b.docs[r*len(b.views)+v]
		}
		if err := l.openView(v); err != nil {
			return err
		}
		own := &l.views[v]
		if err := cmp.Or(own.padTo(before), own.addDocuments(own.part, docs)); err != nil {
			return fmt.Errorf("the view %s: %w", quote(own.name), err)
		}
	}
	return nil
}

// openView gives view v a loader, unless it has one.
func (l *loader) openView(v int) (err error) {
	own := &l.views[v]
	if own.loader != nil {
		return nil
	}
	opts := l.ofView(v, own.name)
	if own.loader, err = newLoader(l.ctx, opts); err != nil {
		return err
	}
	own.part = &part{text: true}
	if own.parts = []*part{own.part}; l.spill != nil {
		own.spill, err = mapped.NewScratch(memory.Scratch)
	}
	return err
}

// ofView returns the options that read view v by itself.
func (o Options) ofView(v int, name string) Options {
	o.Views, o.WantViews, o.Want = nil, false, WantTokens
	if o.Like != nil {
		o.Like, o.Metadata = new(o.Like.View(v)), ""
	}
	if tell := o.Notice; tell != nil {
		o.Notice = func(message string) { tell("view " + name + ": " + message) }
	}
	return o
}

// padTo adds empty documents for the rows of tables that lacked the view.
func (v *columnView) padTo(rows int) error {
	return v.addDocuments(v.part, make([][]byte, rows-v.part.rows))
}

func (l *loader) closeViews() {
	for _, v := range l.views {
		if v.loader != nil && v.spill != nil {
			_ = v.spill.Close()
		}
	}
}

// finishViews joins the columns' corpora.
func (l *loader) finishViews() (err error) {
	defer nameFile(&err, l.parts[0].path)
	parts, table := make([]data.ViewPart, len(l.views)), l.set
	for v, own := range l.views {
		if own.loader == nil {
			parts[v] = absentView(l.Like, v, l.rows)
			continue
		}
		if err := cmp.Or(own.padTo(l.rows), own.finishText()); err != nil {
			return fmt.Errorf("the view %s: %s", quote(own.name), err.Error()) // so that the file is still named
		}
		schema := &own.set.Schema
		own.set.Texts, schema.TextColumn, schema.Format = own.part.texts, own.name, table.Schema.Format
		for r := range roles {
			*r.in(schema) = *r.in(&table.Schema)
		}
		parts[v] = data.ViewPart{Name: own.name, Set: own.set}
	}
	joined, err := l.joinViews(parts)
	if err != nil {
		return err
	}
	table.Corpus, table.Texts, table.Unknown = joined.Corpus, joined.Texts, joined.Unknown
	if l.Like == nil {
		table.Schema.Columns, table.Schema.Width, table.Schema.Views = joined.Schema.Columns, joined.Schema.Width, joined.Schema.Views
	}
	return nil
}

func (l *loader) joinViews(parts []data.ViewPart) (*data.Set, error) {
	return data.JoinViews(parts, func(tokens int64) ([]uint32, error) { return bulk[uint32](l, tokens) })
}

// absentView returns a model's view with that many empty rows.
func absentView(like *data.Schema, v, rows int) data.ViewPart {
	schema := like.View(v)
	return data.ViewPart{Name: like.Views[v].Name, Set: &data.Set{Schema: schema, Corpus: &data.Corpus{Offsets: make([]int64, rows+1), Vocabulary: schema.Width}}}
}
