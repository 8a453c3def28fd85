package split

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/mapped"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/raw"
	"github.com/gpufit/gpufit/kernels"
)

const (
	// sumBytes is the host memory that one non-zero count takes while parts are added up.
	sumBytes = 60
	// restTopics is the number of topics that share a row beyond a block's words.
	restTopics = 8
	// maxBlocks bounds the cost of sharding, which visits every token for each block.
	maxBlocks = 256
)

// wordBlocks returns the bounds of blocks of words whose tables fit on every
// device of every rank, or nil where the whole table does. validate is the spec's check.
func (b *Backend) wordBlocks(spec kernels.TokenSpec, validate func() error) ([]int, error) {
	if spec.Corpus == nil || kernels.ValidateTopics(spec.Topics) != nil {
		return nil, validate()
	}
	room, err := b.tableRoom()
	if err != nil {
		return nil, err
	}
	rowBytes := func(tokens int64) int64 {
		bytes := b.TokenRowBytes(spec, tokens)
		if b.spread() && b.Name() == "cpu" {
			bytes += sumBytes * min(tokens, int64(spec.Topics))
		}
		return bytes
	}
	words := spec.Corpus.Vocabulary
	if int64(words)*rowBytes(int64(spec.Topics)) <= room {
		return nil, nil
	}
	if err := validate(); err != nil {
		return nil, err
	}
	frequency, before := make([]int64, words), make([]int64, words+1)
	for _, w := range spec.Corpus.Words {
		frequency[w]++
	}
	for _, spec.Shaped = range []bool{spec.Shaped, true} { // The whole table, then blocks, which have a shape.
		for w, tokens := range frequency {
			before[w+1] = before[w] + rowBytes(tokens)
		}
		if before[words] <= room {
			return nil, nil
		}
	}
	left := room - int64(spec.Topics/restTopics+2)*rowBytes(restTopics)
	if before[words] > left*maxBlocks {
		return nil, fmt.Errorf("not enough memory for a table of %d words × %d topics, which takes %s, even in %d blocks: ask for fewer topics, or keep fewer words with --max-vocab",
			words, spec.Topics, memory.Format(before[words]), maxBlocks)
	}
	bounds := slices.Compact(divide(0, words, int(before[words]/left)+1, func(w int) int64 { return before[w] }))
	b.noticef("the table of words and topics may take %s, so it is swept in %d blocks of words, which is slower", memory.Format(before[words]), len(bounds)-1)
	return bounds, nil
}

// tableRoom returns the most that a table may take on any device: two thirds of its memory.
func (b *Backend) tableRoom() (int64, error) {
	var rooms []int64
	for _, device := range b.devices {
		room, err := device.Room()
		if err != nil {
			return 0, err
		}
		rooms = append(rooms, room)
	}
	if b.options.Memory > 0 {
		rooms = append(rooms, b.options.Memory)
	}
	rooms, err := b.options.Group.Numbers("the room for a table", slices.Min(rooms))
	if err != nil {
		return 0, err
	}
	return slices.Min(rooms) / 3 * 2, nil
}

// shardRun implements kernels.TokenRun with the table of one block of words at a time.
//
// For each block it opens a run whose documents list that block's tokens first.
// The other tokens follow under stand-in words, one for each few topics, which
// keeps the documents' counts and the topics' totals whole; what is drawn for
// them is thrown away. The stand-ins share the prior of the words they replace.
// So a sweep is a Gibbs scan in another order, and no table outlives its block.
type shardRun struct {
	gathered
	backend *Backend
	cut     *cut
	blocks  []int
	shares  []share // one for each span
}

// share is a span's documents with their assignments, and the same as a block sees them.
type share struct {
	corpus, block *data.Corpus
	z, blockZ     []uint16
}

