package draw

// The sparse loop's sizes and its random numbers.
const (
	// InStep is the most documents that the sparse loop sweeps at once.
	InStep = 8
	// BlockSize is the number of topics in a Block.
	BlockSize = 8
	// MaxRun is the most tokens of one word that SparseBursty takes. It stops at
	// a longer run as it does in the floor.
	MaxRun = 256

	// Multiplier and Increment define the 64-bit linear congruential generator
	// of each document (Knuth's MMIX constants). Only its top bits are used.
	Multiplier = 6364136223846793005
	Increment  = 1442695040888963407
)

// Block holds some of a word's topics, with the part of each weight that comes
// from its count. Unused places have the padding topic K and weight 0.
type Block struct {
	Topic  [BlockSize]uint16
	Weight [BlockSize]float32
}

// Row places a word's blocks: the byte offset of the first within the table's
// Blocks, shifted left 16 bits, plus their number, which is at least 1.
type Row uint64

const blockBytes = 6 * BlockSize

// NewRow returns the row of n blocks that starts at block first.
func NewRow(first, n int) Row { return Row(uint64(first)*blockBytes<<16 | uint64(n)) }

// Shape is how one word differs from the rest.
type Shape struct {
	// Scale multiplies the floor.
	Scale float32
	// Own is where the word's values start in the table's Own.
	Own uint32
}

// SparseTable is the frozen word-topic weights: W[w,k] is Floor[k] plus the
// weight, if any, in w's row.
type SparseTable struct {
	// Own[k] is taken from the weight of a token that has topic k.
	Own    []float32
	Floor  []float64
	Rows   []Row
	Blocks []Block
	Shapes []Shape
	// A row of Whole blocks lists every topic, with or without a count, and is
	// weighed with no gathering. Doc.Weights then has zeros to the end of its last block.
	Whole int
}

// Doc is a document in the sparse loop.
type Doc struct {
	Words  []uint32
	Topics []uint16
	// At is the next token.
	At int
	// Random is the generator's state.
	Random uint64
	// Prior is α.
	Prior []float32
	// Counts is n, the document's tokens in each topic.
	Counts []float32
	// Weights is α + n, with a 0 for the padding topic.
	Weights []float32
	// Floor is Σ (α + n)[k]·SparseTable.Floor[k].
	Floor float64

	// The rest is for SparseBursty, where Shares is (α + n)/(n + Burst) in the
	// document's topics and Weights is Shares·Burst. Past their ends, Words has
	// MaxRun values that are no word and Topics has BlockSize zeros.
	Burst, Shares []float32
	// Marked is Topics before the sweep, with the top bit set for a token that
	// has no own weight.
	Marked []uint16
	// Run is the first token of the word last visited.
	Run int
}

// Long reports whether the run is too long for SparseBursty.
func (d *Doc) Long() bool { return d.Words[:d.Run+MaxRun+1][d.Run+MaxRun] == d.Words[d.Run] }

// Own returns what is taken from the weight of the next token's topic.
func (kind SparseKind) Own(t *SparseTable, d *Doc) float32 {
	at := uint32(d.Topics[d.At])
	if kind == SparseBursty && int16(d.Marked[d.At]) < 0 {
		return 0
	} else if kind != SparsePlain {
		at += t.Shapes[d.Words[d.At]].Own
	}
	return t.Own[at]
}

// Row returns the blocks of a word.
func (t *SparseTable) Row(word uint32) []Block {
	row := t.Rows[word]
	return t.Blocks[row>>16/blockBytes:][:uint16(row)]
}

// Next returns the document's next random number. Use its top bits.
func (d *Doc) Next() uint64 {
	d.Random = d.Random*Multiplier + Increment
	return d.Random
}

// Uniform returns the document's next random number, in [0, 1).
func (d *Doc) Uniform() float32 { return float32(int32(d.Next()>>40)) * ToUnit }

// Add gives the removed token a topic, and moves on.
func (kind SparseKind) Add(t *SparseTable, d *Doc, k uint16) {
	kind.Count(t, d, k, 1)
	d.Topics[d.At] = k
	d.At++
}

