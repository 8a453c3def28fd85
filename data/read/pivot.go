package read

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
)

// A table of ratings lists the entries of a matrix. Fitting its one column of
// numbers is never what is meant, so it becomes that matrix, or is refused.

// asksForPivot reports whether the options alone say that ratings are to become a matrix.
func (o *Options) asksForPivot() bool {
	if o.Like != nil {
		return o.Like.Pivoted != nil
	}
	return o.AllowMissing && o.Want != WantRatings && o.Want != WantRankings && o.User+o.Item+o.Value != ""
}

// listsRatings reports whether a table names a user and an item, and has just one other number to fit.
func (p *plan) listsRatings() bool {
	if p.model != nil || p.transpose {
		return false
	}
	names := func(part int) func(string) bool {
		return func(name string) bool { return slices.Contains(ratingNames[part], bareName(name)) }
	}
	values := slices.DeleteFunc(p.namesOf(p.numeric), func(name string) bool {
		return names(userPart)(name) || names(itemPart)(name) || isAside(name)
	})
	return len(values) == 1 && slices.ContainsFunc(p.names, names(userPart)) && slices.ContainsFunc(p.names, names(itemPart))
}

// planPivot plans a table that has turned out to list ratings.
func (l *loader) planPivot(t *table, format Format) (*plan, error) {
	if !l.AllowMissing {
		return nil, errors.New("its rows are ratings, each of a user, an item and a value, which this model cannot take; fit pmf or nmf to them, or name the columns to fit with --columns")
	}
	l.Want, l.pivots = WantRatings, true
	if err := l.checkRatingOptions(); err != nil {
		return nil, err
	}
	return l.makePlan(t, format)
}

// pivot makes the set a matrix of users × items, in which unrated pairs are missing.
func (l *loader) pivot(r *data.Ratings) error {
	schema := &l.set.Schema
	if l.Like == nil {
		schema.Pivoted, schema.Columns, schema.Width = schema.Ratings, r.Items, len(r.Items)
		l.notice("the ratings are read as a matrix of users × items; to predict ratings or recommend items, fit pmf")
	} else if err := l.keepModelItems(r); err != nil {
		return err
	}
	schema.Ratings = nil
	l.set.Sparse, l.set.IDs, l.set.Missing = r.Matrix(l.notice), r.Users, true
	return nil
}

// keepModelItems renumbers the items as the model's columns, and drops the ratings of others.
func (l *loader) keepModelItems(r *data.Ratings) error {
	if r.Values == nil {
		return errors.New("this model weighs each user by their ratings, so it needs a user, an item and a value in each row; pmf rates pairs")
	}
	places, kept := positions(l.Like.Columns), 0
	for row, item := range r.Item {
		if place, known := places[r.Items[item]]; known && finite(r.Values[row]) {
			r.User[kept], r.Item[kept], r.Values[kept] = r.User[row], uint32(place), r.Values[row]
			kept++
		}
	}
	if kept == 0 {
		return fmt.Errorf("no row rates one of the model's items, which start with %s", quote(l.Like.Column(0)))
	}
	if skipped := len(r.Item) - kept; skipped > 0 {
		l.notice("skipped the rows with no rating, or with an item that the model lacks, %d in all", skipped)
	}
	r.Items, r.User, r.Item, r.Values = l.Like.Columns, r.User[:kept], r.Item[:kept], r.Values[:kept]
	return nil
}
