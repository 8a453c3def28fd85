package synth

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/random"
)

// Network describes a graph with planted parts. A zero field takes its default.
type Network struct {
	// The defaults are 100,000 nodes, a mean degree of 16, and 8 parts.
	Nodes, Degree, Parts int
	// Mixing is the share of links that pay no heed to the parts. The default is 0.2.
	Mixing float64
	Seed   uint64
}

// Resolve checks the sizes and fills in the defaults.
func (n *Network) Resolve() error {
	n.Nodes, n.Degree, n.Parts, n.Mixing = cmp.Or(n.Nodes, 100_000), cmp.Or(n.Degree, 16), cmp.Or(n.Parts, 8), cmp.Or(n.Mixing, 0.2)
	if !(n.Mixing > 0 && n.Mixing <= 1) {
		return fmt.Errorf("the mixing must be from 0 to 1, not %g", n.Mixing)
	}
	const maxEnds = 1 << 28
	if err := within("nodes", int64(n.Nodes), maxEnds); err != nil {
		return err
	}
	return cmp.Or(within("links of a node", int64(n.Degree), maxEnds/int64(n.Nodes)), within("parts", int64(n.Parts), int64(n.Nodes)))
}

// Graph draws half a degree's links from each node, some of them repeats. Nodes are
// named "0", "1", ..., and labelled with their parts, which they take in turn.
func Graph(n Network) (*data.Set, error) {
	if err := n.Resolve(); err != nil {
		return nil, err
	}
	r, names := random.New(n.Seed, "synthetic graph").Rand(), numbered("", n.Nodes)
	var from, to []string
	for node, name := range names {
		part := node % n.Parts
		for range (n.Degree + 1) / 2 {
			other := r.IntN(n.Nodes)
			if r.Float64() >= n.Mixing {
				other = part + n.Parts*r.IntN((n.Nodes-part+n.Parts-1)/n.Parts)
			}
			from, to = append(from, name), append(to, names[other])
		}
	}
	set := data.NewGraph(data.NewLinks(from, to, nil))
	for node := range names {
		set.Labels = append(set.Labels, names[node%n.Parts])
	}
	return set, nil
}

func writeGraph(w io.Writer, links *data.Links) error {
	out := csv.NewWriter(w)
	err := out.Write([]string{"source", "target", "weight"})
	for i := 0; i < len(links.Edges) && err == nil; i++ {
		a, b := links.Edges[i].Ends()
		err = out.Write([]string{links.IDs[a], links.IDs[b], strconv.FormatFloat(float64(links.Weight(i)), 'g', -1, 32)})
	}
	out.Flush()
	return out.Error()
}
