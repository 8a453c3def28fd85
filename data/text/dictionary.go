package text

import (
	"bytes"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/gpufit/gpufit/internal/raw"
)

// dictionary numbers words from 1 as goroutines meet them. The numbers depend
// on timing, so no result may: the vocabulary is sorted before it is used.
type dictionary struct {
	seed   maphash.Seed
	last   atomic.Uint32
	shards [64]struct {
		sync.Mutex
		short memo
		long  map[string]uint32
		_     [16]byte // a cache line each
	}
}

func newDictionary() *dictionary {
	d := &dictionary{seed: maphash.MakeSeed()}
	for i := range d.shards {
		d.shards[i].short, d.shards[i].long = newMemo(), map[string]uint32{}
	}
	return d
}

func (d *dictionary) id(word []byte) uint32 {
	shard := &d.shards[maphash.Bytes(d.seed, word)%uint64(len(d.shards))]
	shard.Lock()
	defer shard.Unlock()
	if len(word) > shortKeyBytes {
		if shard.long[string(word)] == 0 {
			shard.long[string(word)] = d.last.Add(1)
		}
		return shard.long[string(word)]
	}
	key := keyOf(word)
	id := shard.short.find(key).value.id
	if id == 0 {
		id = d.last.Add(1)
		shard.short.add(key, reading{id, 1})
	}
	return id
}

// words returns the words by id. It must not run beside id.
func (d *dictionary) words() []string {
	words := make([]string, d.last.Load()+1)
	for i := range d.shards {
		for word, id := range d.shards[i].long {
			words[id] = word
		}
		for _, slot := range d.shards[i].short.slots {
			if slot.key.lo != 0 {
				words[slot.value.id] = string(bytes.TrimRight(raw.Bytes([]uint64{slot.key.lo, slot.key.hi}), "\x00"))
			}
		}
	}
	return words
}
