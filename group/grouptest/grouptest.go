// Package grouptest runs the ranks of a group as goroutines, for tests.
package grouptest

import (
	"cmp"
	"errors"
	"sync"

	"github.com/gpufit/gpufit/group"
)

var errLeft = errors.New("another rank has left")

// Run calls do on each of size ranks at once, and returns the first error. An
// exchange with a rank that has returned fails.
func Run(size int, do func(g *group.Group) error) error {
	links, left := make([][]chan []uint64, size), make([]chan struct{}, size)
	for from := range links {
		left[from] = make(chan struct{})
		for range size {
			// A rank is never more than one exchange ahead of another.
			links[from] = append(links[from], make(chan []uint64, 2))
		}
	}
	var (
		ranks sync.WaitGroup
		mu    sync.Mutex
		first error
	)
	for rank := range size {
		ranks.Go(func() {
			defer close(left[rank])
			err := do(group.New(&transport{rank, links, left}))
			mu.Lock()
			defer mu.Unlock()
			first = cmp.Or(first, err)
		})
	}
	ranks.Wait()
	return first
}

type transport struct {
	rank  int
	links [][]chan []uint64 // by sender, then receiver
	left  []chan struct{}
}

func (t *transport) Rank() int { return t.rank }
func (t *transport) Size() int { return len(t.links) }

func (t *transport) AllGather(all []uint64, counts []int, own []uint64) error {
	for to := range t.links {
		t.send(to, own)
	}
	return t.receive(all, counts)
}

func (t *transport) AllToAll(in []uint64, inCounts []int, out []uint64, outCounts []int) error {
	for to, n := range outCounts {
		t.send(to, out[:n])
		out = out[n:]
	}
	return t.receive(in, inCounts)
}

func (t *transport) send(to int, words []uint64) {
	select {
	case t.links[t.rank][to] <- append([]uint64(nil), words...):
	case <-t.left[to]:
	}
}

func (t *transport) receive(in []uint64, counts []int) error {
	for from, n := range counts {
		link := t.links[from][t.rank]
		var words []uint64
		select {
		case words = <-link:
		case <-t.left[from]:
			if len(link) == 0 {
				return errLeft
			}
			words = <-link
		}
		if len(words) != n {
			return errors.New("a message has the wrong length")
		}
		in = in[copy(in, words):]
	}
	return nil
}
