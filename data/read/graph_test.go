package read

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/data"
)

// verdict spells a graph as its nodes with their degrees and labels, and anything else as "rows" or its error.
func verdict(set *data.Set, err error) string {
	if err != nil {
		return "error: " + err.Error()
	} else if !set.Schema.Graph {
		return "rows"
	}
	var nodes []string
	for r, id := range set.IDs {
		if nodes = append(nodes, fmt.Sprint(id, ":", set.Dense.Values[r])); set.Labels != nil {
			nodes[r] += "=" + set.Labels[r]
		}
	}
	return strings.Join(nodes, " ")
}

func checkVerdict(t *testing.T, input, got, want string) {
	t.Helper()
	if part, fails := strings.CutPrefix(want, "error: "); got != want && (!fails || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		t.Errorf("%q gives %s, not %s", input, got, want)
	}
}

func TestGraphOrRows(t *testing.T) {
	const path, ask = "1:1 2:2 10:1", "error: --graph yes"
	const market, ring = "%%MatrixMarket matrix coordinate ", "0,1,0,0,1\n1,0,1,0,0\n0,1,0,1,0\n0,0,1,0,1\n1,0,0,1,0\n"
	for _, c := range []struct {
		name, content string
		opts          Options
		want          string
	}{
		{"edges.tsv", "1\t2\n2\t10\n", Options{}, path},
		{"web.edgelist", "# Nodes: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t10\n", Options{}, path},
		{"nx.edgelist", "1 2 {}\n2 10 {}\n", Options{}, path},
		{"t.csv", "Source,Target,Type,Id\n1,2,Directed,0\n2,10,Directed,1\n", Options{}, path},
		{"t.csv", ",node1,node2\n0,1,2\n1,2,10\n", Options{}, path},
		{"t.jsonl", `{"from":1,"to":2}` + "\n" + `{"from":2,"to":10}`, Options{}, path},
		{"t.csv", "Ann Lee,007\n007,7\n7,Ann Lee\nbo,Ann Lee\n", Options{Graph: "yes"}, "7:2 007:2 Ann Lee:3 bo:1"},
		{"t.txt", "ann bo 0.5\nbo cy 2\ncy cy 1\ndi di 1\n", Options{}, "ann:0.5 bo:2.5 cy:2 di:0"},
		{"edges.txt", "1 2 0.5\n2 3 0.5\n3 4 2\n", Options{}, "1:0.5 2:1 3:2.5 4:2"},
		{"t.csv", "1,2\n2,10\n", Options{}, ask},
		{"t.csv", "1,2,0.5\n2,10,3\n", Options{}, ask},
		{"wedges.csv", "1,2\n2,10\n", Options{}, ask},
		{"t.csv", "follower,followee\n1,2\n2,10\n", Options{}, ask},
		{"edges.csv", "age,income\n31,200\n22,100\n", Options{}, ask},
		{"t.csv", "parent,child\n70,68\n68,65\n", Options{}, ask},
		{"t.csv", "1,2\n2,10\n", Options{Graph: "yes"}, path},
		{"t.csv", "1,2\n2,10\n", Options{LinkColumns: []string{"1", "2"}}, path},
		{"edges.csv", "1,2\n2,10\n", Options{Graph: "no"}, "rows"},
		{"edges.csv", "1,2\n2,10\n", Options{Columns: []string{"1", "2"}}, "rows"},
		{"edges.csv", "x,y\n1,2\n2,10\n", Options{}, "rows"},
		{"t.csv", "1.5,2\n2,10\n", Options{}, "rows"},
		{"edges.csv", "-1,2\n2,10\n", Options{}, ask},
		{"edges.txt", "1.000e+00 2.000e+00\n2.000e+00 1e+01\n", Options{}, path},
		{"t.csv", "weight,to,from\n1,a b,c\n1,a\u00a0b,d\n", Options{}, "a b:2 c:1 d:1"},
		{"t.csv", "from,to\nZo\u00eb,c\nZoe\u0308,d\n", Options{}, "Zo\u00eb:2 c:1 d:1"},
		{"edges.csv", "1,2\n2,3\n3,NaN\n", Options{}, "error: among numbered nodes"},
		{"t.csv", "1,-2\n2,10\n", Options{}, "rows"},
		{"t.csv", "1,2,3,7\n2,10,4,4\n", Options{}, ask},
		{"t.csv", "1,2,3,7,1\n2,10,4,4,1\n", Options{}, "rows"},
		{"t.csv", "label,text\na,red pears\nb,red apples\n", Options{}, "rows"},
		{"t.txt", "red pears and red apples\nred apples and pears\n", Options{}, "rows"},
		{"t.csv", "fan,idol\nann,bo\nbo,cy\n", Options{}, "error: --header"},
		{"t.csv", "fan,idol\nann,bo\nbo,cy\n", Options{Header: "yes"}, "ann:1 bo:2 cy:1"},
		{"t.csv", "source,target,miles\n1,2,3\n2,10,4\n", Options{}, "error: --weight none"},
		{"t.csv", "source,target,miles\n1,2,3\n2,10,4\n", Options{Weight: "miles"}, "1:3 2:7 10:4"},
		{"t.csv", "source,target,weight\n1,2,3\n2,10,4\n", Options{Weight: "none"}, path},
		{"edges.txt", "1 2 {'weight': 3}\n2 10 {'weight': 4}\n", Options{Graph: "yes"}, "error: write_weighted_edgelist"},
		{"t.csv", "source,target,weight\n1,2,-3\n", Options{}, "error: negative"},
		{"edges.csv", "1,1\n", Options{}, "error: no link"},
		{"edges.csv", "1,,2\n2,,10\n", Options{}, path},
		{"edges.csv", "1,2,,3\n2,10,,4\n", Options{}, "1:3 2:7 10:4"},
		{"t.tsv", "1\t\t2\t\t0.5\n2\t\t10\t\t4\n", Options{}, ask},
		{"t.csv", "source,target,weight\n1,2,3\n2,10,\n", Options{}, "error: --weight none"},

		{"t.mtx", market + "real symmetric\n4 4 2\n2 1 0.5\n3 2 2\n", Options{}, "1:0.5 2:2.5 3:2 4:0"},
		{"t.mtx", market + "real symmetric\n4 4 2\n2 1 0.5\n3 2 2\n", Options{Graph: "no"}, "rows"},
		{"t.mtx", market + "pattern general\n3 3 3\n2 1\n1 2\n3 2\n", Options{}, ask},
		{"t.mtx", market + "pattern general\n3 3 3\n2 1\n1 2\n3 2\n", Options{Graph: "yes"}, "1:1 2:2 3:1"},
		{"t.mtx", market + "real general\n3 3 3\n2 1 2\n1 2 3\n3 3 9\n", Options{Graph: "yes"}, "1:5 2:5 3:0"},
		{"t.mtx", market + "real general\n3 4 1\n2 1 2\n", Options{Graph: "yes"}, "error: square"},
		{"t.mtx", market + "real symmetric\n3 3 1\n2 1 -2\n", Options{Graph: "yes"}, "error: negative"},
		{"t.csv", ring, Options{}, "1:2 2:2 3:2 4:2 5:2"},
		{"t.csv", ring, Options{Like: &data.Schema{Graph: true}}, "1:2 2:2 3:2 4:2 5:2"},
		{"t.csv", "ann,bo,cy,di,ed\n" + ring, Options{}, "ann:2 bo:2 cy:2 di:2 ed:2"},
		{"t.csv", ",p,q,r,s,t,label\nt,0,0,0,2,0,x\np,0,3,0,0,0,y\nq,0,0,0,0,0,y\nr,0,0,0,0,0,x\ns,0,0,0,0,0,x\n", Options{}, "p:3=y q:3=y r:0=x s:2=x t:2=x"},
		{"t.csv", strings.ReplaceAll(ring, "0", "0.5"), Options{}, "error: similarities"},
		{"t.csv", strings.ReplaceAll(ring, "0", "0.5"), Options{Graph: "yes"}, "1:3 2:3 3:3 4:3 5:3"},
		{"t.csv", "1.5,2,3\n4,5,6\n7,8,9\n", Options{}, "rows"},
		{"edges.csv", "1,2\n", Options{Graph: "yes", Text: "1"}, "error: --text does not apply"},
	} {
		inFolder(t, c.name, c.content)
		c.opts.AllowGraph = true
		checkVerdict(t, c.name+": "+c.content, verdict(Load(t.Context(), []string{c.name}, c.opts)), c.want)
	}
	checkVerdict(t, "a pipe", verdict(Load(t.Context(), []string{"-"}, Options{AllowGraph: true, Stdin: strings.NewReader("1,2\n")})), ask)
}

