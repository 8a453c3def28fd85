package cpu

import (
	"slices"
	"sync"

	"github.com/gpufit/gpufit/kernels"
)

const (
	noCluster = -1
	// maxSumWords caps the copies of the sums that workers keep to themselves.
	maxSumWords = 1 << 20
)

// fixedSums are the clusters' sums in the fixed point of kernels.Survey.
type fixedSums struct {
	points   kernels.Points
	survey   *kernels.Survey
	clusters int
	// tables holds one table for each worker, or else one that they share under
	// a lock for each cluster. Between passes all but the first are zero.
	tables [][]int64
	locks  []sync.Mutex
}

func (s *fixedSums) reset(r *kmeansRun, clusters int) {
	if s.clusters == clusters {
		clear(s.tables[0])
		return
	}
	*s = fixedSums{points: r.points, survey: r.survey, clusters: clusters}
	size, copies := clusters*len(s.survey.Scales), r.threads
	if copies > 1 && size*copies > maxSumWords {
		copies, s.locks = 1, make([]sync.Mutex, clusters)
	}
	const apart = 16 // words, so that small tables share no cache line
	for range copies {
		s.tables = append(s.tables, slices.Clip(make([]int64, size+apart)[:size]))
	}
}

// move takes a row out of one cluster, unless that is noCluster, and adds it to another.
func (s *fixedSums) move(worker, row int, from, to int32) {
	weight := s.points.Weight(row)
	if from != noCluster {
		s.add(worker, row, int(from), -weight)
	}
	s.add(worker, row, int(to), weight)
}

// add relies on conversion cutting towards zero, so that a negated weight undoes it exactly.
func (s *fixedSums) add(worker, row, cluster int, weight float64) {
	if s.locks != nil {
		worker = 0
		s.locks[cluster].Lock()
	}
	scales := s.survey.Scales
	last := len(scales) - 1
	sums := s.tables[worker][cluster*len(scales):][:len(scales)]
	sums[last] += int64(weight * scales[last])
	if s.points.Dense != nil {
		x := s.points.Dense.Row(row)
		sums, scales := sums[:len(x)], scales[:len(x)]
		for j, v := range x {
			sums[j] += int64(weight * float64(v) * scales[j])
		}
	} else {
		index, values := s.points.Sparse.Row(row)
		for i, j := range index {
			sums[j] += int64(weight * float64(values[i]) * scales[j])
		}
	}
	if s.locks != nil {
		s.locks[cluster].Unlock()
	}
}

func (s *fixedSums) total() *kernels.ClusterSums {
	for _, table := range s.tables[1:] {
		for i, v := range table {
			s.tables[0][i] += v
		}
		clear(table)
	}
	return s.survey.Decode(s.tables[0])
}
