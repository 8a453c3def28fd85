package main

import (
	"encoding/json"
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
