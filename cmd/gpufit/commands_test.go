package main

import (
	"archive/zip"
	"encoding/csv"
	"io"
	"strings"
	"testing"

	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
)

func TestTheSampleGivesReadableTopics(t *testing.T) {
	s := newShell(t)
	fit := s.object("fit lda notes.csv -k 6 -o m", "load_seconds", "fit_seconds", "objective", "tokens", "columns")
	if fit["model"] != "lda" || fit["device"] != "cpu" || fit["rows"] != 108.0 || fit["iterations"] != 1000.0 || s.exists("m.checkpoint") {
		t.Errorf("got %v", fit)
	}
	s.contains(s.ok("show m"), "dough", "telescope", "soil", "bank", "team", "code", "alpha", "typical: n")
	if scores := s.object("eval m notes.csv", "perplexity", "npmi", "diversity", "purity", "matched_purity", "conditional_entropy"); scores["nmi"].(float64) < 0.95 {
		t.Errorf("the topics do not follow the themes: %v", scores)
	}
	rows, err := csv.NewReader(strings.NewReader(s.ok("predict m new-notes.csv"))).ReadAll()
	if s.must(err); len(rows) != 8 || strings.Join(rows[0][:5], " ") != "id topic tokens unknown_words topic_0" || rows[1][0] != "x1" {
		t.Fatalf("got %q", rows)
	}
	s.contains(s.ok("show m --only "+rows[1][1]), "dough")
}

func TestEveryModelThroughEveryCommand(t *testing.T) {
	for _, spec := range catalog.All() {
		t.Run(spec.Name, func(t *testing.T) {
			s, inputs := newShell(t), map[string]string{"notes.csv": "--docs 200 --words 100", "points.npy": "--rows 300 --cols 4"}
			delete(inputs, map[models.Input]string{models.Counts: "points.npy", models.Numbers: "notes.csv"}[spec.Input])
			if spec.Input == models.Ratings {
				inputs = map[string]string{"ratings.csv": "--ratings 2000"}
			}
			if spec.Graphs {
				inputs["graph.csv"] = "--nodes 200"
			}
			if spec.Input == models.Rankings {
				inputs = map[string]string{"rankings.csv": "--rows 200 --items 6"}
			}
			for input, generated := range inputs {
				model := " " + spec.Name + " "
				s.object("bench"+model+"-k 3 --iters 5 "+generated, "rows", "runs")
				if !s.exists(input) {
					s.ok("bench" + model + generated + " -k 3 --write " + input)
				}
				model, input = s.withSide(spec, input)
				model = " " + model + " "
				s.ok("fit" + model + input + " -k 3 --iters 10 --resume -o m")
				s.contains(s.ok("show m "+input), spec.Name, "share")
				s.object("eval m "+input, "rows")
				for _, output := range []string{"p.csv", "p.jsonl", "p.npy"} {
					s.object("predict m "+input+" -o "+output, "rows")
				}
				if got := s.ok("predict m " + input + " --threads 1"); got != s.read("p.csv") {
					t.Error("standard output differs from the file")
				}
				if s.checkNumbering(input); strings.Contains(input, "notes.csv") {
					s.checkEmptyRow(input)
				}
				s.contains(s.ok("select"+model+input+" -k 1-3 --seeds 2 --iters 10"), "stability")
			}
			s.contains(s.ok("models"), spec.Name)
		})
	}
}

func TestWrongCallsExitWith2(t *testing.T) {
	s := newShell(t)
	s.ok("fit lda notes.csv -k 2 --iters 2 -o m")
	const fit = "fit lda absent.csv -o new "
	for line, want := range map[string]string{
		"fitt": "unknown command", "fit": "name a model", "fit lad notes.csv -k 2": `no model "lad"`, "fit lda": "INPUT is missing",
		"fit lda notes.csv": "-o", "models extra": "too many", "predict m": "INPUT is missing",
		fit + "-k 0": "zero", fit + "--alpha 0": "zero", fit + "--iters 0": "zero", fit + "-k -1": "topics", fit + "-k 10001": "10000",
		fit + "--tol 0": "needs --iters", fit + "-k x": "whole number", fit + "--beta nan": "finite", fit + "--method best": "mean, exact, vb", fit + "--what": "unknown flag",
		fit + "--device tpu": "auto, cpu or gpu", fit + "--threads 0": "--threads", fit + "--format doc": "formats are",
		fit + "--min-df 0": "--min-df", fit + "--stem klingon": "klingon", fit + "--encoding x": "encoding", fit + "--checkpoint-every 0": "positive",
		"show m --by size": "--by", "show m --only 2": "from 0 to 1", "show m --top 0": "--top",
		"predict m notes.csv -o p.txt": ".jsonl", "predict m notes.csv -o p.png": "picture", "predict m notes.csv --json": "-o",
		"predict m notes.csv --token-topics -o p.npy": "cannot hold", "prepare notes.csv": "-o",
		"select lda . -k 2": "outside it", "select lda notes.csv": "-k", "select lda notes.csv -k 0,2": "zero", "select lda notes.csv -k 2 --seeds 0": "--seeds",
		"select lda notes.csv -k 2 --held-out 1": "between 0 and 1", "select lda notes.csv -k 1-999999999": "limit",
		"bench notes.csv --docs 5": "generated", "bench --docs 0": "zero", "bench --tokens 99999999999999": "must be from",
	} {
		s.fails(exitUsage, line, want)
	}
	s.ok("fit LDA notes.csv --seed 0 --iters 2 --tol 0 -o m")
}

