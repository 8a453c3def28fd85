package read

import (
	"math"
	"slices"
	"sync"
)

// A chunk holds some of a matrix's non-zero entries, in any order, until the
// whole has been seen and can be allocated at its exact size. A small count
// takes one word: its column in the high 24 bits and the count in the low 8.
// The three highest values of the low byte are tags instead.
type chunk struct {
	words []uint32
	// base is added to every row, and first and last bound the rows before that.
	base        int
	first, last uint32
	// entries counts the zeros too, which are not stored.
	entries int64
	// odd is the first entry that is not a count, if any.
	odd *entry
	// offset and length place the words in the spill file when they are there.
	offset int64
	length int

	row uint32 // the row being packed
}

type entry struct {
	row, col uint32
	value    float32
}

const (
	tagRow   = 253 // the high bits are the row of the entries that follow
	tagValue = 254 // the high bits are the column, and the value follows
	tagWide  = 255 // the row, the column and the value follow
)

var chunkWords = sync.Pool{New: func() any { return new([]uint32) }}

// pack returns the chunk that fill adds entries to.
func pack(fill func(*chunk) error) (*chunk, error) {
	scratch := chunkWords.Get().(*[]uint32)
	defer chunkWords.Put(scratch)
	c := &chunk{words: (*scratch)[:0], first: math.MaxUint32, row: math.MaxUint32}
	err := fill(c)
	*scratch, c.words = c.words, slices.Clone(c.words)
	return c, err
}

func (c *chunk) add(row, col uint32, value float32) {
	c.entries++
	count := int32(value)
	if row == c.row && col < 1<<24 && uint32(count-1) < tagRow-1 && float32(count) == value {
		c.words = append(c.words, col<<8|uint32(count))
	} else if value != 0 {
		c.addOther(row, col, value)
	}
}

func (c *chunk) addOther(row, col uint32, value float32) {
	c.first, c.last = min(c.first, row), max(c.last, row)
	whole := value > 0 && float64(value) == math.Trunc(float64(value))
	if !whole && c.odd == nil {
		c.odd = &entry{row, col, value}
	}
	if row != c.row && row < 1<<24 {
		c.words, c.row = append(c.words, row<<8|tagRow), row
	}
	switch {
	case row != c.row || col >= 1<<24:
		c.words, c.row = append(c.words, tagWide, row, col, math.Float32bits(value)), row
	case whole && value < tagRow:
		c.words = append(c.words, col<<8|uint32(value))
	default:
		c.words = append(c.words, col<<8|tagValue, math.Float32bits(value))
	}
}

// unpack calls do for each entry of a chunk's words.
func unpack(words []uint32, do func(row, col uint32, value float32)) {
	var row uint32
	for i := 0; i < len(words); i++ {
		col, value := words[i]>>8, float32(uint8(words[i]))
		switch uint8(words[i]) {
		case tagRow:
			row = col
			continue
		case tagValue:
			value = math.Float32frombits(words[i+1])
			i++
		case tagWide:
			row, col, value = words[i+1], words[i+2], math.Float32frombits(words[i+3])
			i += 3
		}
		do(row, col, value)
	}
}
