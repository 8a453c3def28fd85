package gaussian

import (
	"errors"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models/mixture"
)

// A race on all the rows for each cluster takes time as the square of their number.
// Among more than manyClusters, a cut must first win on the rows of its own
// cluster and the nearest few, if those are no more than maxLocalRows.
const manyClusters, maxLocalRows = 20, 1 << 18

// divide tries cutting each cluster in two, which parts clusters that the start
// or a merge joined. It cuts the column in which the cluster is widest beside
// the other clusters, and the one in which it is widest beside near neighbours.
func (t *trainer) divide(q *posterior) (_ *posterior, err error) {
	labels := &labelling{trainer: t}
	defer func() { memory.Release(labels.labels) }()
	for k := mixture.Used(q.sizes) - 1; k >= 0 && mixture.Used(q.sizes) < t.k; k-- {
		counts := q.counts(q.sizes, q.total)
		columns := slices.Compact([]int{t.widest(q.statistics, counts, k, q.prior.Variances), t.widest(q.statistics, counts, k, t.prior.Variances)})
		if columns = slices.DeleteFunc(columns, func(j int) bool { return j < 0 }); len(columns) == 0 || q.sizes[k] < fewestToHalve*t.row {
			continue
		}
		hopeful := true
		if mixture.Used(q.sizes) > manyClusters && t.shape != Tied {
			hopeful, err = t.winsLocally(q, labels, k, columns)
		}
		if hopeful && err == nil {
			q, err = t.race(q, pairSteps, q.cuts(k, columns)...)
		}
		if err != nil {
			return nil, err
		}
	}
	return q, nil
}

// cuts returns a copy for each column, in which the last cluster has half of cluster k.
func (s *statistics) cuts(k int, columns []int) (cuts []*statistics) {
	for _, column := range columns {
		cuts = append(cuts, s.split(k, s.k-1, column))
	}
	return cuts
}

// labelling is each row's likeliest cluster under one posterior.
type labelling struct {
	*trainer
	under  *posterior
	labels []int32
}

// rowsOf returns the rows of some of q's clusters, but stops once past maxLocalRows.
func (l *labelling) rowsOf(q *posterior, clusters []int) (rows []int, err error) {
	if l.labels == nil {
		l.labels, err = memory.Bulk[int32](int64(l.points.Rows()))
	}
	if err == nil && l.under != q {
		l.under = q
		_, err = l.run.Pass(q.variational(l.Weights), kernels.MixturePass{RowsOnly: true, Labels: l.labels})
	}
	for r := 0; err == nil && r < len(l.labels) && len(rows) <= maxLocalRows; r++ {
		if slices.Contains(clusters, int(l.labels[r])) {
			rows = append(rows, r)
		}
	}
	return rows, err
}

// winsLocally reports whether a cut of cluster k wins a race among its neighbours
// alone, under the present prior. It reports true where it cannot tell.
func (t *trainer) winsLocally(q *posterior, labels *labelling, k int, columns []int) (_ bool, err error) {
	group := q.prior.neighbours(q.statistics, k, mixture.Used(q.sizes), 1+mergeNeighbours)
	rows, err := labels.rowsOf(q, group)
	if err != nil || group[0] != k || len(rows) == 0 || len(rows) > maxLocalRows {
		return true, err
	}
	start, err := q.prior.update(q.pick(append(group, t.k-1)))
	if err != nil {
		return false, err
	}
	near, picked := *t, (&data.Set{Dense: t.points.Dense, Weights: t.points.Weights}).Pick(rows)
	near.layout, near.learns = start.layout, false
	if near.run, err = near.layout.open(t.backend, picked.Dense, picked.Weights); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, near.run.Close()) }()
	s, err := near.pass(start.variational(t.Weights), kernels.MixturePass{})
	if err != nil || s.sizes[0] < fewestToHalve*t.row {
		return true, err
	}
	if start, err = q.prior.update(s.sorted()); err != nil {
		return false, err
	}
	_, won, err := near.contest(start, pairSteps, s.cuts(0, columns))
	return won, err
}
