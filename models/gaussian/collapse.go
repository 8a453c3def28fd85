package gaussian

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/models/train"
)

// reseed returns the statistics to update from. If a cluster has shrunk to one
// row or none, they are a copy in which it takes half of the largest cluster.
//
// A cluster of many equal rows is real, and so is a row far from every other
// cluster, which would distort whichever took it in. Those stay, at the floor.
func (t *trainer) reseed(at train.Position) *statistics {
	s := t.stats
	for k := 0; k < t.k && t.Reseeds < t.k; k++ {
		empty := s.sizes[k] < 0.1*t.row
		if !empty && (t.shape == Tied || s.sizes[k] > 1.5*t.row || t.remote(s, k)) {
			continue
		}
		donor, column := t.donor(s)
		if donor < 0 {
			break
		}
		s = s.split(donor, k, column)
		t.Reseeds, t.Moved = t.Reseeds+1, at.Iteration
		if t.Reseeds == 1 { // the model's facts count the rest
			t.Noticef("cluster %d collapsed at iteration %d, and was reseeded with half of cluster %d", k, at.Iteration, donor)
		}
	}
	return s
}

// variance returns cluster k's in column j, without the floor.
func (s *statistics) variance(counts []float64, k, j int) float64 {
	return s.scatter[s.at(k, j)] * s.units[j] / max(counts[s.blockOf(k, j)], math.SmallestNonzeroFloat64)
}

// remote reports whether cluster k is six standard deviations, in some column, from each other cluster.
func (t *trainer) remote(s *statistics, k int) bool {
	counts := s.counts(s.sizes, s.total)
	for other := range t.k {
		far := other == k
		for j := 0; j < t.d && !far; j++ {
			gap := s.mean(k)[j] - s.mean(other)[j]
			far = gap*gap > 36*max(s.variance(counts, other, j), t.prior.Variances[j])
		}
		if !far {
			return false
		}
	}
	return true
}

// widest returns the column in which cluster k is widest, in the given units
// of variance, or -1 if it is no wider than the floor in any.
func (t *trainer) widest(s *statistics, counts []float64, k int, units []float64) int {
	column, most := -1, 0.0
	for j, unit := range units {
		if v := s.variance(counts, k, j); v > t.floors[t.at(0, j)]*t.units[j] && v/unit > most {
			column, most = j, v/unit
		}
	}
	return column
}

// fewestToHalve is the rows of the smallest cluster that is ever cut in two.
const fewestToHalve = 8

// donor returns the largest cluster that can be halved and its widest column, or -1.
func (t *trainer) donor(s *statistics) (cluster, column int) {
	counts := s.counts(s.sizes, s.total)
	for _, k := range num.Descending(s.sizes) {
		if j := t.widest(s, counts, k, t.startUnits()); j >= 0 && s.sizes[k] >= fewestToHalve*t.row {
			return k, j
		}
	}
	return -1, -1
}

// split returns a copy in which the donor is cut at its mean in one column, as
// a Gaussian would be, and cluster k is the upper half.
func (s *statistics) split(donor, k, column int) *statistics {
	out, shift := s.clone(), make([]float64, s.d)
	counts := s.counts(s.sizes, s.total)
	shift[column] = 1
	if block := s.block(s.scatter, s.blockOf(donor, column)); s.side() > 1 {
		floats.ScaleTo(shift, 1/block[column*s.d+column], block[column*s.d:][:s.d])
	}
	floats.Scale(math.Sqrt(2/math.Pi*s.variance(counts, donor, column)), shift)
	s.addOuter(out.scatter, donor, -s.sizes[donor], shift)
	floats.Scale(0.5, out.ownScatter(donor))
	copy(out.ownScatter(k), out.ownScatter(donor))
	floats.AddTo(out.mean(k), s.mean(donor), shift)
	floats.Sub(out.mean(donor), shift)
	out.sizes[k], out.sizes[donor] = s.sizes[donor]/2, s.sizes[donor]/2
	return out
}

// noticeCollapsed tells of the fitted clusters whose covariance is only the floor.
func (t *trainer) noticeCollapsed() {
	if t.Method == Gibbs || t.Method == Variational {
		return
	}
	s := t.kept.stats
	counts := s.counts(s.sizes, s.total)
	var collapsed []int
	for k, size := range s.sizes {
		if size >= 0.1*t.row && t.widest(s, counts, k, t.startUnits()) < 0 {
			collapsed = append(collapsed, k)
		}
	}
	if collapsed != nil {
		t.Noticef("clusters collapsed onto one point, with their covariances held at the floor: %d of %d, the first being cluster %d", len(collapsed), t.k, collapsed[0])
	}
}
