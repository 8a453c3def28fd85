package export

import (
	"encoding/xml"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gpufit/gpufit/models"
)

const labelWords = 3

// nodeLabels names each component by its number and, where it has any, its likeliest words.
func nodeLabels(m *models.Fitted) []string {
	top := make([][]models.Word, m.Size())
	if m.Summary.Words {
		top = m.TopWords(labelWords, models.Probable)
	}
	labels := make([]string, m.Size())
	for k, words := range top {
		parts := []string{strconv.Itoa(k)}
		for _, w := range words {
			parts = append(parts, w.Word)
		}
		labels[k] = strings.Join(parts, " ")
	}
	return labels
}

// edgeList is the graph under the headings that Gephi and NetworkX expect.
func (j Job) edgeList() file {
	_, linked := j.Model.(models.Grapher)
	return when(linked, "graph.csv", csvFile(func(s *sheet) {
		labels := nodeLabels(j.Model.Common())
		s.text("source", "target", "weight", "source_label", "target_label").end()
		for _, e := range models.GraphOf(j.Model).Edges {
			s.ints(e.From, e.To).floats(e.Weight).text(labels[e.From], labels[e.To]).end()
		}
	}))
}

type graphML struct {
	XMLName xml.Name   `xml:"http://graphml.graphdrawing.org/xmlns graphml"`
	Keys    []graphKey `xml:"key"`
	Graph   struct {
		EdgeDefault string      `xml:"edgedefault,attr"`
		Nodes       []graphItem `xml:"node"`
		Edges       []graphItem `xml:"edge"`
	} `xml:"graph"`
}

type graphKey struct {
	ID   string `xml:"id,attr"`
	For  string `xml:"for,attr"`
	Name string `xml:"attr.name,attr"`
	Type string `xml:"attr.type,attr"`
}

// graphItem is a node or an edge.
type graphItem struct {
	ID     string       `xml:"id,attr,omitempty"`
	Source string       `xml:"source,attr,omitempty"`
	Target string       `xml:"target,attr,omitempty"`
	Data   []graphDatum `xml:"data"`
}

type graphDatum struct {
	Key   string `xml:"key,attr"`
	Value string `xml:",chardata"`
}

func (j Job) writeGraphML(w io.Writer) error {
	m := j.Model.Common()
	doc := graphML{Keys: []graphKey{{"label", "node", "label", "string"}, {"share", "node", "share", "double"}, {"weight", "edge", "weight", "double"}}}
	doc.Graph.EdgeDefault = "undirected"
	for k, label := range nodeLabels(m) {
		doc.Graph.Nodes = append(doc.Graph.Nodes, graphItem{ID: strconv.Itoa(k), Data: []graphDatum{{"label", label}, {"share", fmt.Sprint(m.Summary.Shares[k])}}})
	}
	for _, e := range models.GraphOf(j.Model).Edges {
		doc.Graph.Edges = append(doc.Graph.Edges, graphItem{Source: strconv.Itoa(e.From), Target: strconv.Itoa(e.To), Data: []graphDatum{{"weight", fmt.Sprint(e.Weight)}}})
	}
	text, err := xml.MarshalIndent(doc, "", " ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
