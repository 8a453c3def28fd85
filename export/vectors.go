package export

import (
	"io"

	"github.com/gpufit/gpufit/data/vectors"
	"github.com/gpufit/gpufit/models"
)

// writeVectors writes word2vec's text format.
func (j Job) writeVectors(w io.Writer) error {
	e := models.EmbeddingOf(j.Model)
	words := make([]string, e.Vectors.Rows)
	for c := range words {
		words[c] = e.Schema.Column(c)
	}
	return vectors.Write(w, words, e.Vectors, true)
}
