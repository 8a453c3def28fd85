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
	// oddLine is that entry's line, or 0 where the format has none.
	oddLine int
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

func newChunk(room []uint32) *chunk {
	return &chunk{words: room[:0], first: math.MaxUint32, row: math.MaxUint32}
}

var chunkWords = sync.Pool{New: func() any { return new([]uint32) }}

// pack returns the chunk that fill adds entries to.
func pack(fill func(*chunk) error) (*chunk, error) {
	scratch := chunkWords.Get().(*[]uint32)
	defer chunkWords.Put(scratch)
	c := newChunk(*scratch)
	err := fill(c)
	*scratch, c.words = c.words, slices.Clone(c.words)
	return c, err
}

func (c *chunk) add(row, col uint32, value float32) {
	c.entries++
	count := int32(value)
	if row|col < 1<<24 && uint32(count-1) < tagRow-1 && float32(count) == value {
		if row != c.row {
			c.words, c.row = append(c.words, row<<8|tagRow), row
			c.first, c.last = min(c.first, row), max(c.last, row)
		}
		c.words = append(c.words, col<<8|uint32(count))
	} else if value != 0 {
		c.addOther(row, col, value)
	}
}

func (c *chunk) addOther(row, col uint32, value float32) {
	c.first, c.last = min(c.first, row), max(c.last, row)
	if c.odd == nil && (value < 0 || float64(value) != math.Trunc(float64(value))) {
		c.odd = &entry{row, col, value}
	}
	if row != c.row && row < 1<<24 {
		c.words, c.row = append(c.words, row<<8|tagRow), row
	}
	if row != c.row || col >= 1<<24 {
		c.words, c.row = append(c.words, tagWide, row, col, math.Float32bits(value)), row
	} else {
		c.words = append(c.words, col<<8|tagValue, math.Float32bits(value))
	}
}

// unpack fills buffer with the next entries of a chunk's words that are in rows
// [lo, lo+n), and returns them with the words left. row carries over between calls.
func unpack(words []uint32, buffer []entry, row *uint32, lo, n uint32) ([]entry, []uint32) {
	r, i, filled := *row, 0, 0
	for ; i < len(words) && filled < len(buffer); i++ {
		word := words[i]
		if uint8(word) == tagRow { // an entry always follows
			i++
			r, word = word>>8, words[i]
		}
		col, value := word>>8, float32(uint8(word))
		if uint8(word) == tagValue {
			value = math.Float32frombits(words[i+1])
			i++
		} else if uint8(word) == tagWide {
			r, col, value = words[i+1], words[i+2], math.Float32frombits(words[i+3])
			i += 3
		}
		if buffer[filled] = (entry{r, col, value}); r-lo < n {
			filled++
		}
	}
	*row = r
	return buffer[:filled], words[i:]
}
