// Package draw is the inner loop of the CPU's token kernel: it redraws the
// topics of a few documents in step, a token of each in turn, so that the
// processor overlaps their long chains of dependent instructions.
//
// There is a loop for dense tables and one for sparse tables, each in portable
// Go and in assembly. All versions do the same float32 operations in the same
// order, so every processor draws the same topics.
package draw

//go:generate go run ../../gen/tokens -out draw_amd64.s

const (
	// InStep is the most documents that one call works on.
	InStep = 8
	// DenseLanes is the multiple that dense rows are padded to.
	DenseLanes = 16
	// BlockSize is the number of topics in a Block.
	BlockSize = 8

	// Multiplier and Increment define the 64-bit linear congruential generator
	// of each document (Knuth's MMIX constants). Only its top bits are used.
	Multiplier = 6364136223846793005
	Increment  = 1442695040888963407
)

// Doc is a document being swept.
type Doc struct {
	Words  []uint32
	Topics []uint16
	// At is the next token.
	At int
	// Random is the generator's state.
	Random uint64
	// Counts is n, the document's tokens in each topic, padded to Table.Stride.
	Counts []float32

	// Weights is α + n, with a 0 for the padding topic. Sparse loops keep it.
	Weights []float32
	// Floor is Σ Weights[k]·Table.Floor[k]. Sparse loops keep it.
	Floor float64
}

// Uniform returns the document's next random number, in [0, 1).
func (d *Doc) Uniform() float32 {
	d.Random = d.Random*Multiplier + Increment
	return float32(int32(d.Random>>40)) * (1.0 / (1 << 24))
}

// Block holds some of a word's topics, with the part of each weight that comes
// from its count. Unused places have the padding topic K and weight 0.
type Block struct {
	Topic  [BlockSize]uint16
	Weight [BlockSize]float32
}

// Row places a word's blocks: the byte offset of the first within
// Table.Blocks, shifted left 16 bits, plus their number, which is at least 1.
type Row uint64

const blockBytes = 6 * BlockSize

// NewRow returns the row of n blocks that starts at block first.
func NewRow(first, n int) Row { return Row(uint64(first)*blockBytes<<16 | uint64(n)) }

// Table is the frozen word-topic weights, in one of two forms.
type Table struct {
	// Stride is the number of topics, padded to a multiple of DenseLanes.
	Stride int
	// Prior is α, padded with zeros.
	Prior []float32
	// Own[k] is the weight of one count in topic k. It is taken from the weight
	// of a token's current topic; zeros leave the table as it is.
	Own []float32

	// Dense is words × Stride weights, padded with zeros.
	Dense []float32
	// OneHot is 2·Stride zeros, but for a 1 at Stride.
	OneHot []float32
	// Order maps a place in the dense loop's lane-by-lane order to its topic.
	// Padding, and the place after the last, map to a real topic: only
	// rounding can reach them.
	Order []uint16

	// In the sparse form W[w,k] is Floor[k] plus the weight, if any, in w's row.
	Rows   []Row
	Blocks []Block
	Floor  []float64
}

// NewTable returns a table with no weights, for the given number of topics.
func NewTable(topics int) *Table {
	stride := (topics + DenseLanes - 1) / DenseLanes * DenseLanes
	t := &Table{
		Stride: stride, Prior: make([]float32, stride), Own: make([]float32, stride),
		OneHot: make([]float32, 2*stride), Order: make([]uint16, 0, stride+1), Floor: make([]float64, topics),
	}
	t.OneHot[stride] = 1
	for lane := range DenseLanes {
		for k := lane; k < stride; k += DenseLanes {
			t.Order = append(t.Order, uint16(min(k, topics-1)))
		}
	}
	t.Order = append(t.Order, uint16(topics-1))
	return t
}

// Loop draws a token of each of up to InStep unfinished documents in turn, and
// repeats until one needs its caller. Bit i of the result says that docs[i] is
// finished. Bit InStep+i says that its token fell in a sparse table's floor:
// the token has been removed, and the caller must draw it and call Add.
// sums is scratch space of Table.Stride + 2·BlockSize values.
type Loop func(t *Table, docs []*Doc, sums []float32) uint64

// Loops are one instruction set's versions.
type Loops struct{ Dense, Sparse Loop }

// Add gives the next token a topic under a sparse table, and moves on.
func (d *Doc) Add(t *Table, k uint16) {
	d.Count(t, k, 1)
	d.Topics[d.At] = k
	d.At++
}

// Count adds 1 or −1 to a topic under a sparse table.
func (d *Doc) Count(t *Table, k uint16, change float32) {
	n := d.Counts[k] + change
	d.Counts[k], d.Weights[k] = n, n+t.Prior[k]
	d.Floor += float64(change) * t.Floor[k]
}
