package kerneltest

import (
	"fmt"
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/kernels"
)

// joint is a model of five tokens and two topics, whose posterior can be
// enumerated. It is written as the model is, not as the kernel's conditional.
type joint struct {
	name string
	problem
	// observed, unless nil, is the log-likelihood of what is known of the first
	// and the last document, given their mean topics.
	observed func(first, last []float64) float64
	// linked, unless nil, gives one of those documents its terms, given the
	// other's mean topics. They are then swept apart.
	linked func(other []float64) *kernels.Responses
}

func plainJoint() joint {
	return joint{name: "plain", problem: problem{
		corpus: data.NewCorpus(3, []uint32{0, 0, 1}, nil, []uint32{1, 2}),
		priors: kernels.Priors{Doc: []float32{0.6, 1.3}, Word: 0.35},
	}}
}

func pairs(values ...float32) *data.Dense {
	return &data.Dense{Rows: len(values) / 2, Cols: 2, Values: values}
}

func termJoints() (joints []joint) {
	add := func(name string, change func(*joint)) {
		j := plainJoint()
		j.name, j.priors.Word = name, 0.8
		change(&j)
		joints = append(joints, j)
	}
	add("own priors and cells", func(j *joint) {
		j.docPrior = pairs(2, 0.7, 1, 1, 0.5, 1.4)
		j.priors.Shape = &kernels.WordShape{Cells: pairs(0.5, 2, 1.5, 0.6, 1, 3)}
	})
	add("uncounted in groups", func(j *joint) {
		j.docPrior, j.terms.Uncounted = pairs(0.7, 0.3, 0.5, 0.5, 0.35, 0.65), true
		j.priors.Shape = &kernels.WordShape{Groups: []int{0, 2, 3}, Words: []float32{0.4, 1.5, 3}, Topics: []float32{0.5, 2}}
	})
	add("bursty", func(j *joint) {
		j.corpus, j.terms.Burst = data.NewCorpus(3, []uint32{0, 0, 1}, nil, []uint32{1, 1}), []float32{0.4, 2.5}
	})
	add("real response", func(j *joint) {
		const y0, y2, variance = 0.9, -0.4, 1.2
		j.observed = func(first, last []float64) float64 {
			miss0, miss2 := y0-(1.5*first[0]-first[1]), y2-(1.5*last[0]-last[1])
			return -(miss0*miss0 + miss2*miss2) / (2 * variance)
		}
		j.terms.Responses = &kernels.Responses{
			Weights: pairs(1.5, -1), Linear: []float32{y0 / variance, 0, y2 / variance}, Quadratic: []float32{1 / variance, 0, 1 / variance},
		}
	})
	add("margin", func(j *joint) { // Only the first document has a label y; λ is its auxiliary variable.
		const y, c, margin, lambda = -1, 0.7, 0.5, 0.6
		j.observed = func(first, _ []float64) float64 {
			shifted := lambda + c*(margin-y*(0.4*first[1]-1.8*first[0]))
			return -shifted * shifted / (2 * lambda)
		}
		j.terms.Responses = &kernels.Responses{
			Weights: pairs(9, 9, -1.8, 0.4), Offsets: []int64{0, 1, 1, 1}, Row: []int32{1},
			Linear: []float32{c * y * (1 + c*margin/lambda)}, Quadratic: []float32{c * c / lambda},
		}
	})
	add("link", func(j *joint) { // ω is the link's Pólya-Gamma variable.
		const kappa, omega, bias = 0.5, 0.4, -1.5
		j.observed = func(first, last []float64) float64 {
			odds := bias + 4*first[0]*last[0] + first[1]*last[1]
			return kappa*odds - omega*odds*odds/2
		}
		j.linked = func(other []float64) *kernels.Responses {
			const a = kappa - omega*bias
			return &kernels.Responses{Weights: pairs(float32(4*other[0]), float32(other[1])), Linear: []float32{a, 0, a}, Quadratic: []float32{omega, 0, omega}}
		}
	})
	return joints
}

