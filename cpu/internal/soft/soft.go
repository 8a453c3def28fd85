// Package soft holds the inner loops of Sinkhorn's iteration. They work on
// Lanes problems at once, and no lane's result depends on another's.
package soft

import "math"

//go:generate go run ../../gen/transport -out soft_amd64.s -stubs soft_amd64.go -pkg soft

// Lanes is the number of problems in a Vector.
const Lanes = 16

// Vector is one bin's value in each problem.
type Vector = [Lanes]float32

// A line's log Σⱼ exp(xⱼ − cᵢⱼ) is first tried as a product of exp(x − max x) and
// exp(−c). Both factors are held above exp(Floor) and multiplied by Scale, so no
// product is subnormal. A sum that is under n·Trusted may owe 2⁻²⁰ of itself to
// the floor, and that one is made again about its own largest term.
const (
	Floor   = -81
	Scale   = 0x1p55
	Trusted = 0x1p-97 * Scale * Scale
	// Block is the number of sums that are made together.
	Block = 8
)

// Axis is a symmetric cost among N bins.
type Axis struct {
	N    int
	cost []float32
	// kernel is the scaled exp(−c), as blocks × N × Block.
	kernel []float32
}

// NewAxis keeps the n × n costs.
func NewAxis(n int, cost []float32) *Axis {
	a := &Axis{N: n, cost: cost, kernel: make([]float32, Padded(n)*n)}
	for i := range n {
		for j, c := range cost[i*n:][:n] {
			a.kernel[(i/Block*n+j)*Block+i%Block] = scaledExp(-c)
		}
	}
	return a
}

// Padded rounds n up to whole blocks.
func Padded(n int) int { return (n + Block - 1) / Block * Block }

func scaledExp(x float32) float32 { return float32(math.Exp(float64(max(x, Floor))) * Scale) }

// Side is one side of each problem: a histogram and its potential.
type Side struct {
	Mass, LogMass, Potential []Vector
	// Sum is Potential + LogMass.
	Sum []Vector
}

// Move describes a step of a potential towards a target, and receives its outcome.
type Move struct {
	// The potential passes its target by min(Relax·(target − potential), Most).
	Relax, Most Vector
	// The means under the mass of |target − potential|, the target and the new potential.
	Gap, Target, Reached Vector
}

// Routines are one instruction set's loops.
type Routines struct {
	// Line sets out[i·step] = log Σⱼ exp(in[j·step] − cᵢⱼ). scratch has 2·Padded(N) vectors.
	Line func(a *Axis, out, in []Vector, step int, scratch []Vector)
	// Step moves a side's potential towards −soft.
	Step func(s *Side, soft []Vector, m *Move)
}

// Sets holds the routines by the name of their instruction set.
var Sets = map[string]Routines{"portable": {line, step}}

func line(a *Axis, out, in []Vector, step int, scratch []Vector) {
	n, most := a.N, in[0]
	for j := range n {
		for l, x := range &in[j*step] {
			most[l] = max(most[l], x)
		}
	}
	for j := range n {
		for l, x := range &in[j*step] {
			scratch[j][l] = scaledExp(x - most[l])
		}
	}
	for i := range n {
		var sums Vector
		for j := range n {
			k := a.kernel[(i/Block*n+j)*Block+i%Block]
			for l, e := range &scratch[j] {
				sums[l] += k * e
			}
		}
		for l, sum := range sums {
			if sum >= float32(n)*Trusted {
				out[i*step][l] = most[l] + float32(math.Log(float64(sum)/(Scale*Scale)))
			} else {
				out[i*step][l] = logSum(a.cost[i*n:][:n], in, step, l)
			}
		}
	}
}

func logSum(cost []float32, in []Vector, step, lane int) float32 {
	most, sum := in[0][lane]-cost[0], 0.0
	for j, c := range cost {
		most = max(most, in[j*step][lane]-c)
	}
	for j, c := range cost {
		if d := in[j*step][lane] - c - most; d > Floor {
			sum += math.Exp(float64(d))
		}
	}
	return most + float32(math.Log(sum))
}

func step(s *Side, soft []Vector, m *Move) {
	m.Gap, m.Target, m.Reached = Vector{}, Vector{}, Vector{}
	for i := range soft {
		for l, mass := range &s.Mass[i] {
			target := -soft[i][l]
			gap := target - s.Potential[i][l]
			reached := target + min(m.Relax[l]*gap, m.Most[l])
			m.Gap[l] += mass * max(gap, -gap)
			m.Target[l] += mass * target
			m.Reached[l] += mass * reached
			s.Potential[i][l], s.Sum[i][l] = reached, reached+s.LogMass[i][l]
		}
	}
}
