package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestListsOfLabelsArePredictedForTextWithoutThem(t *testing.T) {
	s := newShell(t)
	var rows strings.Builder
	for r := range 60 {
		text := []string{"oak elm ash fir oak", "cod eel ray gar cod", "tin zinc iron lead tin"}[r%3]
		tags := []string{`["on land", "alive"]`, `["alive"]`, `["on land"]`}[r%3]
		if r%10 == 0 {
			tags = "null"
		}
		fmt.Fprintf(&rows, `{"text": %q, "tags": %s}`+"\n", text, tags)
	}
	s.write("things.jsonl", rows.String())
	s.write("new.csv", "text\nelm fir ash oak elm\neel gar cod ray eel\n")
	s.fails(1, "fit medlda new.csv -o m", "--label")
	_, notices := s.exits(0, "fit medlda things.jsonl --label tags -k 6 --iters 30 -o m")
	s.contains(notices, "lists from 2 classes, on 54 of 60 rows")
	if accuracy := s.object("eval m things.jsonl", "macro_f1", "log_loss", "brier")["accuracy"]; accuracy != 1.0 {
		t.Errorf("the accuracy is %v", accuracy)
	}
	s.ok("predict m new.csv -o out.jsonl")
	s.contains(s.read("out.jsonl"), `"classes":"alive;on land","p_alive":`, `"classes":"alive",`)
}
