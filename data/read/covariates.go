package read

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/data"
)

// NoCovariates asks for none, where it is alone in Options.Covariates.
const NoCovariates = "none"

// wanted is a covariate that the user, the model or a prepared corpus asks for.
type wanted struct {
	data.CovariateColumn
	// settled is set where Numeric is not to be detected.
	settled bool
}

// parseCovariates reads Options.Covariates.
func parseCovariates(specs []string) (all []wanted, err error) {
	if slices.Equal(specs, []string{NoCovariates}) {
		return nil, nil
	}
	for _, spec := range specs {
		name, reference, hasReference := strings.Cut(strings.TrimSpace(spec), "=")
		name, isCategory := strings.CutSuffix(strings.TrimSpace(name), ":category")
		name, isNumber := strings.CutSuffix(name, ":number")
		w := wanted{data.CovariateColumn{Name: strings.TrimSpace(name), Numeric: isNumber, Reference: category(reference)}, hasReference || isCategory || isNumber}
		switch {
		case w.Name == "" || isNumber && (isCategory || hasReference) || hasReference && w.Reference == "":
			return nil, fmt.Errorf("--covariates takes NAME, NAME:number, NAME:category or NAME=REFERENCE, not %s", quote(spec))
		case slices.ContainsFunc(all, func(other wanted) bool { return sameName(other.Name, w.Name) }):
			return nil, fmt.Errorf("--covariates names %s twice", quote(w.Name))
		}
		all = append(all, w)
	}
	return all, nil
}

func (o *Options) validateCovariates() error {
	named, err := parseCovariates(o.Covariates)
	if o.Like != nil && o.Metadata != "" && o.Like.Covariates == nil {
		return errors.New("--metadata holds covariates, and the model has none")
	} else if err == nil && o.Like == nil && o.Metadata != "" && named == nil {
		return errors.New("--metadata is a table of covariates; name its columns with --covariates")
	}
	return err
}

// wantedCovariates returns those of the model, or else those that the user names.
func (o *Options) wantedCovariates() []wanted {
	if o.Like != nil {
		return settled(o.Like.Covariates)
	}
	named, _ := parseCovariates(o.Covariates) // validated before
	return named
}

func settled(columns []data.CovariateColumn) (all []wanted) {
	for _, column := range columns {
		all = append(all, wanted{column, true})
	}
	return all
}

func (l *loader) covariateNames() (names []string) {
	for _, w := range l.wanted {
		names = append(names, w.Name)
	}
	return names
}

// namedCovariates returns the covariates that each input must have as columns.
func (l *loader) namedCovariates() []string {
	if l.Like != nil || l.Metadata != "" || l.described != nil {
		return nil
	}
	return slices.DeleteFunc(l.covariateNames(), l.namesLabels)
}

// planCovariates finds the wanted covariates among a table's columns.
func (l *loader) planCovariates(p *plan) error {
	for _, w := range l.wanted {
		c := findColumn(p.names, w.Name)
		switch {
		case c >= 0 && slices.Contains(p.names[c+1:], p.names[c]):
			return fmt.Errorf("--covariates: two columns are called %s", quote(p.names[c]))
		case c >= 0:
			p.spare[c] = false
		case slices.Contains(l.namedCovariates(), w.Name):
			return fmt.Errorf("--covariates: there is no column %s; the columns are %s", quote(w.Name), listOf(p.names, 20))
		}
		p.covariates = append(p.covariates, c)
		if c >= 0 && p.kinds[c].numeric && (w.Numeric || !w.settled) {
			p.measures = append(p.measures, c)
		}
	}
	return nil
}

// namesLabels reports whether a covariate that is no column stands for the rows' labels.
func (l *loader) namesLabels(name string) bool {
	return isAmong(name, []string{"label", "labels", l.set.Schema.LabelColumn})
}

