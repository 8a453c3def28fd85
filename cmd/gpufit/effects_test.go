package main

import (
	"strings"
	"testing"

	"github.com/gpufit/gpufit/models"
)

func TestMetaLDAPredictsFromLabelsOnlyWhereAsked(t *testing.T) {
	s := newShell(t)
	s.write("posts.csv", "text,label\n"+strings.Repeat("oak elm ash oak,tree\ncod eel ray cod,fish\ntin lead zinc tin,metal\n", 20))
	s.write("bare.csv", "text\noak cod\n")
	s.write("labelled.csv", "text,label\noak cod,fish\n")
	for flags, reads := range map[string]bool{"": false, "--covariates label": true} {
		s.ok("fit metalda posts.csv -k 3 --iters 60 -o m " + flags)
		s.ok("predict m bare.csv -o bare.jsonl")
		s.ok("predict m labelled.csv -o labelled.jsonl")
		if bare, labelled := s.read("bare.jsonl"), s.read("labelled.jsonl"); (bare != labelled) != reads {
			t.Errorf("with %q the predictions are %s and %s", flags, bare, labelled)
		}
	}
}

func TestTheClearestEffectsAreShown(t *testing.T) {
	effect := func(value string, change, reach float32) models.Effect {
		return models.Effect{
			Covariate: "party", Value: value, Reference: "Whig",
			Base: []float32{0.25}, Change: []float32{change}, Low: []float32{change - reach}, High: []float32{change + reach},
		}
	}
	var out strings.Builder
	printEffects(&out, "topic", []shownComponent{{Effects: effectsOn(0, []models.Effect{effect("Green", 0.2, 0.3), effect("Tory", -0.1, 0.02)})}}, 1)
	got := strings.Join(strings.Fields(out.String()), " ")
	if !strings.Contains(got, "0 25.0% -10.00 -12.00 to -8.00 * party: Tory vs Whig") || strings.Contains(got, "Green") || !strings.Contains(got, "--effects 2") {
		t.Errorf("got %s", got)
	}
}
