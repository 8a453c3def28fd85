//go:build gpu

package gpu

import (
	"cmp"
	"math"

	"github.com/gpufit/gpufit/kernels"
)

// The sizes of the histograms' tallies. More bins lengthen their download;
// fewer lengthen the list of larger values.
const (
	docBins    = 1 << 17 // shared among the topics
	minDocBins = 64      // for each topic
	cellBins   = 4096
)

// valueTally holds rows of histograms as the kernels in tokens_count.cu leave
// them: a tally of each row's values below bins, and a list of the others as
// row·2³² + value, whose length is small[0].
type valueTally struct {
	rows, bins   int
	small, large buffer[int64]
}

// plan sizes the tally for values that add up to total.
func (v *valueTally) plan(rows, bins int, total int64) []request {
	v.rows, v.bins = rows, int(min(int64(bins), total+1))
	return []request{need(&v.small, rows*v.bins), need(&v.large, total/int64(v.bins))}
}

// collect returns the histograms of what tally's kernels add up.
func (v *valueTally) collect(tally func() error) ([]kernels.Histogram, error) {
	if err := v.small.zero(); err != nil {
		return nil, err
	}
	small := make([]int64, v.small.length)
	if err := cmp.Or(tally(), v.small.download(small)); err != nil {
		return nil, err
	}
	listed := make([]int64, small[0])
	if err := v.large.download(listed); err != nil {
		return nil, err
	}
	large := make([][]int64, v.rows)
	for _, entry := range listed {
		large[entry>>32] = append(large[entry>>32], entry&math.MaxUint32)
	}
	histograms := make([]kernels.Histogram, v.rows)
	for row := range histograms {
		histograms[row] = kernels.NewHistogram(small[row*v.bins:][:v.bins], large[row])
	}
	return histograms, nil
}

// overDocs launches on each part a kernel whose blocks are one warp, with a count
// for each topic. more returns its arguments after the documents and the topics.
func (r *tokenRun) overDocs(kernel string, more func(*tokenPart) []any) error {
	full, err := r.backend.resident(kernel, warpSize, 4*r.spec.Topics)
	if err != nil {
		return err
	}
	return r.eachPart(func(p *tokenPart) error {
		g, docs := full, p.hi-p.lo
		g.blocks = min(g.blocks, docs)
		return r.backend.launch(kernel, g, append([]any{p.offsets, docs, p.assigned.input(), r.spec.Topics}, more(p)...)...)
	})
}

// DocCounts implements kernels.TokenRun.
func (r *tokenRun) DocCounts(out kernels.Factor) error {
	if err := kernels.ValidateDocFactor(out, r.spec.Corpus, r.spec.Topics); err != nil {
		return err
	}
	f, err := ownDocFactor(out)
	if err != nil {
		return err
	}
	return r.overDocs("tokens_count.count_docs", func(p *tokenPart) []any { return []any{f.part(p.lo, p.hi).values, f.stride} })
}

// Histograms implements kernels.TokenRun.
func (r *tokenRun) Histograms() (*kernels.TokenHistograms, error) {
	b, docs, cells := r.backend, &r.docs, &r.cells
	docTopic, err := docs.collect(func() error {
		return r.overDocs("tokens_count.tally_docs", func(*tokenPart) []any { return []any{docs.bins, docs.small, docs.large} })
	})
	if err != nil {
		return nil, err
	}
	g := b.strided(r.counts.length)
	g.shared = 4 * cells.bins
	wordTopic, err := cells.collect(func() error {
		return b.launch("tokens_count.tally_cells", g, r.counts, r.counts.length, cells.bins, cells.small, cells.large)
	})
	if err != nil {
		return nil, err
	}
	return &kernels.TokenHistograms{DocTopic: docTopic, WordTopic: wordTopic[0]}, nil
}
