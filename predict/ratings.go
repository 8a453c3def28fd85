package predict

import (
	"cmp"
	"context"
	"io"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// defaultTop is the number of items listed for an input of users alone.
const defaultTop = 10

// lists reports whether the job lists users' top items, and does not rate the input's pairs.
func (j Job) lists() bool {
	return j.Options.Top > 0 || j.Set.Ratings != nil && j.Set.Ratings.Item == nil
}

// writeRatings writes a line for each of the input's pairs, or for each top item of each of its users.
func (j Job) writeRatings(ctx context.Context, w io.Writer, format Format, model models.Recommender) error {
	t := &ratingTable{w: w, format: format, rows: j.Set.Rows(), ranked: j.lists()}
	if !t.ranked {
		return j.each(ctx, t.write)
	}
	const batchLines = 1 << 18
	var distinct data.Names
	for _, user := range j.Set.Ratings.User {
		distinct.Place(j.Set.Ratings.Users[user])
	}
	top, users := cmp.Or(j.Options.Top, defaultTop), distinct.List
	for lo, step := 0, max(batchLines/top, 1); lo < len(users); lo += step {
		hi := min(lo+step, len(users))
		pairs, err := model.Recommend(ctx, j.Backend, users[lo:hi], top)
		if err != nil {
			return err
		}
		p, err := j.Model.Predict(ctx, j.Backend, pairs, j.Options)
		if err == nil {
			err = t.write(slice{p, pairs, lo == 0})
		}
		if err != nil {
			return err
		}
		if j.Progress != nil {
			j.Progress(t.rows * hi / len(users))
		}
	}
	return nil
}

// ratingTable writes slices of pairs. With ranked, each slice holds whole lists.
type ratingTable struct {
	w      io.Writer
	format Format
	rows   int
	ranked bool
	text   []byte
}

func (t *ratingTable) write(s slice) error {
	if t.format == NPY {
		return t.writeArray(s)
	}
	t.text = t.text[:0]
	if s.first && t.format == CSV {
		t.text = append(t.text, map[bool]string{false: "user,item", true: "user,item,rank"}[t.ranked]...)
		for _, column := range s.Columns {
			t.text = append(append(t.text, ','), column.Name...)
		}
		t.text = append(t.text, '\n')
	}
	r, rank, missing := s.rows.Ratings, int64(0), map[Format]string{JSONLines: "null"}[t.format]
	for row, user := range r.User {
		if rank++; row == 0 || user != r.User[row-1] {
			rank = 1
		}
		if t.format == CSV {
			t.text = plain.AppendCell(append(plain.AppendCell(t.text, r.Users[user]), ','), r.Items[r.Item[row]])
		} else {
			t.text = appendString(appendKey(appendString(append(t.text, `{"user":`...), r.Users[user]), "item"), r.Items[r.Item[row]])
		}
		if t.ranked {
			t.text = strconv.AppendInt(t.field("rank"), rank, 10)
		}
		for _, column := range s.Columns {
			t.text = appendNumber(t.field(column.Name), column.Values[row], missing)
		}
		if t.format == JSONLines {
			t.text = append(t.text, '}')
		}
		t.text = append(t.text, '\n')
	}
	_, err := t.w.Write(t.text)
	return err
}

// field returns the text with the start of one more field.
func (t *ratingTable) field(name string) []byte {
	if t.format == CSV {
		return append(t.text, ',')
	}
	return appendKey(t.text, name)
}

// writeArray writes the predictions alone.
func (t *ratingTable) writeArray(s slice) error {
	if s.first {
		if err := npy.WriteHeader[float64](t.w, t.rows); err != nil {
			return err
		}
	}
	return npy.WriteValues(t.w, s.Columns[0].Values)
}
