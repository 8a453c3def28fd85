package export_test

import (
	"compress/gzip"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/export"
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/kmeans"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

// awkward are the first words and ids, and awkwardCells their form in a CSV.
var (
	awkward      = []string{"=1+1", "new york", "new_york", "a,\"b\"\nc", "@x\ty", "1234567890123456789", "NaN", "Größe", "#1", `"=2"`}
	awkwardCells = []string{"'=1+1", "new york", "new_york", "a,\"b\"\nc", "'@x\ty", "1234567890123456789", "NaN", "Größe", "#1", `"=2"`}
)

const topics = 4

var must = assert.NoError

func equal[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s are %#v, want %#v", what, got, want)
	}
}

func near[T float32 | float64](t *testing.T, what string, got []float64, want []T, tolerance float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a float64, b T) bool { return math.Abs(float64(T(a)-b)) <= tolerance }) {
		t.Errorf("%s are %v, want %v", what, got[:min(len(got), 8)], want[:min(len(want), 8)])
	}
}

// fitTopics fits a corpus whose first, middle and last documents are empty.
func fitTopics(t *testing.T) (*data.Set, *lda.Model) {
	drawn, err := synth.Corpus(synth.Text{Docs: 60, Tokens: 4000, Words: 120, Topics: topics})
	must(t, err)
	set := &data.Set{Corpus: data.NewCorpus(drawn.Cols()), Schema: drawn.Schema, Labels: drawn.Labels}
	for d := range drawn.Rows() {
		doc := drawn.Corpus.Doc(d)
		if d == 0 || d == 30 || d == 59 {
			doc = nil
		}
		set.Corpus.Append(doc)
		set.IDs = append(set.IDs, fmt.Sprint("doc", d))
	}
	copy(set.IDs, awkward)
	copy(set.Schema.Columns, awkward)
	set.Labels[5] = "-cmd"
	model, err := lda.Fit(context.Background(), cpu.New(0), set, lda.Config{Topics: topics, Options: train.Options{Iterations: 50}})
	must(t, err)
	return set, model
}

func fitKMeans(t *testing.T, set *data.Set) models.Model {
	config := kmeans.Spec.NewConfig()
	must(t, models.Set(config, models.SizeSetting, "3"))
	model, err := config.Fit(context.Background(), cpu.New(0), set)
	must(t, err)
	return model
}

func save(t *testing.T, dir string, model models.Model, format export.Format, input *data.Set) string {
	t.Helper()
	job := export.Job{Model: model, Format: format, Input: input, Backend: cpu.New(0)}
	paths, err := job.Save(context.Background(), dir)
	must(t, err)
	for _, path := range paths {
		if !slices.Contains(export.Job{Model: model, Format: format}.Paths(dir), path) {
			t.Errorf("%s was not announced", path)
		}
	}
	return dir
}

func content(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	if strings.HasSuffix(name, ".gz") {
		r, err := gzip.NewReader(strings.NewReader(string(text)))
		must(t, err)
		text, err = io.ReadAll(r)
		must(t, err)
	}
	return string(text)
}

func lines(t *testing.T, dir, name string) []string {
	return strings.Split(strings.TrimSuffix(content(t, dir, name), "\n"), "\n")
}

// table fails where the lines differ in width.
func table(t *testing.T, dir, name string) [][]string {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(content(t, dir, name))).ReadAll()
	must(t, err)
	return records
}

func array(t *testing.T, dir, name string, shape ...int) []float64 {
	t.Helper()
	r, err := npy.NewReader(strings.NewReader(content(t, dir, name)), -1)
	must(t, err)
	equal(t, "the sides of "+name, r.Shape, shape)
	values, err := npy.Read[float64](r)
	must(t, err)
	return values
}

func names(t *testing.T, dir, name string) (names []string) {
	must(t, json.Unmarshal([]byte(content(t, dir, name)), &names))
	return names
}

func numbers(t *testing.T, cells ...string) (values []float64) {
	t.Helper()
	for _, cell := range cells {
		v, err := strconv.ParseFloat(cell, 64)
		must(t, err)
		values = append(values, v)
	}
	return values
}

