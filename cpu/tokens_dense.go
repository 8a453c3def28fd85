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
func (t *denseTable) eachRow(counts []countRange, fill func(worker, w int, row []float32, topics []uint16, counts []int64)) {
	parallel.For(t.threads, len(counts), func(worker, job int) {
		r := &counts[job]
		for w := range r.Words() {
			topics, counts := r.Row(w)
			fill(worker, r.first+w, t.row(r.first+w), topics, counts)
		}
	})
}

func (t *denseTable) setMean(counts []countRange, m meanWeights) {
	floor := make([]float32, t.topics)
	for k := range floor {
		t.Topics[k].Prior, t.Topics[k].Own, floor[k] = m.prior[k], m.own[k], float32(m.floor[k])
	}
	t.eachRow(counts, func(_, _ int, row []float32, topics []uint16, counts []int64) {
		copy(row, floor)
		for i, k := range topics {
			row[k] += float32(float32(counts[i]) * m.perCount[k])
		}
	})
}

// stagedSteps is how many tokens of each document are laid out by lane at a
// time. They stay in the first-level cache.
const stagedSteps = 64

// denseSweeper gives each document of a group a vector lane.
type denseSweeper struct {
	draw.DenseDocs
	table *denseTable
	docs  []groupDoc
	steps *[stagedSteps + 1]draw.Step
}

func (t *denseTable) newSweeper() sweeper {
	s := &denseSweeper{table: t, steps: (*[stagedSteps + 1]draw.Step)(largeSlice[draw.Step](stagedSteps + 1))}
	s.Columns = largeSlice[draw.Column](len(t.Topics))
	return s
}

func (s *denseSweeper) size() int { return draw.Lanes }

func (s *denseSweeper) enter(docs []groupDoc) {
	s.docs = docs
	for lane := range s.Drawn {
		s.Drawn[lane] = draw.None
	}
	// Two documents at once, since a run of one topic makes each addition wait for the last.
	columns := s.Columns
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

func (s *denseSweeper) sweep(keys []random.Key) {
	for lane, key := range keys {
		s.Counter[lane], s.Key[lane] = uint32(key), uint32(key>>32)
	}
	for at, longest := 0, len(s.docs[0].words); at < longest; at += stagedSteps {
		steps := s.steps[:min(stagedSteps, longest-at)]
		for lane := range draw.Lanes {
			words, topics := s.stretch(lane, at)
			stage(steps, lane, words, topics, int64(len(s.Columns)))
		}
		s.table.loops.Dense(&s.table.DenseTable, &s.DenseDocs, s.steps[:len(steps)+1])
		for lane := range s.docs {
			_, topics := s.stretch(lane, at)
			unstage(steps, lane, topics)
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

func unstage(steps []draw.Step, lane int, topics []uint16) {
	lane, steps = lane&(draw.Lanes-1), steps[:len(topics)]
	for i := range topics {
		topics[i] = uint16(steps[i].Topic[lane])
	}
}

func (s *denseSweeper) addCounts(lane int, sums []float32) {
	s.Settle(lane)
	for k := range s.Columns[:len(sums)] {
		sums[k] += float32(s.Columns[k].Count[lane])
	}
}

func (s *denseSweeper) leave() { clear(s.Columns) }
