package text

import (
	"encoding/binary"
	"math/bits"
)

// shortKey is a chunk of up to 16 bytes, padded with zeros. No chunk holds a
// zero byte, so the padding is unambiguous and the zero key is free.
type shortKey struct{ lo, hi uint64 }

const shortKeyBytes = 16

// keyOf returns the key of the first 16 bytes of text, or of all if it is shorter.
func keyOf(text []byte) shortKey {
	if len(text) < shortKeyBytes {
		var padded [shortKeyBytes]byte
		copy(padded[:], text)
		text = padded[:]
	}
	return shortKey{binary.LittleEndian.Uint64(text), binary.LittleEndian.Uint64(text[8:])}
}

// memo is an open-addressed hash table with its keys inline, so that most
// look-ups touch one cache line.
type memo struct {
	slots []memoSlot // a power of two of them, at most half in use
	used  int
}

type memoSlot struct {
	key   shortKey
	value reading
}

func newMemo() memo { return memo{slots: make([]memoSlot, 1<<6)} }

// find returns the slot that holds key, or else the empty one where it belongs.
func (m *memo) find(key shortKey) *memoSlot {
	hi, lo := bits.Mul64(key.lo^0x9e3779b97f4a7c15, key.hi^0xd6e8feb86659fd93)
	for i := hi ^ lo; ; i++ {
		if slot := &m.slots[i&uint64(len(m.slots)-1)]; slot.key == key || slot.key.lo == 0 {
			return slot
		}
	}
}

// add records a key that is not in the table.
func (m *memo) add(key shortKey, value reading) {
	if m.used++; 2*m.used > len(m.slots) {
		old := m.slots
		m.slots = make([]memoSlot, 2*len(old))
		for _, slot := range old {
			if slot.key.lo != 0 {
				*m.find(slot.key) = slot
			}
		}
	}
	*m.find(key) = memoSlot{key, value}
}
