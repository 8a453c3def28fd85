package export_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/export"
	"github.com/gpufit/gpufit/models"
)

type linked struct{ models.Model }

func (linked) Graph() *models.Graph {
	return &models.Graph{Edges: []models.Edge{{From: 1, To: 2, Weight: 0.75}, {From: 0, To: 2, Weight: 0.5}}}
}

func TestAGraphIsWrittenAsEdgesAndAsGraphML(t *testing.T) {
	_, model := fitTopics(t)
	if err := export.GraphML.Check(model); err == nil {
		t.Error("a model without a graph suits GraphML")
	}
	const word = `<a href="x">&`
	model.Schema.Columns[model.TopWords(1, models.Probable)[2][0].Column] = word
	rows := table(t, save(t, t.TempDir(), linked{model}, export.CSV, nil), "graph.csv")
	equal(t, "the first edge", rows[1][:3], []string{"1", "2", "0.75"})
	if len(rows) != 3 || !strings.HasPrefix(rows[2][4], "2 "+word) {
		t.Errorf("the edges are %q", rows)
	}
	var doc struct {
		Nodes []struct {
			Data []string `xml:"data"`
		} `xml:"graph>node"`
		Edges []struct {
			Source string `xml:"source,attr"`
			Target string `xml:"target,attr"`
			Weight string `xml:"data"`
		} `xml:"graph>edge"`
	}
	must(t, xml.Unmarshal([]byte(content(t, save(t, t.TempDir(), linked{model}, export.GraphML, nil), "graph.graphml")), &doc))
	if len(doc.Nodes) != model.Size() || len(doc.Edges) != 2 || doc.Nodes[2].Data[0] != rows[2][4] {
		t.Fatalf("the graph is %+v", doc)
	}
	equal(t, "the second edge", []string{doc.Edges[1].Source, doc.Edges[1].Target, doc.Edges[1].Weight}, []string{"0", "2", "0.5"})
}
