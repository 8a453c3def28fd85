package draw

// The sparse loop's sizes and its random numbers.
const (
	// InStep is the most documents that the sparse loop sweeps at once.
	InStep = 8
	// BlockSize is the number of topics in a Block.
	BlockSize = 8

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

// SparseTable is the frozen word-topic weights: W[w,k] is Floor[k] plus the
// weight, if any, in w's row.
type SparseTable struct {
	// Prior is α.
	Prior []float32
	// Own[k] is taken from the weight of a token that has topic k.
	Own    []float32
	Floor  []float64
	Rows   []Row
	Blocks []Block
}

// Doc is a document in the sparse loop.
type Doc struct {
	Words  []uint32
	Topics []uint16
	// At is the next token.
	At int
	// Random is the generator's state.
	Random uint64
	// Counts is n, the document's tokens in each topic.
	Counts []float32
	// Weights is α + n, with a 0 for the padding topic.
	Weights []float32
	// Floor is Σ Weights[k]·SparseTable.Floor[k].
	Floor float64
}

// Next returns the document's next random number. Use its top bits.
func (d *Doc) Next() uint64 {
	d.Random = d.Random*Multiplier + Increment
	return d.Random
}

// Uniform returns the document's next random number, in [0, 1).
func (d *Doc) Uniform() float32 { return float32(int32(d.Next()>>40)) * ToUnit }

// Add gives the removed token a topic, and moves on.
func (d *Doc) Add(t *SparseTable, k uint16) {
	d.count(t, k, 1)
	d.Topics[d.At] = k
	d.At++
}

func (d *Doc) count(t *SparseTable, k uint16, change float32) {
	n := d.Counts[k] + change
	d.Counts[k], d.Weights[k] = n, n+t.Prior[k]
	d.Floor += float64(change) * t.Floor[k]
}

func sparse(t *SparseTable, docs []*Doc, sums []float32) (stopped uint64) {
	for stopped == 0 {
		for i, d := range docs {
			if !sparseToken(t, d, sums) {
				stopped |= 1 << (InStep + i)
			} else if d.At == len(d.Words) {
				stopped |= 1 << i
			}
		}
	}
	return stopped
}

// sparseToken sums the weights down each lane of the word's blocks, picks a
// lane, and then a block. A target past the last lane is in the floor.
func sparseToken(t *SparseTable, d *Doc, sums []float32) bool {
	old, row := d.Topics[d.At], t.Rows[d.Words[d.At]]
	blocks := t.Blocks[row>>16/blockBytes:][:uint16(row)]
	d.count(t, old, -1)
	var lanes [BlockSize]float32
	for b := range blocks {
		for lane, k := range &blocks[b].Topic {
			w := blocks[b].Weight[lane]
			if k == old {
				w -= t.Own[old]
			}
			lanes[lane] += float32(d.Weights[k] * w)
		}
		copy(sums[b*BlockSize:], lanes[:])
	}
	across := lanes
	prefixSums(&across)
	target := float32(d.Uniform() * (across[BlockSize-1] + float32(d.Floor)))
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
	for b < len(blocks)-1 && sums[b*BlockSize+lane] <= target {
		b++
	}
	k := blocks[b].Topic[lane]
	if int(k) == len(t.Floor) {
		return false // rounding reached the padding
	}
	d.Add(t, k)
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