func TestTopicTables(t *testing.T) {
	set, model := fitTopics(t)
	dir := save(t, filepath.Join(t.TempDir(), "new", "folder"), model, export.CSV, set)
	for name, header := range map[string]string{
		"summary.csv": "topic,share,coherence,alpha,top_words", "top_words.csv": "topic,rank,word,weight",
		"typical.csv": "topic,rank,id,weight", "curve.csv": "iteration,log-likelihood per token",
		"components.csv": "word,topic_0,topic_1,topic_2,topic_3", "by_label.csv": "label,rows,topic_0,topic_1,topic_2,topic_3",
		"rows.csv": "id,topic,tokens,unknown_words,topic_0,topic_1,topic_2,topic_3",
	} {
		records := table(t, dir, name)
		equal(t, "the columns of "+name, records[0], strings.Split(header, ","))
		for _, cell := range slices.Concat(records...) {
			if _, err := strconv.ParseFloat(cell, 64); err != nil && strings.IndexAny(cell, "=+-@") == 0 {
				t.Errorf("%s has the formula %q", name, cell)
			}
		}
	}
	words, summary := table(t, dir, "components.csv")[1:], table(t, dir, "summary.csv")[1:]
	for k := range topics {
		var column []string
		for _, record := range words {
			column = append(column, record[1+k])
		}
		near(t, "the probabilities", numbers(t, column...), model.Components.Row(k), 0)
		near(t, "the summary's values", numbers(t, summary[k][:4]...),
			[]float64{float64(k), model.Summary.Shares[k], model.Summary.Coherence[k], float64(model.Topics.Priors.Doc[k])}, 1e-7)
	}
}

func TestTopicArrays(t *testing.T) {
	set, model := fitTopics(t)
	dir := save(t, t.TempDir(), model, export.NPY, set)
	p, err := model.Predict(context.Background(), cpu.New(0), set, models.PredictOptions{})
	must(t, err)
	near(t, "the components", array(t, dir, "components.npy", topics, set.Cols()), model.Components.Values, 0)
	near(t, "the mixtures", array(t, dir, "rows.npy", set.Rows(), topics), p.Weights.Values, 0)
	near(t, "the priors", array(t, dir, "alpha.npy", topics), model.Topics.Priors.Doc, 0)
	equal(t, "the words", names(t, dir, "columns.json"), set.Schema.Columns)
	equal(t, "the ids", names(t, dir, "ids.json"), set.IDs)
}

type tabulated struct{ models.Model }

func (tabulated) Tables() []models.Table {
	return []models.Table{{Name: "effects", Header: []string{"term", "a", "b"}, Names: []string{"=x"}, Values: &data.Dense{Rows: 1, Cols: 2, Values: []float32{-1, 0.25}}}}
}

func TestClusterTables(t *testing.T) {
	set, err := synth.Blobs(synth.Points{Rows: 90, Cols: 2, Clusters: 3})
	must(t, err)
	model := tabulated{fitKMeans(t, set)}
	dir := save(t, save(t, t.TempDir(), model, export.CSV, set), model, export.NPY, set)
	centres, summary := table(t, dir, "components.csv"), table(t, dir, "summary.csv")
	equal(t, "the columns", slices.Concat(centres[0], summary[0]), []string{"cluster", "x0", "x1", "cluster", "share", "rows"})
	sizes := make([]int, 3)
	for _, k := range array(t, dir, "rows.npy", 90) {
		sizes[int(k)]++
	}
	for k, size := range sizes {
		near(t, "the centre's values", numbers(t, centres[1+k][1:]...), model.Common().Components.Row(k), 0)
		near(t, "the sizes", numbers(t, summary[1+k]...), []float64{float64(k), float64(size) / 90, float64(size)}, 1e-9)
	}
	equal(t, "the model's own lines", lines(t, dir, "effects.csv"), []string{"term,a,b", "'=x,-1,0.25"})
	equal(t, "the model's own values", array(t, dir, "effects.npy", 1, 2), []float64{-1, 0.25})

	set.Times = slices.Repeat([]string{"1999"}, 90) // which the fit did not have
	near(t, "the input's shares", numbers(t, table(t, save(t, dir, model, export.CSV, set), "by_time.csv")[1]...),
		slices.Concat([]float64{1999, 90}, model.Common().Summary.Shares), 1e-7)

	for _, format := range []export.Format{export.MALLET, export.PyLDAvis, "xml"} {
		_, err := export.Job{Model: model, Format: format}.Save(context.Background(), filepath.Join(dir, "refused"))
		if _, statErr := os.Stat(filepath.Join(dir, "refused")); err == nil || !strings.Contains(err.Error(), string(format)) || statErr == nil {
			t.Errorf("%s: the error is %v, and that of its folder %v", format, err, statErr)
		}
	}
}

