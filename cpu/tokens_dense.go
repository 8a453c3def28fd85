package cpu

import (
	"github.com/gpufit/gpufit/cpu/internal/draw"
	"github.com/gpufit/gpufit/internal/parallel"
	"github.com/gpufit/gpufit/internal/random"
)

// denseTable holds every weight of every word.
type denseTable struct {
	draw.DenseTable
	tableShape
	weights *meanWeights
}

func newDenseTable(shape tableShape) *denseTable {
	t := &denseTable{tableShape: shape}
	t.Topics = make([]draw.Topic, (shape.topics+draw.DensePad-1)/draw.DensePad*draw.DensePad)
	t.Last, t.Weights = int32(shape.topics-1), largeSlice[float32](shape.words*len(t.Topics))
	for k := range t.Topics {
		t.Topics[k].Number = int32(k)
	}
	return t
}

func (t *denseTable) row(w int) []float32 { return t.Weights[w*len(t.Topics):][:t.topics] }

// eachRow calls fill on each word's row with its counts.
func (t *denseTable) eachRow(counts []countRange, fill func(w int, row []float32, topics []uint16, counts []int64)) {
	parallel.For(t.threads, len(counts), func(_, job int) {
		r := &counts[job]
		for w := range r.Words() {
			topics, counts := r.Row(w)
			fill(r.first+w, t.row(r.first+w), topics, counts)
		}
	})
}

func (t *denseTable) setWeights(m *meanWeights) {
	t.weights = m
	for k, alpha := range m.Doc {
		t.Topics[k].Prior, t.Topics[k].Own = alpha, m.own[k]
	}
}

func (t *denseTable) setMean(counts []countRange, m *meanWeights) {
	t.setWeights(m)
	t.eachRow(counts, func(w int, row []float32, topics []uint16, counts []int64) {
		if !t.read(w) {
			return
		}
		m.setFloor(row, w)
		perCount := m.perCount[m.start(w):]
		for i, k := range topics {
			row[k] += float32(float32(counts[i]) * perCount[k])
		}
	})
}

func (t *denseTable) setFrom(sparse *sparseTable) {
	t.setWeights(sparse.weights)
	parallel.Ranges(t.threads, t.words, rangeWords, func(_, lo, hi int) {
		for w := lo; w < hi; w++ {
			if t.read(w) {
				sparse.expand(t.row(w), uint32(w))
			}
		}
	})
}

// stagedSteps is how many tokens of each document are laid out by lane at a
// time. They stay in the first-level cache.
const stagedSteps = 64

// denseSweeper gives each document of a group a vector lane.
type denseSweeper struct {
	draw.DenseDocs
	marker
	terms *docTerms
	// marked holds each bursty document's assignments as they came.
	marked [draw.Lanes][]uint16
	table  *denseTable
	kind   draw.DenseKind
	docs   []groupDoc
	// staged says that steps still holds the whole group, from its last sweep.
	staged bool
	// priorsOf is the table whose α is in every lane of Extras, if any.
	priorsOf *meanWeights
	// byTopic, spread and tile are the space of listed weights.
	byTopic, spread, tile []float32
	steps                 *[stagedSteps + 1]draw.Step
}

func (t *denseTable) newSweeper() sweeper {
	s := &denseSweeper{table: t, marker: newMarker(t.tableShape), steps: (*[stagedSteps + 1]draw.Step)(largeSlice[draw.Step](stagedSteps + 1))}
	s.Columns = largeSlice[draw.Column](len(t.Topics))
	return s
}

func (s *denseSweeper) size() int { return draw.Lanes }

func (s *denseSweeper) enter(docs []groupDoc, terms *docTerms) {
	s.docs, s.staged = docs, false
	if terms.Burst != nil {
		s.enterBursty(terms)
	}
	s.count()
	s.kind, s.terms = draw.DensePlain, terms
	if !terms.Plain() || s.table.weights.grouped() {
		s.kind = draw.DenseVaried
		s.enterPriors(terms)
	}
	if terms.Burst != nil {
		s.kind = draw.DenseBursty
	} else if terms.Responses != nil {
		s.enterResponses(terms)
	}
}

func (s *denseSweeper) count() {
	for lane := range s.Drawn {
		s.Drawn[lane], s.Again[lane] = draw.None, draw.None
	}
	// Two documents at once, since a run of one topic makes each addition wait for the last.
	columns, docs := s.Columns, s.docs
	for lane := 0; lane < len(docs); lane += 2 {
		a, b := uint(lane)%draw.Lanes, uint(lane+1)%draw.Lanes
		long := docs[lane].topics
		if lane+1 < len(docs) {
			short := docs[lane+1].topics
			for i, k := range long[:len(short)] {
				columns[k].Count[a]++
				columns[short[i]].Count[b]++
			}
			long = long[len(short):]
		}
		for _, k := range long {
			columns[k].Count[a]++
		}
	}
}

