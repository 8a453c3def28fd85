package subtopics

import (
	"math"
	"sync"

	"github.com/gpufit/gpufit/internal/random"
)

// curves are the functions of log-odds ψ that every word needs in every sub-topic.
const (
	sigmoid   = iota // 1/(1 + exp −ψ)
	softplus         // ln(1 + exp ψ)
	meanOmega        // the mean of PG(1, ψ)
)

// A curve has curveSteps points for each unit of ψ, from −curveReach to curveReach. Between
// them it is a line, within 4e-5 of the function's value; beyond them it is flat.
const (
	curveReach  = 32
	curveSteps  = 64
	curvePoints = 2 * curveReach * curveSteps
)

// curve holds each point's value and its rise to the next.
type curve [curvePoints][2]float32

var curves = sync.OnceValue(func() *[3]curve {
	functions := [3]func(float64) float64{
		sigmoid:  func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
		softplus: func(x float64) float64 { return math.Log1p(math.Exp(x)) },
		meanOmega: func(x float64) float64 {
			mean, _, _ := random.PolyaGammaCumulants(1, x)
			return mean
		},
	}
	var all [3]curve
	for c, f := range functions {
		for i := range all[c] {
			x := float64(i)/curveSteps - curveReach
			all[c][i] = [2]float32{float32(f(x)), float32(f(x+1.0/curveSteps) - f(x))}
		}
	}
	return &all
})

func (c *curve) at(psi float32) float32 {
	x := (psi + curveReach) * curveSteps
	if !(x >= 0) {
		x = 0
	} else if x > curvePoints-1 {
		x = curvePoints - 1
	}
	i := int32(x)
	point := &c[i&(curvePoints-1)]
	return point[0] + point[1]*(x-float32(i))
}
