package cpu

import (
	"cmp"

	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
	"github.com/gpufit/gpufit/kernels"
)

// batchTokens is about how much of a sweep a worker takes at a time.
const batchTokens = 4096

// tokenRun holds 8 bytes a token: the corpus's word, the topic, and the cell
// that counts it. Where that is too much, the topics lie in a scratch file and
// the cells are found a chunk at a time.
type tokenRun struct {
	threads int
	spec    kernels.TokenSpec
	z       []uint16
	batches [][]int

	counter tokenCounter
	counts  []countRange // those of z, or nil
	tables  *tokenTables
	valid   kernels.Priors // the last that were checked
	// table is the last sweep's, and sweepers are the workers' states for it.
	table    tokenTable
	sweepers []sweeper
}

// OpenTokens implements kernels.TokenBackend.
func (b *Backend) OpenTokens(spec kernels.TokenSpec) (kernels.TokenRun, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	tokens := len(spec.Corpus.Words)
	z, err := largeOrOnDisk[uint16](tokens)
	if err != nil {
		return nil, err
	}
	var counter tokenCounter
	var batches [][]int
	if size := b.chunkTokens(tokens); size < tokens {
		counter, batches = newChunkCounter(b.threads, spec, size), diskBatches(b.threads, spec.Corpus, batchTokens)
	} else {
		counter, batches = newWordCounter(b.threads, spec, tokens), docBatches(b.threads, spec.Corpus, nil, batchTokens)
	}
	r := &tokenRun{
		threads: b.threads, spec: spec, z: z, batches: batches,
		counter: counter, tables: newTokenTables(b, spec.Corpus.Vocabulary, spec.Topics), sweepers: make([]sweeper, b.threads),
	}
	r.tables.occurs, r.tables.marks = counter.occurs, spec.Bursty
	r.eachDoc(func(_, d int, z []uint16) { spec.StartTopics(d, z) })
	return r, nil
}

func (r *tokenRun) eachDoc(do func(worker, d int, topics []uint16)) {
	parallel.For(r.threads, len(r.batches), func(worker, batch int) {
		for _, d := range r.batches[batch] {
			do(worker, d, r.z[r.spec.Corpus.Offsets[d]:r.spec.Corpus.Offsets[d+1]])
		}
	})
}

// wordCounts returns the counts of the current assignments, by ranges of words.
func (r *tokenRun) wordCounts() (_ []countRange, err error) {
	if r.counts == nil {
		r.counts, err = r.counter.count(r.z)
	}
	return r.counts, err
}

// tableFor builds a sweep's table, in a form that its terms can use.
func (r *tokenRun) tableFor(s kernels.Sweep) (_ tokenTable, err error) {
	if s.KeepTable {
		return r.tables.kept(formFor(s.Terms))
	}
	var counts []countRange
	if s.Counts != nil {
		counts = splitCounts(s.Counts)
	} else if counts, err = r.wordCounts(); err != nil {
		return nil, err
	}
	if s.Table == kernels.TableMean {
		return r.tables.mean(counts, s.Priors, true, formFor(s.Terms))
	}
	return r.tables.drawn(counts, s.Priors, r.spec.TableKey(s.Iteration))
}

// validate skips the words' priors where they are the last sweep's.
func (r *tokenRun) validate(s kernels.Sweep) error {
	given := s.Priors
	if given.Shape == r.valid.Shape && given.Word == r.valid.Word {
		s.Priors.Shape = nil
	}
	err := s.Validate(r.spec)
	if err == nil {
		r.valid = given
	}
	return err
}

func (r *tokenRun) Sweep(s kernels.Sweep) error {
	if err := r.validate(s); err != nil {
		return err
	}
	terms, err := newDocTerms(s.Terms)
	if err != nil {
		return err
	}
	batches := r.batches
	if s.Docs != nil {
		batches = docBatches(r.threads, r.spec.Corpus, s.Docs, batchTokens/8)
	}
	if err := checkListedRoom(s.Responses, batches, r.threads); err != nil {
		return err
	}
	table, err := r.tableFor(s)
	if err != nil {
		return err
	}
	if table != r.table {
		r.table = table
		clear(r.sweepers)
	}

	key := r.spec.SweepKey(s.Iteration)
	parallel.For(r.threads, len(batches), func(worker, batch int) {
		if r.sweepers[worker] == nil {
			r.sweepers[worker] = table.newSweeper()
		}
		sweeper := r.sweepers[worker]
		eachGroup(sweeper, terms, r.spec.Corpus, r.z, batches[batch], func(docs []groupDoc, keys []random.Key) {
			for i, doc := range docs {
				keys[i] = key.At(r.spec.FirstDoc + int64(doc.number))
			}
			sweeper.sweep(keys)
		})
	})
	r.counts = nil
	return nil
}

func (r *tokenRun) Counts() (*kernels.TopicCounts, error) {
	counts, err := r.wordCounts()
	if err != nil {
		return nil, err
	}
	return joinCounts(counts)
}

func (r *tokenRun) DocCounts(out kernels.Factor) error {
	f, _, err := kernels.Own[*factor](out, out)
	if err := cmp.Or(err, kernels.ValidateDocFactor(out, r.spec.Corpus, r.spec.Topics)); err != nil {
		return err
	}
	f.eachRow(func(d int) {
		row := f.row(d)
		clear(row)
		for _, k := range r.z[r.spec.Corpus.Offsets[d]:r.spec.Corpus.Offsets[d+1]] {
			row[k&^kernels.Repeat]++
		}
	})
	return nil
}

func (r *tokenRun) Histograms() (*kernels.TokenHistograms, error) {
	topics := r.spec.Topics
	tallies := make([]*docTally, r.threads)
	r.eachDoc(func(worker, _ int, z []uint16) {
		if tallies[worker] == nil {
			tallies[worker] = newDocTally(topics)
		}
		t := tallies[worker]
		if r.spec.Bursty {
			t.bare = appendBare(t.bare[:0], z)
			z = t.bare
		}
		t.add(z)
	})
	h := &kernels.TokenHistograms{DocTopic: make([]kernels.Histogram, topics)}
	parallel.Ranges(r.threads, topics, 64, func(_, lo, hi int) {
		for k := lo; k < hi; k++ {
			var sum kernels.Tally
			for _, t := range tallies {
				if t != nil {
					sum.Merge(&t.topics[k])
				}
			}
			h.DocTopic[k] = sum.Histogram()
		}
	})
	counts, err := r.wordCounts()
	cells := make([][]int64, len(counts))
	for i, c := range counts {
		cells[i] = c.Count
	}
	h.WordTopic = kernels.HistogramOf(cells...)
	return h, err
}

func (r *tokenRun) Assignments() ([]uint16, error) { return r.z, nil }

func (r *tokenRun) Assign(z []uint16) error {
	if err := r.spec.ValidateAssignments(z); err != nil {
		return err
	}
	copy(r.z, z)
	r.counts = nil
	return nil
}

func (r *tokenRun) Close() error {
	memory.Release(r.z)
	r.z = nil
	return nil
}
