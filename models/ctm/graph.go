package ctm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/eval"
)

// A pair of topics is linked where its correlation is among the strongest of
// either, and is at least leastCorrelation and leastErrors/√documents.
const (
	linksPerTopic    = 3
	leastCorrelation = 0.2
	leastErrors      = 3
)

// Correlations returns the topics × topics correlations of the logits less their
// mean, which is all of Σ that documents can show. Those logits sum to zero, so
// unrelated topics have about −1/(topics−1).
func (p Prior) Correlations() *data.Dense {
	centred, deviations := p.centred()
	n := len(p.Mean)
	out := data.NewDense(n, n)
	for at, v := range centred {
		if i, j := at/n, at%n; i == j {
			out.Values[at] = 1
		} else {
			out.Values[at] = float32(min(max(v/(deviations[i]*deviations[j]), -1), 1))
		}
	}
	return out
}

// centred returns the covariance of the logits less their mean, and its diagonal's roots.
func (p Prior) centred() (covariance, deviations []float64) {
	n := len(p.Mean)
	rows, covariance, deviations := make([]float64, n), make([]float64, n*n), make([]float64, n)
	for i := range rows {
		rows[i] = floats.Sum(p.Covariance[i*n:][:n]) / float64(n)
	}
	all := floats.Sum(rows) / float64(n)
	for i := range n {
		for j := i; j < n; j++ {
			v := p.Covariance[i*n+j] - rows[i] - rows[j] + all
			covariance[i*n+j], covariance[j*n+i] = v, v
		}
		deviations[i] = math.Sqrt(max(covariance[i*n+i], 0))
	}
	return covariance, deviations
}

// Graph links each topic to those that it most often occurs with.
func (m *Model) Graph() *models.Graph {
	least := max(leastCorrelation, leastErrors/math.Sqrt(float64(max(m.Summary.Rows, 1))))
	correlations := m.Correlations()
	var edges []models.Edge
	for i := range m.Size() {
		row := correlations.Row(i)
		row[i] = -1
		for _, j := range eval.Top(row, min(linksPerTopic, len(row))) {
			if float64(row[j]) >= least {
				edges = append(edges, models.Edge{From: min(i, j), To: max(i, j), Weight: row[j]})
			}
		}
	}
	slices.SortFunc(edges, func(a, b models.Edge) int { return cmp.Or(cmp.Compare(b.Weight, a.Weight), a.From-b.From, a.To-b.To) })
	return &models.Graph{
		Title: "Correlated topics", Measure: "correlation", Edges: slices.Compact(edges),
		Note: fmt.Sprintf("Lines join each topic to the %d that it most often occurs with, where the correlation is %.2f or more.", linksPerTopic, least),
	}
}

// Tables gives the correlations, and each logit's mean and deviation.
func (m *Model) Tables() []models.Table {
	n := m.Size()
	_, deviations := m.centred()
	names, header, logits, level := make([]string, n), []string{"topic"}, data.NewDense(n, 2), floats.Sum(m.Mean)/float64(n)
	for k := range names {
		names[k], header = strconv.Itoa(k), append(header, fmt.Sprint("topic_", k))
		copy(logits.Row(k), []float32{float32(m.Mean[k] - level), float32(deviations[k])})
	}
	return []models.Table{
		{Name: "logits", Title: "Log share in a document, against the average topic", Header: []string{"topic", "mean", "deviation"}, Names: names, Values: logits},
		{Name: "correlations", Title: "Correlations of topics", Header: header, Names: names, Values: m.Correlations()},
	}
}

func (m *Model) facts() []models.Fact {
	const listed = 5
	edges, text := m.Graph().Edges, "none"
	if len(edges) > 0 {
		var pairs []string
		for _, e := range edges[:min(listed, len(edges))] {
			pairs = append(pairs, fmt.Sprintf("%d and %d (%.2f)", e.From, e.To, e.Weight))
		}
		text = fmt.Sprintf("%d; the strongest: %s", len(edges), strings.Join(pairs, ", "))
	}
	return []models.Fact{{Name: "correlated pairs", Text: text}}
}
