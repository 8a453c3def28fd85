package supervised

import (
	"cmp"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/linear"
	"github.com/gpufit/gpufit/models/topic"
)

// problem is a training set with its labels read.
type problem struct {
	*Common
	Coding
	name   string
	set    *data.Set
	corpus *data.Corpus
	// truth is as Coding.encode gives it. labelled lists the rows that have a label and words.
	truth    [][]float64
	labelled []int
	// taught lists those of them whose labels are in use.
	taught []int
	// targets is the number of scores that are learned: one for two classes.
	targets int
	// An output is learned as (output − centre)/spread: standardised, or ±1 for a class.
	centre, spread float64
	// The defaults scale with these sizes of the labelled documents.
	meanLength, tokensPerClass float64
}

func newProblem(name string, set *data.Set, asked models.Response, cfg *Common) (_ *problem, err error) {
	p := &problem{Common: cfg, name: name, set: set}
	if p.corpus, err = topic.Tokens(name, set); err != nil {
		return nil, err
	}
	if p.Coding, err = newCoding(set, asked); err != nil {
		return nil, err
	}
	if p.Response == models.RealResponse && name == medldaName {
		return nil, errors.New("the labels look like real numbers, and medlda only classifies: fit slda, or pass --response class")
	}
	if p.targets = p.Outputs(); p.isBinary() {
		p.targets = 1
	}
	if err := memory.Check(fmt.Sprintf("%d documents × %d classes", set.Rows(), p.targets), 24*int64(set.Rows())*int64(p.targets)); err != nil {
		return nil, err
	}
	if p.truth, err = p.encode(set); err != nil {
		return nil, err
	}
	if p.measure(); len(p.labelled) == 0 {
		return nil, errors.New("no document has both a label and words")
	}
	if asked == Auto {
		cfg.Noticef("took the labels as %s; --response says otherwise", p)
	}
	return p, nil
}

func (p *problem) isBinary() bool { return p.Response == models.ClassResponse && len(p.Classes) == 2 }

func (p *problem) measure() {
	var values []float64
	tokens := 0.0
	for d, row := range p.truth {
		if n := len(p.corpus.Doc(d)); n > 0 && row != nil {
			p.labelled, values, tokens = append(p.labelled, d), append(values, row[0]), tokens+float64(n)
		}
	}
	p.taught = p.labelled
	p.meanLength, p.tokensPerClass = tokens/float64(len(values)), tokens/float64(max(p.Outputs(), 2))
	if p.centre, p.spread = 0.5, 0.5; p.Response == models.RealResponse {
		p.centre, p.spread = stat.PopMeanStdDev(values, nil)
		p.spread = cmp.Or(p.spread, 1)
	}
}

// String says how the labels were read.
func (p *problem) String() string {
	return fmt.Sprintf("%s, on %d of %d rows", &p.Coding, len(p.labelled), p.set.Rows())
}

func (p *problem) truthOf(rows []int) [][]float64 {
	truth := make([][]float64, len(rows))
	for i, r := range rows {
		truth[i] = p.truth[r]
	}
	return truth
}

// target returns y for a labelled document. Of two classes, the second is +1.
func (p *problem) target(d, j int) float64 {
	row := p.truth[d]
	return (row[len(row)-p.targets+j] - p.centre) / p.spread
}

// byOutput returns the mean of some summed weights, with a score for each output.
func (p *problem) byOutput(sum linear.Weights, samples int) linear.Weights {
	w := linear.NewWeights(p.Topics, p.Outputs())
	for k := range p.Topics {
		row := w.Of(k)
		floats.ScaleTo(row[len(row)-p.targets:], 1/float64(samples), sum.Of(k))
		if p.isBinary() {
			row[0] = -row[1]
		} else if p.Response == models.RealResponse {
			row[0] = p.centre + p.spread*row[0]
		}
	}
	return w
}
