package read

import (
	"fmt"
	"strings"
	"testing"
)

func TestDocumentsAreNotTakenForIDsOrLabels(t *testing.T) {
	const a, b = "my doctor says that it is serious", "we could not pay the rent in May"
	check(t, []example{
		{name: "beside numbers", files: file("t.csv", "post,x,y\n"+a+",1,2\n"+b+",3,4\n"), want: "x y | 1 2 | 3 4", notice: `--columns): "post"`},
		{name: "short, by its name", files: file("t.csv", "comment,x,y\ntoo dear,1,2\nrude staff,3,4\n"), want: "x y | 1 2 | 3 4"},
		{name: "as the index", files: file("t.csv", ",text\n"+a+",ant\n"+b+",bee\n"), want: "ant | bee"},
		{name: "as the target", files: file("t.csv", "text,target\nant,"+a+"\nbee,"+b+"\n"), want: "ant | bee"},
		{name: "unspaced", files: file("t.csv", "text,target\nant,医生说我的病情很严重\nbee,五月的房租我们付不起\n"), want: "ant | bee"},
		{name: "on request", files: file("t.csv", "text,target\nant,"+a+"\n"), opts: Options{Label: "target"}, want: a + ": ant"},
		{name: "a long label that recurs", files: file("t.csv", "text,label\nant,"+a+"\nbee,"+a+"\n"), want: a + ": ant | " + a + ": bee"},
		{name: "names of several words", files: file("t.csv", "car,x,y\nMazda RX4 Wag,1,2\nHornet 4 Drive,3,4\n"), want: "x y | Mazda RX4 Wag: 1 2 | Hornet 4 Drive: 3 4"},
	})
}

func TestIndexColumnsAreNeverFitted(t *testing.T) {
	var examples []example
	for _, names := range []string{",index", ",Unnamed: 0", "Unnamed: 0.1,Unnamed: 0", "level_0,index", ","} {
		examples = append(examples, example{name: names, files: file("t.csv", names+",x,y\n0,71,1.5,2\n1,38,3,4\n"), want: "x y | 0: 1.5 2 | 1: 3 4"})
	}
	check(t, append(examples, example{name: "a measured index", files: file("t.csv", "x,index\n1,2\n3,4\n"), want: "x index | 1 2 | 3 4"}))
}

func TestOneLostIDDoesNotCostTheOthers(t *testing.T) {
	table := "post_id,text\n,ant\n"
	for i := range 30 {
		table += fmt.Sprintf("p%d,bee\n", i)
	}
	inFolder(t, "t.csv", table)
	if got := render(mustLoad(t, Options{}, "t.csv")); !strings.HasPrefix(got, ": ant | p0: bee") {
		t.Errorf("got %s", got)
	}
}
