package predict

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"image"
	"image/png"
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
	"github.com/gpufit/gpufit/internal/assert"
	"github.com/gpufit/gpufit/internal/npy"
	"github.com/gpufit/gpufit/kernels"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
	"github.com/gpufit/gpufit/models/train"
)

// echo is a model whose results are its input, so that every output is known.
type echo struct{ models.Model }

var echoFitted = &models.Fitted{
	Manifest:   models.Manifest{Schema: data.Schema{Width: 2}},
	Components: data.NewDense(2, 2), Summary: models.Summary{Component: "cluster"},
}

func (echo) Common() *models.Fitted { return echoFitted }

func (echo) Predict(_ context.Context, _ kernels.Backend, set *data.Set, _ models.PredictOptions) (*models.Prediction, error) {
	p := &models.Prediction{Weights: set.Dense, Columns: []models.Column{{Name: "log_first"}}}
	for r := range set.Rows() {
		row := set.Dense.Row(r)
		p.Best, p.Columns[0].Values = append(p.Best, int32(row[1])), append(p.Columns[0].Values, math.Log2(float64(row[0])))
	}
	return p, nil
}

// assigner is an echo with no weights, which paints in shades of grey.
type assigner struct{ echo }

func (a assigner) Predict(ctx context.Context, b kernels.Backend, set *data.Set, opts models.PredictOptions) (*models.Prediction, error) {
	p, err := a.echo.Predict(ctx, b, set, opts)
	p.Weights = nil
	return p, err
}

func (assigner) Paint(best []int32, size data.Image) (image.Image, error) {
	picture := image.NewGray(image.Rect(0, 0, size.Width, size.Height))
	for i, k := range best {
		picture.Pix[i] = uint8(k)
	}
	return picture, nil
}

func pairs(values ...float32) *data.Set {
	return &data.Set{Dense: &data.Dense{Rows: len(values) / 2, Cols: 2, Values: values}}
}

var must = assert.NoError

func (j Job) output(t *testing.T, format Format) *bytes.Buffer {
	t.Helper()
	var out bytes.Buffer
	must(t, j.Write(t.Context(), &out, format))
	return &out
}