func TestLabelsJoinNodesByID(t *testing.T) {
	const want = "1:1=a 2:2= 10:1=b"
	for _, c := range []struct{ name, content, columns, want string }{
		{"l.txt", "10 b\n1 a\n", "", want},
		{"l.csv", "who,team\n10,b\n99,c\n1,a\n1,a\n2,\n", "", want},
		{"l.csv", ",label,id\n0,b,10.0\n1,a,1.0\n", "", want},
		{"l.jsonl", `{"id":10,"label":"b","text":"x"}` + "\n" + `{"id":2,"label":null}` + "\n" + `{"id":1,"label":"a"}`, "", want},
		{"l.csv", "who,age,team\n10,5,b\n1,6,a\n", "who,team", want},
		{"l.csv", "who,age,team\n10,5,b\n1,6,a\n", "", "error: --label-columns"},
		{"l.txt", "a\nb\nc\n", "", "error: matched by node"},
		{"l.csv", "1,a\n1,b\n", "", "error: two labels"},
		{"l.csv", "id,label\nx,a\n", "", "error: none of the graph's nodes"},
	} {
		inFolder(t, "a.csv", "1,2\n", "b.csv", "2,10\n", c.name, c.content)
		opts := Options{Like: &data.Schema{Graph: true}, Label: c.name}
		if c.columns != "" {
			opts.LabelColumns = strings.Split(c.columns, ",")
		}
		checkVerdict(t, c.content, verdict(Load(t.Context(), []string{"a.csv", "b.csv"}, opts)), c.want)
	}
}

