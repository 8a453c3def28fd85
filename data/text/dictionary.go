package text

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// dictionary numbers words from 1 as goroutines meet them. The numbers depend
// on timing, so no result may: the vocabulary is sorted before it is used.
type dictionary struct {
	seed   maphash.Seed
	last   atomic.Uint32
	shards [64]struct {
		sync.Mutex
		ids map[string]uint32
		_   [48]byte // a cache line each
	}
}

func newDictionary() *dictionary {
	d := &dictionary{seed: maphash.MakeSeed()}
	for i := range d.shards {
		d.shards[i].ids = map[string]uint32{}
	}
	return d
}

func (d *dictionary) id(word []byte) uint32 {
	shard := &d.shards[maphash.Bytes(d.seed, word)%uint64(len(d.shards))]
	shard.Lock()
	defer shard.Unlock()
	id, ok := shard.ids[string(word)]
	if !ok {
		id = d.last.Add(1)
		shard.ids[string(word)] = id
	}
	return id
}

// words returns the words by id. It must not run beside id.
func (d *dictionary) words() []string {
	words := make([]string, d.last.Load()+1)
	for i := range d.shards {
		for word, id := range d.shards[i].ids {
			words[id] = word
		}
	}
	return words
}
