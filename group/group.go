// Package group joins the processes of one fit. Every rank runs the same model
// on the same input, passes over its own share of the rows alone, and combines
// the results with the others' through the exchanges here. Package mpi carries
// them between processes.
//
// Every rank makes the same exchanges in the same order. Each exchange has a
// name, so that a rank that is out of step gets an error and does not hang.
package group

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/gpufit/gpufit/internal/raw"
)

// Transport is the two collective operations of MPI that a Group is made of.
// Each rank's part of a buffer has the length that counts gives it, and the
// parts lie end to end in the order of the ranks.
type Transport interface {
	Rank() int
	Size() int
	// AllGather fills all with every rank's own.
	AllGather(all []uint64, counts []int, own []uint64) error
	// AllToAll sends each rank its part of out, and fills in with what they sent.
	AllToAll(in []uint64, inCounts []int, out []uint64, outCounts []int) error
}

// Group is one rank's view of the others. A nil Group is a process on its own.
// It is not safe for concurrent use.
type Group struct {
	transport Transport
	received  int64
}

// New returns the group that t connects.
func New(t Transport) *Group { return &Group{transport: t} }

// Rank numbers this process from 0.
func (g *Group) Rank() int {
	if g == nil {
		return 0
	}
	return g.transport.Rank()
}

// Size is the number of ranks.
func (g *Group) Size() int {
	if g == nil {
		return 1
	}
	return g.transport.Size()
}

// Received returns the bytes that have come from other ranks so far.
func (g *Group) Received() int64 {
	if g == nil {
		return 0
	}
	return g.received
}

// Share returns the part of n things that falls to a rank.
func (g *Group) Share(rank, n int) (lo, hi int) {
	return n * rank / g.Size(), n * (rank + 1) / g.Size()
}

// Numbers returns every rank's number.
func (g *Group) Numbers(name string, own int64) ([]int64, error) {
	if g.Size() == 1 {
		return []int64{own}, nil
	}
	tag := uint64(crc32.ChecksumIEEE([]byte(name)))
	pairs, numbers := make([]uint64, 2*g.Size()), make([]int64, g.Size())
	if err := g.transport.AllGather(pairs, slices.Repeat([]int{2}, g.Size()), []uint64{tag, uint64(own)}); err != nil {
		return nil, fmt.Errorf("exchanging %s: %w", name, err)
	}
	for rank := range numbers {
		if pairs[2*rank] != tag {
			return nil, fmt.Errorf("rank %d is not exchanging %s as rank %d is: all ranks need the same program, flags and kind of processor", rank, name, g.Rank())
		}
		numbers[rank] = int64(pairs[2*rank+1])
	}
	return numbers, nil
}

// Any reports whether yes holds on any rank.
func (g *Group) Any(name string, yes bool) (bool, error) {
	own := int64(0)
	if yes {
		own = 1
	}
	all, err := g.Numbers(name, own)
	return slices.Contains(all, 1), err
}

// Same returns an error unless every rank has the same text, which name describes.
func (g *Group) Same(name, text string) error {
	all, err := Gather(g, name, []byte(text))
	for rank, theirs := range all {
		if !slices.Equal(theirs, all[0]) {
			return fmt.Errorf("ranks 0 and %d differ in %s", rank, name)
		}
	}
	return err
}

// Gather returns every rank's values. Those of this rank may be own itself.
func Gather[T raw.Number](g *Group, name string, own []T) ([][]T, error) {
	if g.Size() == 1 {
		return [][]T{own}, nil
	}
	lengths, err := g.Numbers(name, int64(len(own)))
	if err != nil {
		return nil, err
	}
	all, counts, parts := layOut[T](lengths)
	out, _, padded := layOut[T](lengths[g.Rank():][:1])
	copy(padded[0], own)
	if err := g.transport.AllGather(all, counts, out); err != nil {
		return nil, fmt.Errorf("exchanging %s: %w", name, err)
	}
	g.received += 8 * int64(len(all)-len(out))
	return parts, nil
}

// Swap sends to[r] to each rank r, and returns what each rank sent this one.
func Swap[T raw.Number](g *Group, name string, to [][]T) ([][]T, error) {
	if g.Size() == 1 {
		return to, nil
	}
	if _, err := g.Numbers(name, 0); err != nil {
		return nil, err
	}
	sent, got, ones := make([]int64, g.Size()), make([]int64, g.Size()), slices.Repeat([]int{1}, g.Size())
	for rank := range sent {
		sent[rank] = int64(len(to[rank]))
	}
	out, outCounts, padded := layOut[T](sent)
	for rank := range padded {
		copy(padded[rank], to[rank])
	}
	err := g.transport.AllToAll(raw.Values[uint64](raw.Bytes(got)), ones, raw.Values[uint64](raw.Bytes(sent)), ones)
	in, inCounts, parts := layOut[T](got)
	if err == nil {
		err = g.transport.AllToAll(in, inCounts, out, outCounts)
	}
	if err != nil {
		return nil, fmt.Errorf("exchanging %s: %w", name, err)
	}
	g.received += 8 * int64(len(in)-inCounts[g.Rank()])
	return parts, nil
}

// layOut returns a buffer for parts of the given lengths, each padded to whole
// words, with the parts' numbers of words and the parts themselves.
func layOut[T raw.Number](lengths []int64) (buffer []uint64, counts []int, parts [][]T) {
	total := 0
	for _, n := range lengths {
		counts = append(counts, (int(n)*raw.Size[T]()+7)/8)
		total += counts[len(counts)-1]
	}
	buffer = make([]uint64, total)
	rest := buffer
	for i, n := range lengths {
		parts, rest = append(parts, raw.Values[T](raw.Bytes(rest))[:n:n]), rest[counts[i]:]
	}
	return buffer, counts, parts
}

// Sum replaces values by their sums over the ranks. Each sum is made once, in
// the order of the ranks, so all ranks get the same bytes.
func Sum[T raw.Number](g *Group, name string, values []T) error {
	if g.Size() == 1 {
		return nil
	}
	name = fmt.Sprintf("%s (%d values)", name, len(values))
	slots := make([][]T, g.Size())
	for rank := range slots {
		lo, hi := g.Share(rank, len(values))
		slots[rank] = values[lo:hi]
	}
	terms, err := Swap(g, name, slots)
	if err != nil {
		return err
	}
	for _, term := range terms[1:] {
		for i, v := range term {
			terms[0][i] += v
		}
	}
	sums, err := Gather(g, name, terms[0])
	for rank, sum := range sums {
		copy(slots[rank], sum)
	}
	return err
}

// Fill completes values, of which each rank r has set [bounds[r], bounds[r+1]).
// It works in pieces, so values may be far larger than memory.
func Fill[T raw.Number](g *Group, name string, values []T, bounds []int64) error {
	const pieceBytes = 8 << 20
	piece, longest := int64(max(pieceBytes/raw.Size[T]()/g.Size(), 1)), int64(0)
	for rank := range g.Size() {
		longest = max(longest, bounds[rank+1]-bounds[rank])
	}
	var err error
	for at := int64(0); at < longest && g.Size() > 1 && err == nil; at += piece {
		of := func(rank int) []T {
			return values[min(bounds[rank]+at, bounds[rank+1]):min(bounds[rank]+at+piece, bounds[rank+1])]
		}
		var parts [][]T
		parts, err = Gather(g, name, of(g.Rank()))
		for rank, part := range parts {
			copy(of(rank), part)
		}
	}
	return err
}
