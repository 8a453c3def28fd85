package export

import (
	"strings"
	"testing"

	"github.com/gpufit/gpufit/models"
)

// branched is a model with nothing but a tree.
type branched struct {
	models.Model
	tree models.Tree
}

func (b branched) Tree(int) *models.Tree { return &b.tree }

func (branched) Common() *models.Fitted {
	return &models.Fitted{Summary: models.Summary{Component: "cluster"}}
}

func TestNewickQuotesNames(t *testing.T) {
	nodes := []models.Node{
		{Parent: -1, Component: -1, Height: 4},
		{Parent: 0, Component: 0, Height: 1.5},
		{Parent: 0, Component: 1, Label: "O'Neil, (Jr.): [x];"},
		{Parent: 1, Component: 0, Label: "a_b"},
		{Parent: 1, Component: 0, Label: "007"},
		{Parent: 1, Component: 0, Label: "two\nlines é"},
	}
	for want, tree := range map[string]models.Tree{
		"(('a_b':1.5,007:1.5,'two lines é':1.5)'cluster 0':2.5,'O''Neil, (Jr.): [x];':4);\n": {Measure: "distance", Nodes: nodes},
		"(('a_b',007,'two lines é')'cluster 0','O''Neil, (Jr.): [x];');\n":                   {Nodes: nodes},
		"only;\n": {Measure: "distance", Nodes: []models.Node{{Parent: -1, Label: "only"}}},
	} {
		var got strings.Builder
		if err := (Job{Model: branched{tree: tree}}).writeNewick(&got); err != nil || got.String() != want {
			t.Errorf("got %q and %v, want %q", got.String(), err, want)
		}
	}
}