func TestIDsSurviveAndNoCellIsAFormula(t *testing.T) {
	job := Job{Model: echo{}, Set: pairs(0.25, 1, 0, -1, 2, 0, 1, 0)}
	job.Set.IDs = []string{"1234567890123456789", "-5", "=cmd()", "é,\"b\"\n"}
	for format, want := range map[Format]string{
		CSV: "id,cluster,log_first,cluster_0,cluster_1\n1234567890123456789,1,-2,0.25,1\n-5,,,0,-1\n'=cmd(),0,1,2,0\n\"é,\"\"b\"\"\n\",0,0,1,0\n",
		JSONLines: `{"id":"1234567890123456789","cluster":1,"log_first":-2,"weights":[0.25,1]}
{"id":"-5","cluster":null,"log_first":null,"weights":[0,-1]}
{"id":"=cmd()","cluster":0,"log_first":1,"weights":[2,0]}
{"id":"é,\"b\"\n","cluster":0,"log_first":0,"weights":[1,0]}
`,
	} {
		if got := job.output(t, format).String(); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func manyRows() *data.Set {
	values := make([]float32, 2*300_001)
	for r := range len(values) / 2 {
		values[2*r], values[2*r+1] = float32(r), float32(r%2)
	}
	return pairs(values...)
}

func TestRowsKeepTheirOrderAcrossSlices(t *testing.T) {
	var reports []int
	job := Job{Model: echo{}, Set: manyRows(), Progress: func(rows int) { reports = append(reports, rows) }}
	rows, err := csv.NewReader(job.output(t, CSV)).ReadAll()
	must(t, err)
	if len(rows) != job.Set.Rows()+1 || len(reports) < 3 || reports[len(reports)-1] != job.Set.Rows() {
		t.Fatalf("there are %d lines, from slices that end at %v", len(rows), reports)
	}
	for r, row := range rows[1:] {
		if row[0] != strconv.Itoa(r+1) || row[3] != strconv.Itoa(r) {
			t.Fatalf("row %d is %v", r, row)
		}
	}
	array, err := npy.NewReader(job.output(t, NPY), -1)
	must(t, err)
	values, err := npy.Read[float32](array)
	if err != nil || !slices.Equal(array.Shape, []int{job.Set.Rows(), 2}) || !slices.Equal(values, job.Set.Dense.Values) {
		t.Errorf("the array of shape %v differs: %v", array.Shape, err)
	}
}

func TestAModelThatOnlyAssigns(t *testing.T) {
	job := Job{Model: assigner{}, Set: pairs(1, 1, 1, 0, 1, 1)}
	array, err := npy.NewReader(job.output(t, NPY), -1)
	must(t, err)
	if labels, err := npy.Read[int32](array); err != nil || !slices.Equal(labels, []int32{1, 0, 1}) {
		t.Errorf("got %v, %v", labels, err)
	}
	if err := job.Write(t.Context(), io.Discard, PNG); err == nil {
		t.Error("a picture was made of a table")
	}
	job.Set.Image = &data.Image{Width: 1, Height: 3}
	picture, err := png.Decode(job.output(t, PNG))
	if must(t, err); !bytes.Equal(picture.(*image.Gray).Pix, []byte{1, 0, 1}) {
		t.Errorf("got %v", picture)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestFailuresAreReportedAndKeepTheOldFile(t *testing.T) {
	job := Job{Model: echo{}, Set: manyRows()}
	for _, format := range []Format{CSV, JSONLines, NPY} {
		if err := job.Write(t.Context(), fullDisk{}, format); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("%s: got %v", format, err)
		}
	}
	path := filepath.Join(t.TempDir(), "out.CSV")
	must(t, os.WriteFile(path, []byte("old"), 0o666))
	ctx, cancel := context.WithCancel(t.Context())
	job.Progress = func(int) { cancel() }
	err := job.Save(ctx, path)
	if old, _ := os.ReadFile(path); !errors.Is(err, context.Canceled) || string(old) != "old" {
		t.Errorf("got %v, and %d bytes in the file", err, len(old))
	}
}

func topicJob(tb testing.TB, text synth.Text) Job {
	set, err := synth.Corpus(text)
	must(tb, err)
	job := Job{Backend: cpu.New(0), Set: set}
	job.Model, err = lda.Fit(tb.Context(), job.Backend, set, lda.Config{Topics: text.Topics, Options: train.Options{Iterations: 20}})
	must(tb, err)
	return job
}

func TestTokenTopics(t *testing.T) {
	job := topicJob(t, synth.Text{Docs: 30, Words: 40, Topics: 3})
	job.Options.TokenTopics = true
	job.Set = &data.Set{Corpus: data.NewCorpus(40, nil, []uint32{7, 2, 7}), Unknown: []int32{4, 0}}
	p, err := job.Model.Predict(t.Context(), job.Backend, job.Set, job.Options)
	must(t, err)
	var second struct {
		Words       []string
		TokenTopics []uint16 `json:"token_topics"`
	}
	lines := strings.Split(job.output(t, JSONLines).String(), "\n")
	must(t, json.Unmarshal([]byte(lines[1]), &second))
	if !slices.Equal(second.Words, []string{"w7", "w2", "w7"}) || !slices.Equal(second.TokenTopics, p.TokenTopics) {
		t.Errorf("got %s", lines[1])
	}
	rows, err := csv.NewReader(job.output(t, CSV)).ReadAll()
	must(t, err)
	topic := func(i int) string { return strconv.Itoa(int(p.TokenTopics[i])) }
	if !slices.Equal(rows[1][:4], []string{"1", "", "0", "4"}) || rows[2][7] != "w7:"+topic(0)+" w2:"+topic(1)+" w7:"+topic(2) {
		t.Errorf("got %q", rows)
	}
	if err := job.Write(t.Context(), io.Discard, NPY); err == nil {
		t.Error("tokens' topics were dropped from an array without a word")
	}
	job.Set = job.Set.Slice(0, 1)
	if err := job.Write(t.Context(), io.Discard, CSV); !errors.Is(err, models.ErrNoKnownWords) {
		t.Errorf("an input with no known words gave %v", err)
	}
}

func TestNumbersAreReadBackByStrconv(t *testing.T) {
	check := func(v float32) {
		text := string(appendWeights(nil, []float32{v}, ""))
		got, err := strconv.ParseFloat(text, 64)
		// Half a unit in the eighth digit, which may round either way at a tie.
		near := math.Abs(got-float64(v)) <= 0.500001*math.Pow(10, math.Floor(math.Log10(float64(v)))-7)
		padded := strings.Contains(text, ".") && !strings.Contains(text, "e") && strings.TrimRight(text, "0.") != text
		if err != nil || !near && float32(got) != v || padded || string(appendNumber(nil, -float64(v), "")) != "-"+text {
			t.Fatalf("%.12g was written as %q", v, text)
		}
	}
	for bits := math.Float32bits(1e-11); bits < math.Float32bits(1e8); bits += 1999 {
		check(math.Float32frombits(bits))
	}
	for power := 1e7; power > 2e-10; power /= 10 {
		for offset := range uint32(2000) {
			check(math.Float32frombits(math.Float32bits(float32(power)) - 1000 + offset))
		}
	}
	for v, want := range map[float64]string{1 - 1e-12: "1", 1e6 - 1e-6: "1000000", 1e-300: "1e-300", -1e300: "-1e+300", 1 << 40: "1099511627776"} {
		if got := string(appendNumber(nil, v, "")); got != want {
			t.Errorf("%v was written as %q", v, got)
		}
	}
}

// BenchmarkWrite times inference alone (npy) and with each kind of table, on
// short documents, where formatting counts most.
func BenchmarkWrite(b *testing.B) {
	for _, topics := range []int{20, 1000} {
		job := topicJob(b, synth.Text{Docs: 10_000, Tokens: 120_000, Words: 5000, Topics: topics})
		for _, format := range []Format{NPY, CSV, JSONLines} {
			b.Run(strconv.Itoa(topics)+"/"+string(format), func(b *testing.B) {
				for b.Loop() {
					must(b, job.Write(b.Context(), io.Discard, format))
				}
			})
		}
	}
}