func TestPyLDAvisArraysAreDistributions(t *testing.T) {
	set, model := fitTopics(t)
	for _, c := range []struct {
		model models.Model
		input *data.Set
		docs  int
	}{{model, nil, 1}, {model, set, set.Rows()}, {fitKMeans(t, set), set, set.Rows()}} {
		dir, size := save(t, t.TempDir(), c.model, export.PyLDAvis, c.input), c.model.Common().Size()
		sums := func(values []float64, width int, want float64, tolerance float64) {
			t.Helper()
			for row := range slices.Chunk(values, width) {
				sum := 0.0
				for _, v := range row {
					sum += v
				}
				if !(math.Abs(sum-want) <= tolerance) || want == 1 && slices.Min(row) <= 0 {
					t.Fatalf("%T: a row sums to %v, want %v, and its least value is %v", c.model, sum, want, slices.Min(row))
				}
			}
		}
		sums(array(t, dir, "topic_term_dists.npy", size, set.Cols()), set.Cols(), 1, 1e-13)
		sums(array(t, dir, "doc_topic_dists.npy", c.docs, size), size, 1, 1e-13)
		sums(array(t, dir, "doc_lengths.npy", c.docs), c.docs, float64(len(set.Corpus.Words)), 0)
		sums(array(t, dir, "term_frequency.npy", set.Cols()), set.Cols(), float64(len(set.Corpus.Words)), 1e-6)
		equal(t, "the words", names(t, dir, "vocab.json"), set.Schema.Columns)
	}
}

func TestPyLDAvisRefusesOneTopic(t *testing.T) {
	set, _ := fitTopics(t)
	model, err := lda.Fit(context.Background(), cpu.New(0), set, lda.Config{Topics: 1, Options: train.Options{Iterations: 1}})
	must(t, err)
	if err := export.PyLDAvis.Check(model); err == nil || !strings.Contains(err.Error(), "two components") {
		t.Errorf("the error is %v", err)
	}
}

func TestMALLETFilesAgree(t *testing.T) {
	set, model := fitTopics(t)
	dir := save(t, t.TempDir(), model, export.MALLET, set)
	p, err := model.Predict(context.Background(), cpu.New(0), set, models.PredictOptions{TokenTopics: true})
	must(t, err)
	state, types := lines(t, dir, "state.gz"), map[string]int{}
	near(t, "the priors", numbers(t, slices.Concat(strings.Fields(state[1])[2:], strings.Fields(state[2])[2:])...),
		append(slices.Clone(model.Topics.Priors.Doc), model.Topics.Priors.Word), 0)
	var want []string
	for d, line := range lines(t, dir, "corpus.txt") {
		for i, word := range strings.Fields(strings.Split(line, "\t")[2]) {
			if _, ok := types[word]; !ok {
				types[word] = len(types)
			}
			want = append(want, fmt.Sprintf("%d NA %d %d %s %d", d, i, types[word], word, p.TokenTopics[len(want)]))
		}
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(set.Corpus.Words)))); !slices.Equal(state[3:], want) || len(want) != len(set.Corpus.Words) || len(types) != distinct {
		t.Errorf("the state has %d tokens; the corpus file has %d, of %d words, want %d", len(state)-3, len(want), len(types), distinct)
	}
	var ids []string
	for d, line := range lines(t, dir, "doc-topics.txt") {
		fields := strings.Split(line, "\t")
		ids = append(ids, fields[0]+" "+fields[1])
		near(t, "the proportions", numbers(t, fields[2:]...), p.Weights.Row(d), 0)
	}
	equal(t, "the names", []string{ids[0], ids[3], ids[9], ids[59]}, []string{"0 '=1+1", `3 a,"b" c`, `9 '"=2"`, "59 doc59"})
	for k, line := range lines(t, dir, "topic-keys.txt") {
		fields := strings.Split(line, "\t")
		near(t, "a key's numbers", numbers(t, fields[:2]...), []float32{float32(k), model.Topics.Priors.Doc[k]}, 0)
		if len(fields) != 3 || len(strings.Fields(fields[2])) != 20 {
			t.Errorf("topic %d has the key %q", k, line)
		}
	}
}

func TestNoFileOfAnotherModelStays(t *testing.T) {
	set, model := fitTopics(t)
	other, err := lda.Fit(context.Background(), cpu.New(0), set, lda.Config{Topics: 2, Options: train.Options{Iterations: 5}})
	must(t, err)
	for format, leftover := range map[export.Format]string{export.CSV: "rows.csv", export.NPY: "ids.json", export.MALLET: "corpus.txt"} {
		dir := save(t, t.TempDir(), model, format, set)
		save(t, dir, model, format, nil) // the rows are still this model's
		if _, err := (export.Job{Model: other, Format: format}).Save(context.Background(), dir); err == nil || !strings.Contains(err.Error(), leftover) {
			t.Errorf("%s: the error is %v", format, err)
		}
		save(t, dir, other, format, set) // which replaces every file
	}
}
