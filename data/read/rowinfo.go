package read

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/internal/plain"
)

// rowInfo is what an input says about its rows. Each slice is nil or has an
// entry for every row. Times are as the input spells them.
type rowInfo struct {
	ids, labels, times, texts []string
	weights                   []float32
	// covariateCells is nil or has a slice for each wanted covariate.
	covariateCells [][]string
}

func (r *rowInfo) append(more *rowInfo) {
	r.ids, r.labels, r.times = append(r.ids, more.ids...), append(r.labels, more.labels...), append(r.times, more.times...)
	r.weights = append(r.weights, more.weights...)
	for i, cells := range more.covariateCells {
		if i == len(r.covariateCells) {
			r.covariateCells = append(r.covariateCells, nil)
		}
		r.covariateCells[i] = append(r.covariateCells[i], cells...)
	}
}

// appendLabel appends a copy of label, shared with a recent equal one if there is one.
func appendLabel(labels []string, label []byte) []string {
	for _, recent := range labels[max(len(labels)-4, 0):] {
		if recent == string(label) {
			return append(labels, recent)
		}
	}
	return append(labels, string(label))
}

// joinField concatenates one field of the parts. Where only some have it, the
// others' rows get absent(row).
func joinField[T any](l *loader, field func(*part) []T, absent func(row int) T) []T {
	if len(l.parts) == 1 || !slices.ContainsFunc(l.parts, func(p *part) bool { return field(p) != nil }) {
		return field(l.parts[0])
	}
	joined := make([]T, 0, l.rows)
	for _, p := range l.parts {
		for joined = append(joined, field(p)...); len(joined) < p.base+p.rows; {
			joined = append(joined, absent(len(joined)))
		}
	}
	return joined
}

// describeRows gives the set its ids, labels, times, weights and texts.
func (l *loader) describeRows() error {
	set, blank := l.set, func(int) string { return "" }
	set.IDs = joinField(l, func(p *part) []string { return p.ids }, func(row int) string { return strconv.Itoa(row + 1) })
	set.Labels = joinField(l, func(p *part) []string { return p.labels }, blank)
	set.Times = joinField(l, func(p *part) []string { return p.times }, blank)
	set.Texts = joinField(l, func(p *part) []string { return p.texts }, blank)
	set.Weights = joinField(l, func(p *part) []float32 { return p.weights }, func(int) float32 { return 1 })

	var weights []string
	for r, field := range [roles]*[]string{&set.IDs, &set.Labels, &set.Times, &weights} {
		if err := l.readSideFile(role(r), field); err != nil {
			return err
		}
	}
	if weights != nil {
		set.Weights = make([]float32, len(weights))
	}
	for r, weight := range weights {
		var ok bool
		if set.Weights[r], ok = (numberStyle{point: '.'}).parse([]byte(weight)); !ok || set.Weights[r] < 0 {
			return fileError{l.Weight, lineError(r+1, "%s is not a weight: a number, 0 or more", quote(weight))}
		}
	}
	if row, err := normaliseDates(set.Times, l.DateOrder, &set.Schema); err != nil {
		return l.rowError(row, err)
	}
	return nil
}

// rowError names the input that holds a row of the result, and the row within it.
func (l *loader) rowError(row int, err error) error {
	p := l.parts[slices.IndexFunc(l.parts, func(p *part) bool { return row < p.base+p.rows })]
	return fileError{p.path, fmt.Errorf("row %d: %w", row-p.base+1, err)}
}

// readSideFile fills field from the file that a role's option names, unless
// that named a column.
func (l *loader) readSideFile(r role, field *[]string) error {
	path := l.asked(r)
	lacking := slices.IndexFunc(l.parts, func(p *part) bool { return !p.has[r] })
	if path == "" || lacking < 0 {
		return nil
	}
	if !isFile(path) {
		return fmt.Errorf("%s %s is neither a file nor a column of %s", r.flag(), quote(path), displayName(l.parts[lacking].path))
	}
	list, err := l.readList(path)
	if err != nil {
		return err
	}
	for len(list) > l.rows && list[len(list)-1] == "" {
		list = list[:len(list)-1]
	}
	if len(list) == l.rows+1 && (isUsualName(list[0]) || strings.EqualFold("--"+list[0], r.flag())) {
		list = list[1:]
	}
	if len(list) != l.rows {
		return fmt.Errorf("%s has %s, but the input has %s", path, plain.Count(len(list), "line"), plain.Count(l.rows, "row"))
	}
	*field = list
	return nil
}
