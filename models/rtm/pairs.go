package rtm

import (
	"slices"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/num"
	"github.com/gpufit/gpufit/internal/random"
)

// neighbours lists, for each document, the pairs that it is in.
type neighbours struct {
	// Document d has the entries [offsets[d], offsets[d+1]).
	offsets []int64
	// other is an entry's second document, and pair its place among the pairs.
	other, pair []int32
}

// set lists the pairs, in the memory that n has. Where they ascend, so does each list.
func (n *neighbours) set(docs int, pairs []data.Edge) {
	n.offsets, n.other, n.pair = num.Resize(n.offsets, docs+2), num.Resize(n.other, 2*len(pairs)), num.Resize(n.pair, 2*len(pairs))
	clear(n.offsets)
	for _, pair := range pairs {
		a, b := pair.Ends()
		n.offsets[a+2]++
		n.offsets[b+2]++
	}
	for d := range docs {
		n.offsets[d+2] += n.offsets[d+1]
	}
	add := func(d, other, pair int) {
		n.other[n.offsets[d+1]], n.pair[n.offsets[d+1]] = int32(other), int32(pair)
		n.offsets[d+1]++
	}
	for p, pair := range pairs {
		a, b := pair.Ends()
		add(a, b, p)
		add(b, a, p)
	}
	n.offsets = n.offsets[:docs+1]
}

func (n *neighbours) of(d int) []int32 { return n.other[n.offsets[d]:n.offsets[d+1]] }

// has reports whether a and b are one of some ascending pairs.
func (n *neighbours) has(a, b int) bool {
	_, found := slices.BinarySearch(n.of(a), int32(b))
	return found
}

// subsets deals all the documents into ascending lists that hold no pair. Where
// that takes more lists than most, a document joins the one with the fewest of its partners.
func (n *neighbours) subsets(most int) [][]int32 {
	var lists [][]int32
	var partners []int
	listOf := make([]int32, len(n.offsets)-1)
	for d := range listOf {
		clear(partners)
		for _, other := range n.of(d) {
			if int(other) < d {
				partners[listOf[other]]++
			}
		}
		list := slices.Index(partners, 0)
		if list < 0 && len(lists) < most {
			list, lists, partners = len(lists), append(lists, nil), append(partners, 0)
		} else if list < 0 {
			list = slices.Index(partners, slices.Min(partners))
		}
		listOf[d], lists[list] = int32(list), append(lists[list], int32(d))
	}
	return lists
}

// graph is the links that a fit learns from.
type graph struct {
	links data.Edges
	neighbours
	// linked lists the documents that have any.
	linked []int
}

// newGraph keeps the links whose documents both have words.
func newGraph(corpus *data.Corpus, links data.Edges) *graph {
	g := &graph{links: slices.DeleteFunc(slices.Clone(links), func(link data.Edge) bool {
		a, b := link.Ends()
		return len(corpus.Doc(a)) == 0 || len(corpus.Doc(b)) == 0
	})}
	g.set(corpus.Docs(), g.links)
	for d := range corpus.Docs() {
		if len(g.of(d)) > 0 {
			g.linked = append(g.linked, d)
		}
	}
	return g
}

// sample returns the links and then up to each non-links for every link, in the
// memory of pairs. A non-link keeps one end of its link, so that a document is
// pushed from others as often as it is pulled. A draw that is a link is left out.
func (g *graph) sample(pairs []data.Edge, each int, key random.Key) []data.Edge {
	pairs = append(pairs[:0], g.links...)
	for l, link := range g.links {
		draws := key.At(int64(l))
		kept, next := link.Ends()
		if draws.Below(2) == 1 {
			kept, next = next, kept
		}
		for i := range int64(each) {
			if other := g.linked[draws.At(i).Below(len(g.linked))]; other != kept && !g.has(kept, other) {
				pairs = append(pairs, data.NewEdge(kept, other))
			}
			kept, next = next, kept
		}
	}
	return pairs
}