// addCovariates keeps a row's covariates as text, with numbers spelled plainly.
func (b *batch) addCovariates(cells []cell, line int) {
	if b.covariateCells == nil && b.covariates != nil {
		b.covariateCells = make([][]string, len(b.covariates))
	}
	for i, c := range b.covariates {
		if c < 0 {
			continue
		}
		text := bytes.TrimSpace(cells[c].text)
		if !cells[c].isNumber && slices.Contains(b.measures, c) {
			if _, ok := b.style.parse(text); ok {
				text = bytes.Replace(b.style.plain(text), []byte{b.style.point}, []byte{'.'}, 1)
			} else if asPoint, asComma, _ := readings(view(text)); asPoint || asComma {
				b.number(cells, c, line, false) // which says that it has the other decimal mark
			}
		}
		b.covariateCells[i] = appendLabel(b.covariateCells[i], text)
	}
}

// preparedCovariates gives a part the wanted covariates of a prepared corpus. Where
// the user names none, the first input's are wanted.
func (l *loader) preparedCovariates(p *part, set *data.Set) {
	if l.Like == nil && l.Covariates == nil && len(l.parts) == 0 {
		l.wanted = settled(set.CovariateColumns())
	}
	p.covariateCells = make([][]string, len(l.wanted))
	for i, w := range l.wanted {
		at := slices.IndexFunc(set.Covariates, func(c data.Covariate) bool { return sameName(c.Name, w.Name) })
		if at < 0 {
			continue
		}
		c := set.Covariates[at]
		if !w.settled {
			l.wanted[i] = wanted{c.Column(), true}
		}
		p.covariateCells[i] = slices.Clone(c.Categories)
		for _, x := range c.Numbers {
			p.covariateCells[i] = append(p.covariateCells[i], strconv.FormatFloat(float64(x), 'f', -1, 32))
		}
	}
}

// joinCovariates gives the set its covariates, once it has its labels.
func (l *loader) joinCovariates() error {
	set := l.set
	if l.LabelCovariate && l.Like == nil && l.Covariates == nil && l.wanted == nil && slices.ContainsFunc(set.Labels, isFilled) {
		l.wanted = []wanted{{CovariateColumn: data.CovariateColumn{Name: cmp.Or(set.Schema.LabelColumn, "label"), Unasked: true}}}
		l.notice("the labels are the covariate; choose others with --covariates, or give --covariates none")
	}
	metadata, err := l.readMetadata()
	if err != nil {
		return err
	}
	for i, w := range l.wanted {
		cells, locate := metadata.cells(i), metadata.rowError
		if cells == nil {
			if cells, err = l.covariateCells(i); err != nil {
				return err
			}
			locate = l.rowError
		}
		if cells == nil {
			if !w.Unasked {
				l.notice("the input lacks the covariate %s, so its average effect is used", quote(w.Name))
			}
			continue
		}
		c, err := l.convertCovariate(w, cells, locate)
		if err != nil {
			return err
		}
		set.Covariates = append(set.Covariates, c)
	}
	if l.Like == nil {
		set.Schema.Covariates = set.CovariateColumns()
	}
	return nil
}

func isFilled(cell string) bool { return cell != "" }

// covariateCells joins the inputs' cells of the i-th wanted covariate. Only a
// model's covariate may be absent, which gives nil.
func (l *loader) covariateCells(i int) ([]string, error) {
	of := func(p *part) []string {
		if i >= len(p.covariateCells) {
			return nil
		}
		return p.covariateCells[i]
	}
	name, cells := l.wanted[i].Name, joinField(l, of, func(int) string { return "" })
	lacking := slices.IndexFunc(l.parts, func(p *part) bool { return p.rows > 0 && of(p) == nil })
	switch {
	case lacking < 0:
	case l.namesLabels(name) && l.set.Labels != nil:
		return slices.Clone(l.set.Labels), nil
	case l.Like != nil:
	case l.namesLabels(name):
		return nil, fmt.Errorf("--covariates %s: the input has no labels; name their column or file with --label", name)
	case l.Metadata != "":
		return nil, fmt.Errorf("--covariates: neither %s nor %s has a column %s", l.Metadata, displayName(l.parts[lacking].path), quote(name))
	default:
		return nil, fileError{l.parts[lacking].path, fmt.Errorf("it has no covariate %s; give a table that has with --metadata", quote(name))}
	}
	return cells, nil
}
