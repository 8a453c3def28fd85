package main

import (
	"strings"
	"testing"
)

func TestFillSaysHowToAskForAListsCells(t *testing.T) {
	const cells, advice = "who,shop,day,n\nann,a,1,2\nann,b,2,3\nbob,a,2,1\nbob,b,1,4\n", "no cell to fill"
	s := newShell(t)
	s.write("cells.csv", cells)
	s.ok("fit tensor cells.csv --modes who,shop,day --absent zero -k 1 -o m")
	_, told := s.exits(0, "predict m cells.csv --fill -o none.csv")
	s.contains(told, advice)

	s.write("wanted.csv", cells+"ann,a,2,\n")
	_, told = s.exits(0, "predict m wanted.csv --absent missing --fill -o one.csv")
	if rows := s.table("one.csv"); len(rows) != 1 || strings.Contains(told, advice) {
		t.Errorf("one cell is wanted, but got %v and %q", rows, told)
	}
}
