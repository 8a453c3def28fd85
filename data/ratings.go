package data

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/internal/raw"
)

// Ratings are rows of a user, an item and a value. In a Set, the items are the columns.
type Ratings struct {
	// Users and Items are the distinct ids, as the input spells them.
	Users, Items []string
	// User and Item give each row's places in them. Item is nil for a list of users alone.
	User, Item []uint32
	// Values is nil for pairs that are yet to be rated. NaN marks a single such pair.
	Values []float32
}

// RatingColumns name the table columns that held ratings.
type RatingColumns struct {
	User  string `json:"user"`
	Item  string `json:"item"`
	Value string `json:"value"`
}

// Names numbers distinct ids in the order that they are first seen. The zero value is empty.
type Names struct {
	List   []string
	places map[string]uint32
	last   uint32
}

// Place returns an id's number, which is new if the id is.
func (n *Names) Place(id string) uint32 {
	if n.List != nil && n.List[n.last] == id { // as in a file sorted by user
		return n.last
	}
	place, known := n.places[id]
	if !known {
		if n.places == nil {
			n.places = map[string]uint32{}
		}
		place, id = uint32(len(n.List)), strings.Clone(id)
		n.places[id], n.List = place, append(n.List, id)
	}
	n.last = place
	return place
}

// NewRatings returns a set whose row r is users[r], items[r] and values[r].
// values, or both items and values, may be nil.
func NewRatings(users, items []string, values []float32) *Set {
	var userNames, itemNames Names
	r := &Ratings{Values: values}
	for _, id := range users {
		r.User = append(r.User, userNames.Place(id))
	}
	for _, id := range items {
		r.Item = append(r.Item, itemNames.Place(id))
	}
	r.Users, r.Items = userNames.List, itemNames.List
	return &Set{Ratings: r, Schema: Schema{Columns: r.Items, Width: len(r.Items)}}
}

// Validate checks that each row names a user and an item, and that no value is infinite.
func (r *Ratings) Validate() error {
	if n := len(r.User); r.Item != nil && len(r.Item) != n || r.Values != nil && (len(r.Values) != n || len(r.Item) != n) {
		return fmt.Errorf("there are %d users, %d items and %d values, which must come in rows", n, len(r.Item), len(r.Values))
	}
	if len(r.User) > 0 && int64(slices.Max(r.User)) >= int64(len(r.Users)) || len(r.Item) > 0 && int64(slices.Max(r.Item)) >= int64(len(r.Items)) {
		return errors.New("a rating has a user or an item that is not in their list")
	}
	if row := slices.IndexFunc(r.Values, func(v float32) bool { return math.IsInf(float64(v), 0) }); row >= 0 {
		return fmt.Errorf("the rating in row %d is %v: values must be finite", row+1, r.Values[row])
	}
	return nil
}

// ValidateAny is Validate, but it takes ratings too.
func (s *Set) ValidateAny() error {
	if s.Ratings == nil {
		return s.Validate()
	}
	if s.Corpus != nil || s.Sparse != nil || s.Dense != nil || s.Labels != nil || s.Times != nil || s.Weights != nil {
		return errors.New("a set of ratings holds no matrix, corpus, labels, times or weights")
	}
	return s.Ratings.Validate()
}

// Matrix returns valid ratings, all with values, as users × items. A pair that
// is rated twice gets its mean, and noticef is told.
func (r *Ratings) Matrix(noticef func(string, ...any)) *Sparse {
	// Two stable counting sorts put the ratings in order of user, then item.
	each := &Sparse{Cols: len(r.Items), Offsets: make([]int64, len(r.Item)+1), Index: r.Item, Values: r.Values}
	for row := range each.Offsets {
		each.Offsets[row] = int64(row)
	}
	byItem := each.Transposed()
	for i, row := range byItem.Index {
		byItem.Index[i] = r.User[row]
	}
	byItem.Cols = len(r.Users)
	m := byItem.Transposed()
	if m.averageRepeats(); len(m.Values) < len(r.Values) {
		repeats := len(r.Values) - len(m.Values)
		noticef("%s %s an earlier pair of user and item; each pair counts once, with its mean rating", plain.Count(repeats, "rating"), plain.Agree(repeats, "repeats", "repeat"))
	}
	return m
}

// averageRepeats replaces each run of one column in a row by its mean.
func (m *Sparse) averageRepeats() {
	kept, at := int64(0), int64(0)
	for r := range m.Rows() {
		for end := m.Offsets[r+1]; at < end; kept++ {
			first, sum := at, 0.0
			for ; at < end && m.Index[at] == m.Index[first]; at++ {
				sum += float64(m.Values[at])
			}
			m.Index[kept], m.Values[kept] = m.Index[first], float32(sum/float64(at-first))
		}
		m.Offsets[r+1] = kept
	}
	m.Index, m.Values = m.Index[:kept], m.Values[:kept]
}

func (r *Ratings) slice(lo, hi int) *Ratings {
	return &Ratings{r.Users, r.Items, cut(r.User, lo, hi), cut(r.Item, lo, hi), cut(r.Values, lo, hi)}
}

func (r *Ratings) pick(rows []int) *Ratings {
	return &Ratings{r.Users, r.Items, pick(r.User, rows), pick(r.Item, rows), pick(r.Values, rows)}
}

// hashed lists what Set.Hash reads.
func (r *Ratings) hashed() [][]byte {
	return [][]byte{raw.Bytes(r.User), raw.Bytes(r.Item), raw.Bytes(r.Values), []byte(strings.Join(r.Users, "\x00")), []byte(strings.Join(r.Items, "\x00"))}
}
