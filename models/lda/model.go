package lda

import (
	"github.com/gpufit/gpufit/internal/modelfile"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/topic"
)

// Model is a fitted LDA.
type Model = topic.Model

// Load opens a file that models.Save wrote.
func Load(path string) (*Model, error) { return models.LoadAs[*Model](path, Spec) }

func decode(fitted *models.Fitted, f *modelfile.File) (models.Model, error) {
	return models.Erase(topic.DecodeModel(fitted, f))
}
