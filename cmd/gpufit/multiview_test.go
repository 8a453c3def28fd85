package main

import (
	"strings"
	"testing"
)

func TestAMissingViewIsPredictedFromTheOthers(t *testing.T) {
	s := newShell(t)
	s.write("things.csv", "title,body\n"+strings.Repeat("wood,oak elm ash oak\nsea,cod eel ray cod\n", 15))
	s.write("new.txt", "cod eel\n")
	s.fails(1, "fit multiview things.csv -o m", "--views")
	s.fails(2, "fit lda things.csv --views title,body -o m", "takes no views")
	s.ok("fit multiview things.csv --views title,body -k 2 --iters 30 -o m")
	s.contains(s.ok("show m"), "title: sea", "body: cod")
	s.contains(s.ok("predict m body=new.txt --top 1"), "title_predicted,body_tokens", ",0,sea,2,")
	s.fails(1, "predict m body=things.csv -o things.csv", "things.csv")
	scores := s.object("eval m things.csv", "perplexity", "body_hidden_perplexity", "body_frequency_perplexity")
	if hidden, ok := scores["title_hidden_perplexity"].(float64); !ok || !(hidden < 1.1) {
		t.Errorf("the scores are %v", scores)
	}
	s.ok("report m -o page.html")
	s.contains(s.read("page.html"), `"views":["title","body"]`)
}