func (b *Backend) openShards(spec kernels.TokenSpec, c *cut, blocks []int) (kernels.TokenRun, error) {
	spec.Shaped = true
	r := &shardRun{gathered: gathered{spec: spec}, backend: b, cut: c, blocks: blocks, shares: make([]share, len(c.spans))}
	err := c.each(func(i int, docs span) error {
		s, errs := &r.shares[i], [3]error{}
		s.corpus = spec.Corpus.Slice(docs.lo, docs.hi)
		s.block = &data.Corpus{Offsets: s.corpus.Offsets}
		tokens := int64(len(s.corpus.Words))
		s.z, errs[0] = memory.Bulk[uint16](tokens)
		s.blockZ, errs[1] = memory.Bulk[uint16](tokens)
		s.block.Words, errs[2] = memory.Bulk[uint32](tokens)
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		r.eachDoc(s, func(d int, at, end int64) { spec.StartTopics(docs.lo+d, s.z[at:end]) })
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *shardRun) eachDoc(s *share, do func(d int, at, end int64)) {
	parallel.Ranges(r.backend.Threads(), s.corpus.Docs(), 256, func(_, lo, hi int) {
		for d := lo; d < hi; d++ {
			do(d, s.corpus.Offsets[d], s.corpus.Offsets[d+1])
		}
	})
}

func (r *shardRun) standIns() int { return (r.spec.Topics + restTopics - 1) / restTopics }

// standInsUnder adds stand-ins that no token uses, where the share of the others
// in the prior could pass the greatest that a word may have.
func (r *shardRun) standInsUnder(p kernels.Priors) int {
	return max(r.standIns(), int(2*slices.Max(p.WordSums(0, r.spec.Corpus.Vocabulary))/kernels.MaxPrior)+1)
}

// withBlock calls use with runs on the words [lo, hi), and so many stand-ins.
func (r *shardRun) withBlock(lo, hi, standIns int, use func(*tokenParts) error) error {
	words := hi - lo + standIns
	parts, err := r.backend.openParts(r.spec, r.cut, words, func(i int, _ span) *data.Corpus {
		s := &r.shares[i]
		s.block.Vocabulary = words
		r.eachDoc(s, func(_ int, at, end int64) {
			first, last := at, end-1
			for i := at; i < end; i++ {
				w, k := s.corpus.Words[i]-uint32(lo), s.z[i]
				if w < uint32(hi-lo) {
					s.block.Words[first], s.blockZ[first] = w, k
					first++
				} else {
					s.block.Words[last], s.blockZ[last] = uint32(hi-lo)+uint32(k)/restTopics, k
					last--
				}
			}
		})
		return s.block
	})
	if err != nil {
		return err
	}
	if err = r.cut.each(func(i int, _ span) error { return parts.runs[i].Assign(r.shares[i].blockZ) }); err == nil {
		err = use(parts)
	}
	return errors.Join(err, parts.close())
}

func (r *shardRun) eachBlock(standIns int, use func(block, lo, hi int, parts *tokenParts) error) error {
	for block, lo := range r.blocks[:len(r.blocks)-1] {
		hi := r.blocks[block+1]
		if err := r.withBlock(lo, hi, standIns, func(parts *tokenParts) error { return use(block, lo, hi, parts) }); err != nil {
			return err
		}
	}
	return nil
}

var errNoShards = errors.New("the table of words and topics does not fit in memory, and this model cannot be swept by blocks of words: ask for fewer topics, or keep fewer words with --max-vocab")

func (r *shardRun) Sweep(s kernels.Sweep) error {
	if err := s.Validate(r.spec); err != nil {
		return err
	}
	shape := s.Priors.Shape
	if !s.Plain() || s.Counts != nil || s.Docs != nil || s.KeepTable || shape != nil && (shape.Cells != nil || shape.Groups != nil) {
		return errNoShards
	}
	standIns := r.standInsUnder(s.Priors)
	return r.eachBlock(standIns, func(block, lo, hi int, parts *tokenParts) error {
		own := s
		own.Iteration, own.Priors.Shape = s.Iteration*maxBlocks+block, r.blockShape(s.Priors, lo, hi, standIns)
		if err := parts.sweep(own); err != nil {
			return err
		}
		return r.cut.each(func(i int, _ span) error {
			drawn, err := parts.runs[i].Assignments()
			if err == nil {
				r.keepBlock(&r.shares[i], drawn, lo, hi)
			}
			return err
		})
	})
}

// blockShape returns the prior of the words [lo, hi) and of the stand-ins.
func (r *shardRun) blockShape(p kernels.Priors, lo, hi, standIns int) *kernels.WordShape {
	weights, shape := slices.Repeat([]float32{1}, r.spec.Corpus.Vocabulary), &kernels.WordShape{}
	if p.Shape != nil {
		shape.Topics = p.Shape.Topics
		copy(weights, p.Shape.Words)
	}
	rest := 0.0
	for _, weight := range slices.Concat(weights[:lo], weights[hi:]) {
		rest += float64(weight)
	}
	// A share may be less than any word's, but not less than a prior can be.
	least := 2 * kernels.MinCellPrior / p.Word
	if shape.Topics != nil {
		least /= slices.Min(shape.Topics)
	}
	each := max(float32(rest/float64(standIns)), min(least, slices.Min(weights)))
	shape.Words = slices.Concat(weights[lo:hi], slices.Repeat([]float32{each}, standIns))
	return shape
}

// keepBlock takes the topics drawn for the tokens of the words [lo, hi).
func (r *shardRun) keepBlock(s *share, drawn []uint16, lo, hi int) {
	r.eachDoc(s, func(_ int, at, end int64) {
		next := at
		for i := at; i < end; i++ {
			if s.corpus.Words[i]-uint32(lo) < uint32(hi-lo) {
				s.z[i] = drawn[next]
				next++
			}
		}
	})
}

// Counts writes the table to scratch files, block by block.
func (r *shardRun) Counts() (_ *kernels.TopicCounts, err error) {
	topics, topicsErr := mapped.NewScratch(memory.Scratch)
	cells, cellsErr := mapped.NewScratch(memory.Scratch)
	table := &kernels.TopicCounts{Topics: r.spec.Topics, Offsets: []int64{0}}
	if err = errors.Join(topicsErr, cellsErr); err == nil {
		err = r.eachBlock(r.standIns(), func(_, lo, hi int, parts *tokenParts) error {
			block, err := parts.total()
			if err != nil {
				return err
			}
			first, end := table.Offsets[lo], block.Offsets[hi-lo]
			for _, offset := range block.Offsets[1 : hi-lo+1] {
				table.Offsets = append(table.Offsets, first+offset)
			}
			_, topicsErr := topics.Write(raw.Bytes(block.Topic[:end]))
			_, cellsErr := cells.Write(raw.Bytes(block.Count[:end]))
			return errors.Join(topicsErr, cellsErr)
		})
	}
	table.Topic, topicsErr = mapped.Values[uint16](topics)
	table.Count, cellsErr = mapped.Values[int64](cells)
	if err := errors.Join(err, topicsErr, cellsErr); err != nil {
		table.Release()
		return nil, err
	}
	return table, nil
}

func (r *shardRun) Histograms() (*kernels.TokenHistograms, error) {
	h := &kernels.TokenHistograms{}
	return h, r.eachBlock(r.standIns(), func(block, lo, hi int, parts *tokenParts) error {
		table, err := parts.total()
		if err != nil {
			return err
		}
		h.WordTopic = mergeBins(append(h.WordTopic, kernels.HistogramOf(table.Count[:table.Offsets[hi-lo]])...))
		if block == 0 {
			h.DocTopic, err = parts.docHistograms()
		}
		return err
	})
}

func (r *shardRun) DocCounts(kernels.Factor) error { return errNoShards }

func (r *shardRun) Assignments() ([]uint16, error) {
	if !r.backend.spread() && len(r.shares) == 1 {
		return r.shares[0].z, nil
	}
	return r.gather(r.backend.options.Group, r.cut, func(i int) ([]uint16, error) { return r.shares[i].z, nil })
}

func (r *shardRun) Assign(z []uint16) error {
	if err := r.spec.ValidateAssignments(z); err != nil {
		return err
	}
	for i, s := range r.cut.spans {
		copy(r.shares[i].z, r.of(z, s))
	}
	return nil
}

func (r *shardRun) Close() error {
	memory.Release(r.z)
	for _, s := range r.shares {
		memory.Release(s.z)
		memory.Release(s.blockZ)
		memory.Release(s.block.Words)
	}
	r.z, r.shares = nil, nil
	return nil
}
