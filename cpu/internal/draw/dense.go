package draw

// The dense loop's sizes and its random numbers.
const (
	// Lanes is the number of documents that the dense loop sweeps at once.
	Lanes = 16
	// DensePad is the multiple that dense rows are padded to.
	DensePad = 4
	// None is the topic of a lane whose document has ended.
	None = -1

	// CounterStride moves a lane's counter. Its random numbers are that counter,
	// hashed with the lane's key and the multipliers of MurmurHash3's finaliser.
	CounterStride = 0x9e3779b9
	Hash1         = 0x85ebca6b
	Hash2         = 0xc2b2ae35
)

// Topic holds one topic's constants. Padding has only a Number.
type Topic struct {
	Number int32
	// Prior is α.
	Prior float32
	// Own is taken from the weight of a token that has this topic.
	Own float32
}

// DenseTable is the frozen word-topic weights, with every topic in each row.
type DenseTable struct {
	// Topics is padded to a multiple of DensePad, and so is each row.
	Topics []Topic
	// Last is the last real topic.
	Last    int32
	Weights []float32
}

// Step is one token of each lane's document.
type Step struct {
	// Row is the index in Weights of the word's row.
	Row   [Lanes]int64
	Topic [Lanes]int32
}

// Turn is what terms add to a Step.
type Turn struct {
	// Own takes the place of Topic.Own.
	Own [Lanes]float32
	// Continues is all ones where the lane's next token is of the same word.
	Continues [Lanes]int32
	// Joins starts the list of the tokens of every run that starts here, or is None.
	Joins int32
	_     [Lanes - 1]int32
}

// Join is a token in a list, which ends at None.
type Join struct{ Next, Topic, Lane int32 }

// Burst is what burstiness adds to a Column.
type Burst struct {
	// Repeats is m, the topic's tokens in the current run. It is 0 between runs.
	Repeats [Lanes]int32
	// Burst is B in every lane, and positive in the padding.
	Burst [Lanes]float32
}

// Column is one topic's state in every lane.
type Column struct {
	// Count is n, the document's tokens in the topic.
	Count [Lanes]int32
	// Sum is scratch space: the weights up to and including this topic's.
	Sum [Lanes]float32
}

// Extra is what terms add to a Column.
type Extra struct {
	// Prior is the document's own α.
	Prior [Lanes]float32
	// Base is the part of the exponent that no token changes, and Exponent is
	// scratch space for the whole. Exponents are of 2.
	Base, Exponent [Lanes]float32
}

// DenseDocs is the state of the documents in the lanes.
type DenseDocs struct {
	// Drawn is the topic last drawn, which Columns does not count yet, or None.
	Drawn        [Lanes]int32
	Counter, Key [Lanes]uint32
	Columns      []Column

	Extras []Extra
	Turns  []Turn
	Bursts []Burst
	Joins  []Join
	// Again is the assembly's: Drawn where Repeats has yet to count that too, or None.
	Again [Lanes]int32
	// Counted multiplies the counts: it is 1 or 0.
	Counted float32
	Responses
}

// Settle counts the topic last drawn in a lane.
func (d *DenseDocs) Settle(lane int) {
	if k := d.Drawn[lane]; k != None {
		d.Columns[k].Count[lane]++
		d.Drawn[lane] = None
	}
}

func (d *DenseDocs) uniform(lane int) float32 {
	d.Counter[lane] += CounterStride
	x := d.Counter[lane]
	x = (x^x>>16)*Hash1 ^ d.Key[lane]
	x = (x ^ x>>13) * Hash2
	return float32(int32((x^x>>16)>>8)) * ToUnit
}

func (kind DenseKind) loop(t *DenseTable, d *DenseDocs, steps []Step) {
	columns := d.Columns[:len(t.Topics)]
	for s := range steps[:len(steps)-1] {
		if kind == DenseBursty {
			d.join(d.Turns[s].Joins)
		}
		for lane, old := range &steps[s].Topic {
			if old == None {
				continue
			}
			if kind >= DenseShared {
				d.pull(lane, old, d.Drawn[lane])
			}
			d.Settle(lane)
			columns[old].Count[lane]--
			if kind == DenseBursty {
				d.Bursts[old].Repeats[lane]--
			}
			var sum float32
			if row := t.Weights[steps[s].Row[lane]:][:len(columns)]; kind == DensePlain {
				sum = d.weighPlain(t.Topics, row, lane, int(old))
			} else if sum = kind.weigh(d, &d.Turns[s], row, lane, int(old)); kind >= DenseShared {
				sum = d.respond(lane)
			}
			k, target := int32(0), d.uniform(lane)*sum
			for k < t.Last && columns[k].Sum[lane] <= target {
				k++
			}
			steps[s].Topic[lane], d.Drawn[lane] = k, k
			if kind == DenseBursty {
				d.Bursts[k].Repeats[lane] += d.Turns[s].Continues[lane] & 1
			}
		}
	}
}

// join counts a list of tokens in Repeats.
func (d *DenseDocs) join(first int32) {
	for i := first; i != None; i = d.Joins[i].Next {
		d.Bursts[d.Joins[i].Topic].Repeats[d.Joins[i].Lane]++
	}
}

// weighPlain stores a lane's running sums, and returns the last.
func (d *DenseDocs) weighPlain(topics []Topic, row []float32, lane, old int) (sum float32) {
	topics, columns, lane := topics[:len(row)], d.Columns[:len(row)], lane&(Lanes-1)
	for k, w := range row {
		if k == old {
			w -= topics[k].Own
		}
		sum += float32((float32(columns[k].Count[lane]) + topics[k].Prior) * w)
		columns[k].Sum[lane] = sum
	}
	return sum
}

// weigh is weighPlain with terms. Where there are responses it stores the weights themselves.
func (kind DenseKind) weigh(d *DenseDocs, turn *Turn, row []float32, lane, old int) (sum float32) {
	columns, extras, lane := d.Columns[:len(row)], d.Extras[:len(row)], lane&(Lanes-1)
	for k, w := range row {
		if k == old {
			w -= turn.Own[lane]
		}
		n := float32(columns[k].Count[lane])
		if kind == DenseBursty {
			b := &d.Bursts[k]
			w = (float32(w*b.Burst[lane]) + float32(b.Repeats[lane])) / (n + b.Burst[lane])
			b.Repeats[lane] &= turn.Continues[lane]
		} else if kind >= DenseShared {
			sum = 0
		}
		sum += float32((n*d.Counted + extras[k].Prior[lane]) * w)
		columns[k].Sum[lane] = sum
	}
	return sum
}
