package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestRatingsFromFitToRecommendation(t *testing.T) {
	s := newShell(t)
	s.write("r.csv", "who,what,stars\nann,heat,5\nann,=1+1,1\nbob,heat,5\nbob,\"a, b\",4\ncy,=1+1,1\ncy,up,2\n")
	s.write("pairs.csv", "what,who\nup,ann\nnew,ann\nheat,stranger\n")
	s.write("users.txt", "ann\nstranger\n")
	s.ok("fit pmf r.csv -k 2 -o m")
	lines := strings.Split(s.ok("predict m pairs.csv"), "\n")
	if len(lines) != 5 || lines[0] != "user,item,prediction,sd,known_user,known_item" || !strings.HasPrefix(lines[1], "ann,up,") ||
		!strings.HasSuffix(lines[1], ",1,1") || !strings.HasSuffix(lines[2], ",1,0") || !strings.HasSuffix(lines[3], ",0,1") {
		t.Errorf("got %q", lines)
	}
	_, notices := s.exits(0, "predict m pairs.csv")
	s.contains(notices, "unknown user or item, in 2 rows (66.7%)")
	lists := s.ok("predict m users.txt")
	s.contains(lists, "user,item,rank,prediction", `ann,"a, b",1,`, "ann,up,2,", "stranger,heat,1,", "=1+1")
	if strings.Contains(lists, "ann,heat") || strings.Contains(lists, ",=") {
		t.Errorf("a seen item or a formula is listed: %s", lists)
	}
	s.ok("predict m r.csv --top 1 -o top.jsonl")
	var users []string
	for line := range strings.Lines(s.read("top.jsonl")) {
		var row struct{ User string }
		s.must(json.Unmarshal([]byte(line), &row))
		users = append(users, row.User)
	}
	if strings.Join(users, " ") != "ann bob cy" {
		t.Errorf("the lists are those of %q", users)
	}
	s.object("eval m r.csv", "rmse", "mae", "log_likelihood")
	s.ok("export m r.csv --to csv -o out")
	s.contains(s.read("out/users.csv"), "user,bias,ratings,component_0", "\ncy,")
	s.fails(exitFailure, "eval m pairs.csv", "--value")
	s.fails(exitFailure, "predict m users.txt -o p.npy", "cannot hold")
	s.fails(exitFailure, "fit lda r.csv --user who -o other", "model of ratings")
}

func TestATableOfRatingsIsAMatrixOrIsRefused(t *testing.T) {
	s := newShell(t)
	var table strings.Builder
	table.WriteString("userId,movieId,rating,timestamp\n")
	for user := range 12 {
		for item := range 6 {
			if (user+item)%3 > 0 {
				fmt.Fprintf(&table, "%d,%d,%d,99\n", 100+user, 200+item, (1+user%4)*item)
			}
		}
	}
	s.write("r.csv", table.String())
	for _, model := range []string{"poisson", "nbmf", "plsi", "pca", "lsa", "kmeans", "gmm"} {
		s.fails(exitFailure, "fit "+model+" r.csv -k 2 -o m", "fit pmf")
	}
	s.ok("fit kmeans r.csv -k 2 --columns rating -o m")
	s.write("orders.csv", "customer,product,price,weight\na,x,1,2\nb,x,3,1\nc,y,2,5\n")
	s.ok("fit pca orders.csv -k 1 -o m")

	s.write("other.csv", strings.Replace(table.String(), "userId,movieId", "who,what", 1))
	for _, input := range []string{"other.csv --user who --item what", "r.csv"} {
		// The matrix has rank 1 only if unrated pairs are missing, and ratings of 0 are not.
		if fit := s.object("fit nmf "+input+" -k 1 -o m", "rows"); fit["rows"] != 12.0 || fit["columns"] != 6.0 || fit["objective"].(float64) > 1e-3 {
			t.Errorf("%s gives %v", input, fit)
		}
	}
	s.write("new.csv", "rating,movieId,userId\n10,205,ann\n4,999,ann\n1,201,bob\n")
	var weights []float64
	for _, line := range strings.Split(strings.TrimSpace(s.ok("predict m new.csv")), "\n")[1:] {
		weight, err := strconv.ParseFloat(line[strings.LastIndex(line, ",")+1:], 64)
		s.must(err)
		weights = append(weights, math.Round(weight))
	}
	if !slices.Equal(weights, []float64{30, 15}) { // their ratings of all six items, in total
		t.Errorf("the weights are %v", weights)
	}
	s.write("pairs.csv", "userId,movieId\n100,200\n")
	s.fails(exitFailure, "predict m pairs.csv", "pmf rates pairs")
}
