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

// collect launches a kernel, with the tally after its other arguments, and returns the histograms.
func (v *valueTally) collect(b *Backend, kernel string, g grid, args ...any) ([]kernels.Histogram, error) {
	if err := v.small.zero(); err != nil {
		return nil, err
	}
	small := make([]int64, v.small.length)
	if err := cmp.Or(b.launch(kernel, g, append(args, v.bins, v.small, v.large)...), v.small.download(small)); err != nil {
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

// overDocs returns the grid of a kernel whose blocks are one warp, with a count for each topic.
func (r *tokenRun) overDocs(kernel string) (grid, error) {
	g, err := r.backend.resident(kernel, warpSize, 4*r.spec.Topics)
	g.blocks = min(g.blocks, r.spec.Corpus.Docs())
	return g, err
}

// DocCounts implements kernels.TokenRun.
func (r *tokenRun) DocCounts(out kernels.Factor) error {
	const countDocs = "tokens_count.count_docs"
	if err := kernels.ValidateDocFactor(out, r.spec.Corpus, r.spec.Topics); err != nil {
		return err
	}
	f, err := ownDocFactor(out)
	if err != nil {
		return err
	}
	g, err := r.overDocs(countDocs)
	if err != nil {
		return err
	}
	return r.backend.launch(countDocs, g, r.corpus.offsets, f.rows, r.corpus.assigned, f.cols, f.values, f.stride)
}

// Histograms implements kernels.TokenRun.
func (r *tokenRun) Histograms() (*kernels.TokenHistograms, error) {
	const tallyDocs = "tokens_count.tally_docs"
	b, docs, topics := r.backend, r.spec.Corpus.Docs(), r.spec.Topics
	g, err := r.overDocs(tallyDocs)
	if err != nil {
		return nil, err
	}
	docTopic, err := r.docs.collect(b, tallyDocs, g, r.corpus.offsets, docs, r.corpus.assigned, topics)
	if err != nil {
		return nil, err
	}
	g = b.strided(r.counts.length)
	g.shared = 4 * r.cells.bins
	wordTopic, err := r.cells.collect(b, "tokens_count.tally_cells", g, r.counts, r.counts.length)
	if err != nil {
		return nil, err
	}
	return &kernels.TokenHistograms{DocTopic: docTopic, WordTopic: wordTopic[0]}, nil
}
