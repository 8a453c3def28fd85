package synth

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/npy"
)

// Write writes a generated set's values: a corpus as UCI, points as .npy, and ratings, rankings and graphs as CSV.
func Write(w io.Writer, set *data.Set) error {
	if set.Ratings != nil {
		return writeRatings(w, set.Ratings)
	}
	if set.Schema.Graph {
		return writeGraph(w, set.Links)
	}
	if set.Schema.Rankings != nil {
		return writeRankings(w, set)
	}
	if m := set.Dense; m != nil {
		return npy.Write(w, m.Values, m.Rows, m.Cols)
	}
	corpus, err := set.Tokens()
	if err != nil {
		return err
	}
	return WriteUCI(w, corpus)
}

// WriteUCI writes a corpus as a UCI bag of words, so that other tools can be
// run on the same data. Word w has the id w+1.
func WriteUCI(w io.Writer, corpus *data.Corpus) error {
	counts := (&data.Set{Corpus: corpus}).Counts()
	out := bufio.NewWriterSize(w, 1<<20)
	fmt.Fprintf(out, "%d\n%d\n%d\n", counts.Rows(), counts.Cols, len(counts.Index))
	var lines []byte
	for d := range counts.Rows() {
		doc := strconv.Itoa(d+1) + " "
		words, values := counts.Row(d)
		lines = lines[:0]
		for i, word := range words {
			lines = append(strconv.AppendInt(append(lines, doc...), int64(word)+1, 10), ' ')
			lines = append(strconv.AppendInt(lines, int64(values[i]), 10), '\n')
		}
		if _, err := out.Write(lines); err != nil {
			return err
		}
	}
	return out.Flush()
}
