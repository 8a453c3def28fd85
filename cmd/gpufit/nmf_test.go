package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestNMFTakesBlankCellsAndSavesAConsensus(t *testing.T) {
	s := newShell(t)
	var table strings.Builder
	table.WriteString("id,a,b,c,d\n")
	for r := range 40 {
		first, second := 1+r%5, 1+r%7
		cells := []any{r, first, 2 * first, second, 3 * second}
		if r%8 < 4 {
			cells[1+r%8] = []string{"", "NA"}[r%2]
		}
		fmt.Fprintf(&table, "r%v,%v,%v,%v,%v\n", cells...)
	}
	s.write("gaps.csv", table.String())
	_, notices := s.exits(0, "fit nmf gaps.csv -k 2 -o m")
	s.contains(notices, "20 of the 160 entries are missing")
	if rmse := s.object("eval m gaps.csv", "held_out_rmse")["rmse"].(float64); rmse > 0.05 {
		t.Errorf("a table of rank 2 is fitted with an error of %v", rmse)
	}
	s.fails(1, "fit nmf gaps.csv -k 2 --method hals -o m", "missing")
	s.fails(1, "fit poisson gaps.csv -k 2 -o m", "gaps.csv")

	files := s.object("select nmf gaps.csv -k 2 --iters 200 --consensus", "consensus")["consensus"].(map[string]any)
	s.contains(s.ok("show "+files["2"].(string)), "median of 3 fits")
	s.ok("report " + files["2"].(string) + " -o page.html")
	s.fails(2, "select nmf gaps.csv -k 2 --seeds 1 --consensus", "two seeds")

	s.write("signed.csv", "id,a,b\nx,1,2\ny,3,-0.5\n")
	s.fails(1, "fit nmf signed.csv -k 1 -o m", "row y, column b is -0.5")
}