func TestAGraphIsReadAsTheModelsWas(t *testing.T) {
	inFolder(t, "t.csv", "source,target,fan,idol,weight,miles\nx,y,ann,bo,1,7\n", "new.csv", "source,target\nann,cy\n")
	set := mustLoad(t, Options{AllowGraph: true, LinkColumns: []string{"fan", "idol"}, Weight: "miles"}, "t.csv")
	for name, want := range map[string]string{"t.csv": "ann:7 bo:7", "new.csv": "ann:1 cy:1"} {
		checkVerdict(t, name, verdict(Load(t.Context(), []string{name}, Options{Like: &set.Schema})), want)
	}
}

func FuzzGraph(f *testing.F) {
	f.Add("a,b\nb,c\n", "a,1\n")
	f.Add("source target weight\n1 2 0.5\n", `{"id":1,"label":2}`)
	f.Add(",0,1\n0,1,2\n", "")
	dir := f.TempDir()
	edges, labels := filepath.Join(dir, "edges"), filepath.Join(dir, "labels")
	f.Fuzz(func(t *testing.T, links, table string) {
		if os.WriteFile(edges, []byte(links), 0o600) != nil || os.WriteFile(labels, []byte(table), 0o600) != nil {
			t.Fatal("cannot write the inputs")
		}
		opts := Options{AllowGraph: true, Threads: 1}
		if table != "" {
			opts.Graph, opts.Label = "yes", labels
		}
		if set, err := Load(t.Context(), []string{edges}, opts); err == nil && (set.Validate() != nil || set.Links.Validate() != nil) {
			t.Error(set.Validate(), set.Links.Validate())
		}
	})
}

func TestNodesThatLookAlikeAreNoticed(t *testing.T) {
	var said string
	opts := Options{AllowGraph: true, Graph: "yes", Stdin: strings.NewReader("from,to\nAnn,Bo\nANN,Cy\n"), Notice: func(s string) { said += s }}
	set, err := Load(t.Context(), []string{"-"}, opts)
	checkVerdict(t, "Ann and ANN", verdict(set, err), "ANN:1 Ann:1 Bo:1 Cy:1")
	if !strings.Contains(said, `"ANN" and "Ann" are read as two nodes`) && !strings.Contains(said, `"Ann" and "ANN" are read as two nodes`) {
		t.Errorf("the notices are %q", said)
	}
}