// Count changes the number of a document's tokens in topic k.
func (kind SparseKind) Count(t *SparseTable, d *Doc, k uint16, change float32) {
	if kind == SparseUncounted {
		return
	}
	n := d.Counts[k] + change
	d.Counts[k], d.Weights[k] = n, n+d.Prior[k]
	d.Floor += float64(change) * t.Floor[k]
	if kind == SparseBursty {
		d.Share(k)
	}
}

// Share sets a bursty document's Shares and Weights from its count of topic k.
func (d *Doc) Share(k uint16) {
	n, burst := d.Counts[k], d.Burst[k]
	share := (n + d.Prior[k]) / (n + burst)
	d.Shares[k], d.Weights[k] = share, share*burst
}

func (kind SparseKind) loop(t *SparseTable, docs []*Doc, sums []float32) (stopped uint64) {
	for stopped == 0 {
		for i, d := range docs {
			if !kind.token(t, d, sums) {
				stopped |= 1 << (InStep + i)
			} else if d.At == len(d.Words) {
				stopped |= 1 << i
			}
		}
	}
	return stopped
}

// weighRun sums the shares of the other tokens of the word, as blocks that come
// before the word's own, and returns the number of those blocks.
func (d *Doc) weighRun(lanes *[BlockSize]float32, sums []float32) (blocks int) {
	word, words := d.Words[d.At], d.Words[:len(d.Words)+MaxRun]
	for at := d.Run; at < d.Run+MaxRun && words[at] == word; at += BlockSize {
		for lane := range lanes {
			if i := at + lane; words[i] == word && i != d.At {
				lanes[lane] += d.Shares[d.Topics[i]]
			}
		}
		copy(sums[blocks*BlockSize:], lanes[:])
		blocks++
	}
	return blocks
}

// token sums the weights down each lane of the word's blocks, picks a lane, and
// then a block. A target past the last lane is in the floor.
func (kind SparseKind) token(t *SparseTable, d *Doc, sums []float32) bool {
	word, old, own := d.Words[d.At], d.Topics[d.At], kind.Own(t, d)
	kind.Count(t, d, old, -1)
	blocks, before, floor := t.Row(word), 0, float32(d.Floor)
	if kind != SparsePlain {
		floor = float32(floor * t.Shapes[word].Scale)
	}
	var lanes [BlockSize]float32
	if kind == SparseBursty {
		if d.Words[d.Run] != word {
			d.Run = d.At
		}
		if d.Long() {
			return false
		}
		before = d.weighRun(&lanes, sums)
	}
	for b := range blocks {
		for lane, k := range &blocks[b].Topic {
			w := blocks[b].Weight[lane]
			if k == old {
				w -= own
			}
			lanes[lane] += float32(d.Weights[k] * w)
		}
		copy(sums[(before+b)*BlockSize:], lanes[:])
	}
	across := lanes
	prefixSums(&across)
	target := float32(d.Uniform() * (across[BlockSize-1] + floor))
	lane := 0
	for _, sum := range across {
		if sum <= target {
			lane++
		}
	}
	if lane == BlockSize {
		return false
	}
	target -= across[lane] - lanes[lane]
	b := 0
	for b < before+len(blocks)-1 && sums[b*BlockSize+lane] <= target {
		b++
	}
	var k uint16
	if b < before {
		k = d.Topics[:len(d.Topics)+BlockSize][d.Run+b*BlockSize+lane]
	} else {
		k = blocks[b-before].Topic[lane]
	}
	if int(k) == len(t.Floor) {
		return false // rounding reached the padding
	}
	kind.Add(t, d, k)
	return true
}

// prefixSums replaces x by its running sums, added in the order that a vector
// unit adds them.
func prefixSums(x *[BlockSize]float32) {
	for i := 0; i < BlockSize; i += 4 {
		a, b, c, d := x[i], x[i+1]+x[i], x[i+2]+x[i+1], x[i+3]+x[i+2]
		x[i+1], x[i+2], x[i+3] = b, c+a, d+b
	}
	for i := 4; i < BlockSize; i++ {
		x[i] += x[3]
	}
}
