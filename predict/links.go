package predict

import (
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/models"
)

// defaultLinks is the number of links that a table suggests for each document.
const defaultLinks = 5

// checkTop says whether a model can list that many items, words or links.
func checkTop(model models.Model, top int) error {
	_, rates := model.(models.Recommender)
	_, links := model.(models.Linker)
	_, hasViews := model.(models.ViewPredictor)
	switch {
	case top < 0 || top > 0 && !rates && !links && !hasViews:
		return errors.New("--top takes a positive number, and a model of ratings, of views or of links")
	case links && top > models.MaxSuggestions:
		return fmt.Errorf("--top suggests at most %d links for each document, not %d", models.MaxSuggestions, top)
	}
	return nil
}

// withLinks returns a job that asks a model of links for suggestions.
func (j Job) withLinks() Job {
	if _, ok := j.Model.(models.Linker); ok && j.Options.Top == 0 {
		j.Options.Top = defaultLinks
	}
	return j
}