// mean returns document d's mean topics.
func (j joint) mean(d int, z []uint16) []float64 {
	counts, length := meanCounts(j.corpus, d, 2, [][]uint16{z}), float64(len(j.corpus.Doc(d)))
	return []float64{counts[0] / length, counts[1] / length}
}

// density is p(words, z, what is observed) up to a constant: the product of
// each token's predictive probability, and the likelihood.
func (j joint) density(z []uint16) float64 {
	density, groups := 1.0, j.priors.Groups(j.corpus.Vocabulary)
	var inWord [3][2]float64
	for d := range j.corpus.Docs() {
		var inDoc [2]float64
		var same [3][2]float64
		prior := j.priors.Doc
		if j.docPrior != nil {
			prior = j.docPrior.Row(d)
		}
		for i, w := range j.corpus.Doc(d) {
			mark := z[j.corpus.Offsets[d]+int64(i)]
			k, repeat := topicOf(mark), mark&kernels.Repeat != 0
			density *= float64(prior[k]) + inDoc[k]*float64(bit(!j.terms.Uncounted))
			switch {
			case repeat:
				density *= same[w][k] / (inDoc[k] + float64(j.terms.Burst[k]))
			case j.terms.Burst != nil:
				density *= float64(j.terms.Burst[k]) / (inDoc[k] + float64(j.terms.Burst[k]))
			}
			if !repeat {
				g, total := bit(int(w) >= groups[1]), 0.0
				for v := groups[g]; v < groups[g+1]; v++ {
					total += inWord[v][k] + float64(j.priors.Cell(v, k))
				}
				density *= (inWord[w][k] + float64(j.priors.Cell(int(w), k))) / total
				inWord[w][k]++
			}
			inDoc[k]++
			same[w][k]++
		}
	}
	if j.observed != nil {
		density *= math.Exp(j.observed(j.mean(0, z), j.mean(2, z)))
	}
	return density
}

const jointTokens = 5

// posterior enumerates the topics' posterior, summed over any marks. Bit i of a state is token i's topic.
func (j joint) posterior() (p [1 << jointTokens]float64) {
	total, z := 0.0, make([]uint16, jointTokens)
	for state := range len(p) << (jointTokens * bit(j.terms.Burst != nil)) {
		for i := range z {
			z[i] = uint16(state>>i&1 | state>>(jointTokens+i)&1*kernels.Repeat)
		}
		density := j.density(z)
		p[state%len(p)] += density
		total += density
	}
	for state := range p {
		p[state] /= total
	}
	return p
}

// step makes one exact Gibbs sweep from z.
func (j joint) step(run kernels.TokenRun, iteration int, z []uint16) (_ []uint16, err error) {
	s := j.sweep(iteration)
	s.Table = kernels.TableDrawn
	if j.linked == nil {
		return sweep(run, s)
	}
	for _, d := range []int32{0, 2} {
		s.Docs, s.KeepTable, s.Responses = []int32{d}, d > 0, j.linked(j.mean(int(2-d), z))
		if z, err = sweep(run, s); err != nil {
			return nil, err
		}
	}
	return z, nil
}

// checkPosterior holds the exact sampler's chain against the enumerated posterior.
func checkPosterior(b TokenBackend, j joint, sweeps int) error {
	var got [1 << jointTokens]float64
	z := make([]uint16, jointTokens)
	err := j.on(b, func(p problem) error {
		j.problem = p
		return withRun(b, p.spec(9), z, func(run kernels.TokenRun) (err error) {
			for iteration := range sweeps {
				if z, err = j.step(run, iteration+1, z); err != nil {
					return err
				}
				state := 0
				for i, k := range z {
					state += topicOf(k) << i
				}
				got[state]++
			}
			return nil
		})
	})
	chiSquare := 0.0
	for state, p := range j.posterior() {
		expected := p * float64(sweeps)
		chiSquare += (got[state] - expected) * (got[state] - expected) / expected
	}
	// Independent draws would give 31 on average; the chain's correlation
	// about doubles that.
	if err == nil && !(chiSquare < 160) {
		err = fmt.Errorf("χ² against the enumerated posterior is %.0f over 32 states", chiSquare)
	}
	return err
}
