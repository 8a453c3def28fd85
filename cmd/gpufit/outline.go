package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/gpufit/gpufit/models"
)

// outline returns a model's tree of words, or nil. With --only, it has the branches that lead to those components.
func (f showFlags) outline(model models.Model) []models.Branch {
	outliner, ok := model.(models.Outliner)
	if !ok {
		return nil
	}
	branches := outliner.Outline(f.top, rankings[f.by])
	if f.only == nil {
		return branches
	}
	return leadingTo(f.only, branches)
}

func leadingTo(components []int, branches []models.Branch) (kept []models.Branch) {
	for _, b := range branches {
		if b.Children = leadingTo(components, b.Children); b.Children != nil || slices.Contains(components, b.Component) {
			kept = append(kept, b)
		}
	}
	return kept
}

func printOutline(w io.Writer, branches []models.Branch) {
	if branches != nil {
		fmt.Fprint(w, "\ntree\t share\ttop words\n")
		printBranches(w, "", branches)
	}
}

func printBranches(w io.Writer, indent string, branches []models.Branch) {
	for _, b := range branches {
		fmt.Fprintf(w, "%s%s\t%5.1f%%\t%s\n", indent, b.Name, 100*b.Share, wordLines(shownComponent{Words: b.Words}))
		printBranches(w, indent+"  ", b.Children)
	}
}
