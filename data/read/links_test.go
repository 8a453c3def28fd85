package read

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
)

// loadLinked reads documents with the given ids, and an edge list.
func loadLinked(t *testing.T, ids, name, edges string, columns ...string) (*data.Set, error) {
	docs, links := "id,text\n", filepath.Join(t.TempDir(), name)
	for id := range strings.FieldsSeq(ids) {
		docs += id + ",apples and pears\n"
	}
	if err := os.WriteFile(links, []byte(edges), 0o666); err != nil {
		t.Fatal(err)
	}
	return Load(t.Context(), []string{"-"}, Options{Format: CSV, Stdin: strings.NewReader(docs), MinDF: 1, MaxDF: 1, Links: links, LinkColumns: columns})
}

func TestEdgeListsInEveryForm(t *testing.T) {
	for _, ids := range []string{"0 1 2", "007 7 1234567890123456789", "a b c", "doc1 doc2 doc3"} {
		for _, c := range [][2]string{
			{"e.csv", "A,B\nB,C\n"},
			{"e.tsv", "B\tA\r\nC\tB\r\nA\tB\r\nC\tC\r\n"},
			{"e.txt", "A B\nB   C\n"},
			{"e.cites", "A|B\nB|C\n"},
			{"e.csv", "\ufeffSource;Target\nA;B\n\nB;C\n"},
			{"e.csv", "Citations\n\nciting_id,cited_id,type\nA,B,x\nB,C,y\n"},
			{"e.csv", ",0,1\n0,A,B\n1,B,C\n"},
			{"e.txt", "# Directed graph: a test\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\nA\tB\nB\tC\n"},
			{"e.txt", "% sym unweighted\n% 2 3 3\nA B\nB C\n"},
			{"e.txt", "A B {}\nB C {}\n"},
			{"e.jsonl", `{"from":"A","to":"B"}` + "\n" + `{"from":"B","to":"C"}`},
		} {
			id := strings.Fields(ids)
			fill := strings.NewReplacer("Citations", "Citations", "A", id[0], "B", id[1], "C", id[2])
			set, err := loadLinked(t, ids, c[0], fill.Replace(c[1]))
			if want := data.NewLinks(id[:2], id[1:], nil); err != nil || !reflect.DeepEqual(set.Links, want) {
				t.Errorf("%q is not read as its two links: %v", fill.Replace(c[1]), err)
			}
		}
	}
}

func TestLinkColumnsAndWeights(t *testing.T) {
	set, err := loadLinked(t, "a b c", "e.csv", "kind,left,right,weight\nx,a,b,1.5\nx,b,a,2\ny,b,c,0\n", "left", "right")
	if want := (&data.Links{IDs: []string{"a", "b", "c"}, Edges: data.Edges{data.NewEdge(0, 1)}, Weights: []float32{3.5}}); err != nil || !reflect.DeepEqual(set.Links, want) {
		t.Errorf("the links are not %v: %v", want, err)
	}
}

func TestBadEdgeLists(t *testing.T) {
	for edges, want := range map[string]string{
		"a,b\nb,ghost\n":        `"ghost"`,
		"ghost,spook\na,b\n":    `"ghost"`,
		"a,b\nb,\n":             "line 2",
		"a\nb\n":                "two ids",
		"a,a\n":                 "no link",
		"a,b\nb,twin\n":         "two different documents",
		"0,a,b\n1,b,a\n2,a,b\n": "--link-columns",
		"source,target\n":       "no link",
		"a,b\nb,a,c\nb,a\n":     "line 2",
		"ghost\tb\na\tb\n":      `"ghost"`,
		"a,b,1\nb,a,-2\n":       "negative",
		"from,to\n\"a,b\n":      "quote",
		"a,b\nb,a\nb,0012.\n":   `"0012."`,
	} {
		if _, err := loadLinked(t, "a b twin twin", "e.csv", edges); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, which does not say %s", edges, err, want)
		}
	}
}

func FuzzLinks(f *testing.F) {
	for _, seed := range []string{"a,b\nb,c\n", "# x\n1 2 0.5\n", ",0,1\n0,a,b\n", `{"u":1,"v":2}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, edges string) {
		links, err := Links(t.Context(), "-", Options{Stdin: strings.NewReader(edges), Threads: 1})
		if err == nil && links.Validate() != nil {
			t.Error(links.Validate())
		}
	})
}