func (s *denseSweeper) enterPriors(terms *docTerms) {
	if s.Extras == nil {
		s.Extras, s.Turns = largeSlice[draw.Extra](len(s.Columns)), largeSlice[draw.Turn](stagedSteps)
	}
	if s.Counted = 1; terms.Uncounted {
		s.Counted = 0
	}
	m, lanes := s.table.weights, len(s.docs)
	switch {
	case terms.priors != nil:
		s.priorsOf = nil
	case s.priorsOf == m:
		return
	default:
		s.priorsOf, lanes = m, draw.Lanes
	}
	for lane := range lanes {
		for k, alpha := range terms.prior(s.docs[lane%len(s.docs)].number, m.Doc) {
			s.Extras[k].Prior[lane&(draw.Lanes-1)] = normal(alpha)
		}
	}
}

func (s *denseSweeper) sweep(keys []random.Key) {
	for lane, key := range keys {
		s.Counter[lane], s.Key[lane] = uint32(key), uint32(key>>32)
	}
	for at, longest := 0, len(s.docs[0].words); at < longest; at += stagedSteps {
		steps := s.steps[:min(stagedSteps, longest-at)]
		if !s.staged {
			s.stage(steps, at)
		}
		if s.kind == draw.DenseBursty {
			s.stageRuns(s.Turns[:len(steps)], at)
		}
		s.table.loops.Dense[s.kind](&s.table.DenseTable, &s.DenseDocs, s.steps[:len(steps)+1])
		for lane := range s.docs {
			_, topics := s.stretch(lane, at)
			unstage(steps, lane, topics)
		}
	}
	s.staged = len(s.docs[0].words) <= stagedSteps && !s.table.weights.lessOwn
	if s.kind == draw.DenseBursty && s.table.marks {
		for lane, doc := range s.docs {
			s.markRepeats(doc, keys[lane])
		}
	}
}

// stage lays out every lane's tokens from at on.
func (s *denseSweeper) stage(steps []draw.Step, at int) {
	varied, lessOwn := s.kind != draw.DensePlain, s.table.weights.lessOwn
	if varied && !lessOwn {
		clear(s.Turns[:len(steps)])
	}
	for lane := range draw.Lanes {
		words, topics := s.stretch(lane, at)
		stage(steps, lane, words, topics, int64(len(s.Columns)))
		if varied && lessOwn {
			stageOwn(s.Turns, lane, words, topics, s.table.weights)
		}
	}
}

// stretch returns up to stagedSteps tokens of a lane's document, from at on.
func (s *denseSweeper) stretch(lane, at int) ([]uint32, []uint16) {
	if lane >= len(s.docs) || at >= len(s.docs[lane].words) {
		return nil, nil
	}
	doc := &s.docs[lane]
	end := min(at+stagedSteps, len(doc.words))
	return doc.words[at:end], doc.topics[at:end]
}

// stage writes tokens down a lane, and idles the lane after them. An idle lane
// keeps whichever row it had.
func stage(steps []draw.Step, lane int, words []uint32, topics []uint16, stride int64) {
	lane, topics = lane&(draw.Lanes-1), topics[:len(words)]
	for i := range steps[:len(words)] {
		step := &steps[i]
		step.Row[lane], step.Topic[lane] = int64(words[i])*stride, int32(topics[i])
	}
	for i := len(words); i < len(steps); i++ {
		steps[i].Topic[lane] = draw.None
	}
}

func stageOwn(turns []draw.Turn, lane int, words []uint32, topics []uint16, m *meanWeights) {
	lane, turns, words = lane&(draw.Lanes-1), turns[:len(topics)], words[:len(topics)]
	for i, k := range topics {
		turns[i].Own[lane] = m.own[m.start(int(words[i]))+int(k)]
	}
}

func unstage(steps []draw.Step, lane int, topics []uint16) {
	lane, steps = lane&(draw.Lanes-1), steps[:len(topics)]
	for i := range topics {
		topics[i] = uint16(steps[i].Topic[lane])
	}
}

func (s *denseSweeper) addCounts(lane int, sums []float32) {
	if topics := s.docs[lane].topics; len(topics) < len(sums) {
		addTopics(sums, topics)
		return
	}
	s.Settle(lane)
	for k := range s.Columns[:len(sums)] {
		sums[k] += float32(s.Columns[k].Count[lane])
	}
}

func (s *denseSweeper) leave() { clear(s.Columns) }