func TestFailuresExitWith1(t *testing.T) {
	s := newShell(t)
	s.ok("fit lda notes.csv -k 2 --iters 2 -o m")
	s.write("foreign.txt", "zzz qqq\nyyy\n")
	s.write("narrow.uci", "1\n3\n1\n1 2 5\n")
	s.write("cut", s.read("m")[:500])
	for line, want := range map[string]string{
		"fit lda absent.csv -o new": "absent.csv", "fit lda notes.csv --device gpu -o new": "no GPU", "bench --gpu-only": "no GPU",
		"show absent": "absent", "show notes.csv": "notes.csv", "show cut": "cut", "show m new-notes.csv": "not the one",
		"predict m foreign.txt": "none of the model's words", "eval m foreign.txt": "none of the model's words",
		"predict m narrow.uci": "--vocab",
	} {
		s.fails(exitFailure, line, want)
	}
	if s.exists("new") {
		t.Error("a failed fit left a file")
	}
}

func TestAbout(t *testing.T) {
	s := newShell(t)
	if found := s.object("doctor", "cpu", "no_gpu"); found["device"] != "cpu" {
		t.Errorf("got %v", found)
	}
	s.object("version", "version")
	s.object("models", "models")
	for line := range strings.Lines(s.ok("models")) {
		if line = strings.TrimSpace(line); len(line) > 120 {
			t.Errorf("this line has %d columns, of 120: %s", len(line), line)
		}
	}
	s.contains(s.ok("fit lda --help"), "--alpha", "--resume", "--min-df")
	if _, notices := s.exits(0, "fit lda notes.csv --iters 1 -o m"); !strings.Contains(notices, "device: CPU") {
		t.Errorf("the device is not named in %q", notices)
	}
	if _, notices := s.exits(0, "fit lda notes.csv --iters 1 -o m -q"); notices != "" {
		t.Errorf("--quiet printed %q", notices)
	}
}

// unzipped returns all the contents of a model file.
func (s *shell) unzipped(name string) string {
	archive, err := zip.OpenReader(s.path(name))
	s.must(err)
	var all strings.Builder
	for _, member := range archive.File {
		r, err := member.Open()
		s.must(err)
		_, err = io.Copy(&all, r)
		s.must(err)
	}
	s.must(archive.Close())
	return all.String()
}

func TestTextIsKeptOnlyOnRequestAndStaysText(t *testing.T) {
	s := newShell(t)
	s.write("posts.csv", "id,text\n\x1b[31mred,\"apple pear, I confess\x1b]0;title\x07\"\n=1+1,apple pear\n1234567890123456789,\n-5,pear apple\n")
	s.ok("fit lda posts.csv -k 1 --iters 2 --max-df 1 -o plain")
	s.ok("fit lda posts.csv -k 1 --iters 2 --max-df 1 -o with --keep-text")
	if strings.Contains(s.unzipped("plain"), "I confess") || !strings.Contains(s.unzipped("with"), "I confess") {
		t.Error("the text must be in the model file with --keep-text, and only then")
	}
	for _, line := range []string{"show with", "show plain posts.csv"} {
		shown := s.ok(line)
		if s.contains(shown, "I confess", "[31mred"); strings.ContainsAny(shown, "\x1b\x07") {
			t.Errorf("%s printed control characters: %q", line, shown)
		}
	}
	s.contains(s.ok("predict plain posts.csv"), "\n'=1+1,0,2,0,1\n1234567890123456789,,0,0,1\n-5,0,2,0,1\n")
}

func TestAPreparedCorpusGivesTheSameModel(t *testing.T) {
	s := newShell(t)
	const tokeniser, settings = " --stem english --phrases", " -k 4 --iters 10"
	s.object("prepare notes.csv -o corpus"+tokeniser, "rows", "columns", "tokens")
	s.ok("fit lda corpus -o a --threads 1" + settings)
	s.ok("fit lda notes.csv -o b --threads 3" + tokeniser + settings)
	if s.ok("show a notes.csv") != s.ok("show b notes.csv") || s.ok("predict a new-notes.csv") != s.ok("predict b new-notes.csv") {
		t.Error("the two models differ")
	}
}

func TestSelectKeepsItsFits(t *testing.T) {
	s := newShell(t)
	const line = "select lda notes.csv -k 2,6 --seeds 4,9 --iters 20 -o a/b"
	for _, reused := range []bool{false, true} {
		fits := s.object(line, "sizes", "best", "elbow")["fits"].([]any)
		if last := fits[len(fits)-1].(map[string]any); len(fits) != 4 || last["k"] != 6.0 || last["seed"] != 9.0 || last["reused"] != reused {
			t.Errorf("got %v", fits)
		} else {
			s.ok("show " + last["file"].(string))
		}
	}
	s.contains(s.read("a/b/lda-scores.csv"), "k,seed,perplexity,", "\n6,9,")
	s.contains(s.read("a/b/lda-scores.svg"), "stability")
}

func TestBenchOnWrittenDataMatchesGeneratedData(t *testing.T) {
	s := newShell(t)
	const sizes = " -k 3 --docs 50 --words 80 --tokens 3000"
	if written := s.object("bench --write c.uci" + sizes); written["tokens"] != 3000.0 {
		t.Errorf("got %v", written)
	}
	generated, read := s.object("bench --iters 3"+sizes), s.object("bench c.uci -k 3 --iters 3")
	run := read["runs"].([]any)[0].(map[string]any)
	if generated["tokens"] != read["tokens"] || run["iterations"] != 3.0 || run["tokens_per_second"] == nil || run["perplexity"] == nil {
		t.Errorf("got %v and %v", generated, read)
	}
	s.contains(s.ok("bench --iters 3"+sizes), "tokens/s", "held-out perplexity")
}
