package main

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/export"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/models/modeltest"
	"github.com/gpufit/gpufit/predict"
	"github.com/gpufit/gpufit/report"
)

var everyEdit = flag.Bool("every-edit", false, "run TestEveryEditOfEveryFile, which takes minutes")

// A file of a few KB may cost no more than this.
const (
	mostAllocated = 512 << 20
	longestUse    = time.Minute
)

var samplesByModel = map[string][]modeltest.Sample{}

func samplesOf(t *testing.T, spec models.Spec) []modeltest.Sample {
	if samplesByModel[spec.Name] == nil {
		samplesByModel[spec.Name] = modeltest.Samples(t, spec, cpu.New(1))
	}
	return samplesByModel[spec.Name]
}

// fileKind is one of the two files of a sample, and how it is used once it lies at a path.
type fileKind struct {
	name string
	of   func(modeltest.Sample) []byte
	use  func(t *testing.T, s modeltest.Sample, path string, edits []string)
}

var (
	modelFile      = fileKind{"model", func(s modeltest.Sample) []byte { return s.Model }, useModelFile}
	checkpointFile = fileKind{"checkpoint", func(s modeltest.Sample) []byte { return s.Checkpoint }, useCheckpoint}
)

func useCheckpoint(t *testing.T, s modeltest.Sample, path string, _ []string) {
	if model, err := s.Resume(t, path); err == nil {
		_, _ = model.Predict(t.Context(), cpu.New(1), s.Set.Slice(0, 4), models.PredictOptions{})
	}
}

func useModelFile(t *testing.T, s modeltest.Sample, path string, edits []string) {
	model, err := catalog.Load(path)
	if err != nil {
		return
	}
	_ = useModel(t, model, path, s.Set.Slice(0, 8))
	if strings.Contains(strings.Join(edits, " "), "/schema/") { // which guides the reading of new input
		for _, input := range []string{"counts/index.csv", "counts/scipy.mtx", "counts/one.svm", "counts/int.npy", "posts/pandas.csv"} {
			a := &app{stdout: io.Discard, stderr: io.Discard}
			a.run(t.Context(), []string{"predict", "--device=cpu", path, "../../data/read/testdata/" + input})
		}
	}
}

// useModel does all that can be done with a model, and returns the errors by name.
func useModel(t *testing.T, model models.Model, path string, set *data.Set) map[string]error {
	ctx, backend, errs := t.Context(), cpu.New(1), map[string]error{}
	show := (&app{stdout: io.Discard, stderr: io.Discard}).showCommand()
	show.SetArgs([]string{path})
	show.SilenceErrors, show.SilenceUsage = true, true
	errs["show"] = show.ExecuteContext(ctx)
	errs["report"] = report.Write(ctx, io.Discard, model, report.Options{})
	_, errs["export"] = export.Job{Model: model, Format: export.CSV}.Save(ctx, path+"-tables")
	if errs["input"] = model.Common().CheckInput(set); errs["input"] == nil {
		errs["predict"] = predict.Job{Backend: backend, Model: model, Set: set}.Write(ctx, io.Discard, predict.CSV)
		_, errs["eval"] = models.Evaluate(ctx, backend, model, set)
		errs["report on input"] = report.Write(ctx, io.Discard, model, report.Options{Input: set, Backend: backend})
	}
	return errs
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// try uses a sample's file after some edits. Anything may fail, but only with an error, and soon.
func (k fileKind) try(t *testing.T, dir string, s modeltest.Sample, edits ...string) {
	file, path := k.of(s), filepath.Join(dir, k.name)
	for _, edit := range edits {
		file = modeltest.Edit(t, file, edit)
	}
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	what, before := fmt.Sprintf("the %s of %s, with %q", k.name, s.Name, edits), allocated()
	defer time.AfterFunc(longestUse, func() {
		debug.SetTraceback("all")
		panic(what + ": it hangs")
	}).Stop()
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("%s: %v\n%s", what, cause, debug.Stack())
		} else if bytes := allocated() - before; bytes > mostAllocated {
			t.Errorf("%s: %d MiB were allocated", what, bytes>>20)
		}
	}()
	k.use(t, s, path, edits)
}

// fuzz edits the files of every model behind the zip's checksums. With no dice,
// the given edits are made to every sample of the model; dice choose one sample
// and add edits of their own.
func (k fileKind) fuzz(f *testing.F, seeds [][2]string) {
	for _, seed := range seeds {
		f.Add(seed[0], seed[1], uint64(0))
	}
	f.Add("", "", uint64(1))
	dir, all := f.TempDir(), catalog.All()
	f.Fuzz(func(t *testing.T, name, lines string, dice uint64) {
		r := rand.New(rand.NewPCG(dice, uint64(len(name))))
		spec, err := catalog.Find(name)
		if err != nil {
			spec = all[r.IntN(len(all))]
		}
		samples, edits := samplesOf(t, spec), strings.Split(lines, "\n")
		if dice != 0 {
			samples = samples[r.IntN(len(samples)):][:1]
			choices := modeltest.Edits(t, spec, k.of(samples[0]))
			for range 1 + r.IntN(3) {
				edits = append(edits, choices[r.IntN(len(choices))])
			}
		}
		t.Log(spec.Name)
		for _, s := range samples {
			k.try(t, dir, s, edits...)
		}
	})
}

// FuzzFlagValues gives text to the parsers of lists and of every model's settings.
func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"2-4,10", "0,1", "8x8", "1e308", "-1", "all", "9223372036854775807"} {
		f.Add(seed)
	}
	all := catalog.All()
	f.Fuzz(func(t *testing.T, text string) {
		if list, err := parseList(text); err == nil && (len(list) == 0 || len(list) > maxListed) {
			t.Errorf("the list has %d items", len(list))
		}
		if gpus, err := device.ParseGPUs(text); err == nil && gpus.All == (len(gpus.Indices) > 0) {
			t.Errorf("the GPUs are %+v", gpus)
		}
		for _, spec := range all {
			for _, s := range models.Settings(spec.NewConfig()) {
				if config := spec.NewConfig(); !s.IsFile() && models.Set(config, s.Name, text) == nil {
					_ = config.Resolve()
				}
			}
		}
	})
}

func FuzzModelFile(f *testing.F)  { modelFile.fuzz(f, modelSeeds) }
func FuzzCheckpoint(f *testing.F) { checkpointFile.fuzz(f, checkpointSeeds) }

// TestEveryEditOfEveryFile makes each single edit once for each model, in the first sample that allows it.
func TestEveryEditOfEveryFile(t *testing.T) {
	if !*everyEdit {
		t.Skip("it needs -every-edit, as make fuzz gives")
	}
	for _, spec := range catalog.All() {
		for _, k := range []fileKind{modelFile, checkpointFile} {
			t.Run(spec.Name+"/"+k.name, func(t *testing.T) {
				dir, made := t.TempDir(), map[string]bool{}
				for _, s := range samplesOf(t, spec) {
					for _, edit := range modeltest.Edits(t, spec, k.of(s)) {
						// A checkpoint's manifest is only compared.
						if !made[edit] && (k.name == "model" || !strings.HasPrefix(edit, "manifest.json")) {
							made[edit] = true
							k.try(t, dir, s, edit)
						}
					}
				}
				t.Logf("%d edits", len(made))
			})
		}
	}
}
