package synth

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// Ballots describes rankings drawn from a mixture of Mallows models, with equal
// weights and random centres. A zero field takes its default.
type Ballots struct {
	// The defaults are 100,000 rankings of 20 items, in one cluster.
	Rows, Items, Clusters int
	// Places is the length of a ranking; the default is all the items. Ragged
	// draws each length from half of that up to it.
	Places int
	Ragged bool
	// Dispersion is that of every position. The default is 6 / Items.
	Dispersion float64
	Seed       uint64
}

// Resolve checks the sizes and fills in the defaults.
func (b *Ballots) Resolve() error {
	b.Rows, b.Items, b.Clusters = cmp.Or(b.Rows, 100_000), cmp.Or(b.Items, 20), cmp.Or(b.Clusters, 1)
	b.Places, b.Dispersion = min(cmp.Or(b.Places, b.Items), b.Items), cmp.Or(b.Dispersion, 6/float64(b.Items))
	if err := cmp.Or(within("items", int64(b.Items), maxWords), within("places", int64(b.Places), maxWords)); err != nil {
		return err
	}
	if !(b.Dispersion > 0) {
		return fmt.Errorf("the dispersion must be above 0, not %g", b.Dispersion)
	}
	return cmp.Or(within("rankings", int64(b.Rows), min(maxRows, MaxValues/int64(b.Places))), within("clusters", int64(b.Clusters), MaxValues/int64(b.Items)))
}

// Centre returns a cluster's planted order of the items. b must be resolved.
func (b Ballots) Centre(cluster int) []int {
	return random.New(b.Seed, "synthetic centres").At(int64(cluster)).Rand().Perm(b.Items)
}

// Rankings draws rankings of the items "i0", "i1", ..., each labelled with its cluster.
func Rankings(b Ballots) (*data.Set, error) {
	if err := b.Resolve(); err != nil {
		return nil, err
	}
	centres, labels := make([][]int, b.Clusters), numbered("", b.Clusters)
	for k := range centres {
		centres[k] = b.Centre(k)
	}
	r, set := random.New(b.Seed, "synthetic rankings").Rand(), data.NewRankings(numbered("i", b.Items))
	var ranking []uint32
	var taken []int // places in the centre, ascending
	for range b.Rows {
		k, length := r.IntN(b.Clusters), b.Places
		if b.Ragged {
			length -= r.IntN(b.Places/2 + 1)
		}
		ranking, taken = ranking[:0], taken[:0]
		for left := b.Items; len(ranking) < length; left-- {
			// An exponential draw, wrapped round, is a geometric one cut off there.
			place, before := int(math.Mod(r.ExpFloat64()/b.Dispersion, float64(left))), 0
			for ; before < len(taken) && taken[before] <= place; before++ {
				place++
			}
			ranking, taken = append(ranking, uint32(centres[k][place])), slices.Insert(taken, before, place)
		}
		set.Corpus.Append(ranking)
		set.Labels = append(set.Labels, labels[k])
	}
	return set, nil
}

// writeRankings writes a column of labels, if there are any, and one for each place.
func writeRankings(w io.Writer, set *data.Set) error {
	var cells []string
	if set.Labels != nil {
		cells = append(cells, "label")
	}
	first := len(cells)
	for r := range set.Rows() {
		for len(cells)-first < len(set.Corpus.Doc(r)) {
			cells = append(cells, "place"+strconv.Itoa(len(cells)-first+1))
		}
	}
	out := csv.NewWriter(w)
	err := out.Write(cells)
	for r := 0; r < set.Rows() && err == nil; r++ {
		if clear(cells); first > 0 {
			cells[0] = set.Labels[r]
		}
		for j, item := range set.Corpus.Doc(r) {
			cells[first+j] = set.Schema.Column(int(item))
		}
		err = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}
