package main

import (
	"context"
	"slices"
	"strings"
	"testing"
)

func TestShellsAreOfferedModelsFlagsAndValues(t *testing.T) {
	for typed, want := range map[string]string{
		"pre":                 "predict",
		"fit km":              "kmeans",
		"fit lda --al":        "--alpha",
		"fit lda --method ":   "exact",
		"fit gmm --device ":   "gpu",
		"predict m --format ": "parquet",
		"export m --to ":      "mallet",
	} {
		var out, errs strings.Builder
		a := &app{stdout: &out, stderr: &errs}
		code := a.run(context.Background(), strings.Split("__completeNoDesc "+typed, " "))
		if code != 0 || !slices.Contains(strings.Fields(out.String()), want) {
			t.Errorf("after %q the offer lacks %q: %s%s", typed, want, &out, &errs)
		}
	}
}
