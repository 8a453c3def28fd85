package eval

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// Agreement says how well clusters agree with known classes.
type Agreement struct {
	// Purity is the fraction of rows that are of their cluster's majority class.
	Purity float64
	// MatchedPurity is the fraction that are right under the best one-to-one
	// matching of clusters and classes, so more clusters do not inflate it.
	MatchedPurity float64
	// ConditionalEntropy is H(class | cluster), in nats.
	ConditionalEntropy float64
	// NMI is the mutual information over the arithmetic mean of the two entropies.
	NMI float64
}

// Labels compares each row's cluster with its class. Rows with an empty label
// are left out. Rows in no cluster (-1) count as one more cluster.
func Labels(clusters []int32, labels []string) (Agreement, error) {
	if len(clusters) != len(labels) {
		return Agreement{}, fmt.Errorf("there are %d labels for %d rows", len(labels), len(clusters))
	}
	table, classSizes, rows := crossTabulate(clusters, labels)
	if rows == 0 {
		return Agreement{}, errors.New("no row has a label")
	}
	var a Agreement
	clusterSizes := make([]float64, len(table))
	for k, cells := range table {
		counts := make([]float64, len(cells))
		for i, c := range cells {
			counts[i] = c.Gain
			clusterSizes[k] += c.Gain
		}
		a.Purity += slices.Max(counts)
		a.ConditionalEntropy += clusterSizes[k] / rows * entropy(counts, clusterSizes[k])
	}
	_, matched := Match(table, len(classSizes))
	a.Purity, a.MatchedPurity, a.NMI = a.Purity/rows, matched/rows, 1
	if classes, groups := entropy(classSizes, rows), entropy(clusterSizes, rows); classes+groups > 0 {
		a.NMI = min(max(2*(classes-a.ConditionalEntropy)/(classes+groups), 0), 1)
	}
	return a, nil
}

// crossTabulate counts the labelled rows of each class in each cluster that has any.
func crossTabulate(clusters []int32, labels []string) (table [][]Edge, classSizes []float64, rows float64) {
	classes, counts := map[string]int{}, map[int32]map[int]float64{}
	for r, label := range labels {
		if label == "" {
			continue
		}
		class, known := classes[label]
		if !known {
			class = len(classes)
			classes[label], classSizes = class, append(classSizes, 0)
		}
		if counts[clusters[r]] == nil {
			counts[clusters[r]] = map[int]float64{}
		}
		counts[clusters[r]][class]++
		classSizes[class]++
		rows++
	}
	for _, k := range slices.Sorted(maps.Keys(counts)) {
		var cells []Edge
		for _, class := range slices.Sorted(maps.Keys(counts[k])) {
			cells = append(cells, Edge{class, counts[k][class]})
		}
		table = append(table, cells)
	}
	return table, classSizes, rows
}

func entropy(counts []float64, total float64) float64 {
	h := 0.0
	for _, n := range counts {
		h += n / total * math.Log(total/n)
	}
	return h
}
