package text

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/gpufit/gpufit/internal/parallel"
)

// gap is the id of anything that is not a token: a dropped word, or
// punctuation. Gaps are kept only where phrases must not cross them.
const gap = 0

const (
	// maxMemoChunk is the longest chunk worth remembering.
	maxMemoChunk = 48
	// maxMemoEntries is how many chunks a scanner remembers before it starts afresh.
	maxMemoEntries = 1 << 19
)

// reading is what a chunk turns into: n ids, which are the id itself where n is
// 0 or 1, and otherwise start at that index of scanner.lists.
type reading struct{ id, n uint32 }

// scanner turns documents into ids, on one goroutine.
//
// It cuts text into chunks at ASCII white space and trims their punctuation.
// Nearly every chunk has been seen before and costs one look-up: folding,
// splitting, stop words and stemming are paid for once per distinct chunk.
type scanner struct {
	resolve  func(word []byte) uint32 // a folded word's id, or gap
	keepGaps bool

	splitter splitter
	short    memo
	long     map[string]reading
	lists    []uint32
	out      []uint32
}

func newScanner(resolve func([]byte) uint32, keepGaps, segmented bool) *scanner {
	s := &scanner{resolve: resolve, keepGaps: keepGaps, splitter: splitter{segmented: segmented}}
	s.forget()
	return s
}

func (s *scanner) forget() { s.short, s.long, s.lists = newMemo(), map[string]reading{}, nil }

// scan appends the ids of doc to out.
func (s *scanner) scan(out []uint32, doc string) []uint32 {
	text := unsafe.Slice(unsafe.StringData(doc), len(doc)) // only read
	for i := 0; i < len(text); {
		if c := text[i]; classes[c]&wordByte == 0 {
			if s.keepGaps && c > ' ' && len(out) > 0 && out[len(out)-1] != gap {
				out = append(out, gap)
			}
			i++
			continue
		}
		key, n := loadChunk(text[i:])
		for classes[text[i+n-1]]&wordByte == 0 {
			n--
		}
		chunk := text[i : i+n]
		i += n
		if n > shortKeyBytes {
			out = s.appendLong(out, chunk)
			continue
		}
		key.lo, key.hi = key.lo&keyMasks[n].lo, key.hi&keyMasks[n].hi
		switch slot := s.short.find(key); {
		case slot.key.lo == 0:
			out = s.appendNew(out, chunk, func(r reading) { s.short.add(key, r) })
		case slot.value.n <= 1: // no branch on stop words, which come at random
			out = append(out, slot.value.id)[:len(out)+int(slot.value.n)]
		default:
			out = s.appendReading(out, slot.value)
		}
	}
	return out
}

var keyMasks = func() (masks [shortKeyBytes + 1]shortKey) {
	for n := range masks {
		masks[n] = shortKey{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// loadChunk returns the first 16 bytes of text, and the number of bytes before
// its first space or control character.
func loadChunk(text []byte) (key shortKey, n int) {
	key = keyOf(text)
	n = firstSpace(key.lo)
	if n += firstSpace(key.hi) & -(n >> 3); n == shortKeyBytes {
		for n < len(text) && text[n] > ' ' {
			n++
		}
	}
	return key, n
}

// firstSpace returns the index of the first byte of x that is at most ' ', or 8.
func firstSpace(x uint64) int {
	const ones = 0x0101010101010101
	return bits.TrailingZeros64((x-(' '+1)*ones)&^x&(0x80*ones)) >> 3
}

func (s *scanner) appendReading(out []uint32, r reading) []uint32 {
	if r.n <= 1 {
		return append(out, r.id)[:len(out)+int(r.n)]
	}
	return append(out, s.lists[r.id:r.id+r.n]...)
}

func (s *scanner) appendLong(out []uint32, chunk []byte) []uint32 {
	if len(chunk) > maxMemoChunk {
		return s.appendSplit(out, chunk)
	}
	if r, ok := s.long[string(chunk)]; ok {
		return s.appendReading(out, r)
	}
	return s.appendNew(out, chunk, func(r reading) { s.long[string(chunk)] = r })
}

// appendNew reads a chunk for the first time, and has the result remembered.
func (s *scanner) appendNew(out []uint32, chunk []byte, remember func(reading)) []uint32 {
	if s.short.used+len(s.long) >= maxMemoEntries {
		s.forget()
	}
	start := len(out)
	out = s.appendSplit(out, chunk)
	switch ids := out[start:]; len(ids) {
	case 0:
		remember(reading{})
	case 1:
		remember(reading{ids[0], 1})
	default:
		remember(reading{uint32(len(s.lists)), uint32(len(ids))})
		s.lists = append(s.lists, ids...)
	}
	return out
}

func (s *scanner) appendSplit(out []uint32, chunk []byte) []uint32 {
	s.splitter.split(chunk, func(word []byte) {
		id := uint32(gap)
		if len(word) > 0 {
			id = s.resolve(word)
		}
		if id != gap || s.keepGaps {
			out = append(out, id)
		}
	})
	return out
}

// block holds the ids of consecutive documents.
type block struct {
	ids  []uint32
	ends []int // where each document ends in ids
}

// scanAll reads docs in parallel. Each goroutine keeps its scanner in scanners,
// taking it from fresh when it first needs one.
func scanAll(docs []string, scanners []*scanner, fresh func() *scanner) []block {
	const jobBytes = 64 << 10
	cuts, size := []int{0}, 0
	for d, doc := range docs {
		if size += len(doc) + 1; size >= jobBytes || d == len(docs)-1 {
			cuts, size = append(cuts, d+1), 0
		}
	}
	blocks := make([]block, len(cuts)-1)
	parallel.For(len(scanners), len(blocks), func(worker, job int) {
		if scanners[worker] == nil {
			scanners[worker] = fresh()
		}
		s, ends := scanners[worker], make([]int, cuts[job+1]-cuts[job])
		s.out = s.out[:0]
		for d, doc := range docs[cuts[job]:cuts[job+1]] {
			s.out = s.scan(s.out, doc)
			ends[d] = len(s.out)
		}
		blocks[job] = block{slices.Clone(s.out), ends}
	})
	return blocks
}

// docs yields the ids of every document.
func (b block) docs(yield func(doc []uint32) bool) {
	start := 0
	for _, end := range b.ends {
		if !yield(b.ids[start:end]) {
			return
		}
		start = end
	}
}
