// Package layer holds the inner loops of the neural layers, for each instruction
// set. A routine works on as many places as its first slice has, and its other
// slices must be at least that long: it checks no bounds. A result may replace an argument.
package layer

//go:generate go run ../../gen/neural -out layer_amd64.s -stubs layer_amd64.go -pkg layer

// Routines are one instruction set's loops. Exponents are held within ±kernels.MaxExponent.
type Routines struct {
	// MulAdd sets dst to a·b + c, and Combine sets it to a·x + b·y + c.
	MulAdd  func(dst, a, b, c []float32)
	Combine func(dst, x, y []float32, a, b, c float32)
	Dot     func(x, y []float32) float32
	// Moments returns Σ(x − pivot) and Σ(x − pivot)².
	Moments func(x []float32, pivot float32) (float32, float32)
	// Gather sets dst to Σ_i values[i]·table[index[i]·step:].
	Gather func(dst, table []float32, step int, index []uint32, values []float32)

	// Highest raises top to a·x + c, and AddExp adds exp(a·x + c − top) to sums.
	Highest func(top, x []float32, a, c float32)
	AddExp  func(sums, x, top []float32, a, c float32)
	// ScaledExp sets dst to weights·exp(a·x + c − top), and returns Σdst and Σdst·(x − mean).
	ScaledExp func(dst, x, top, weights []float32, a, c, mean float32) (float32, float32)
	// Activate sets dst to softplus(x + bias)·mask, and slopes to its derivative.
	Activate func(dst, slopes, x, bias, mask []float32)

	// With t = a·x + c − top, CountLoss adds f = (r + counts)·softplus(t) − counts·t
	// to losses and ∂f/∂t to pulls. CountGradient adds g = weights·∂f/∂t to dst, and
	// returns Σg, Σg·(x − mean) and Σweights·softplus(t).
	CountLoss     func(losses, pulls, x, top, counts []float32, a, c, r float32)
	CountGradient func(dst, x, top, counts, weights []float32, a, c, r, mean float32) (float32, float32, float32)

	// Adam takes the numbers of kernels.Adam.Corrected.
	Adam func(weights, gradient, first, second []float32, rate, epsilon float32)
}

// Sets holds the routines by the name of their instruction set.
var Sets = map[string]*Routines{"portable": {
	mulAdd, combine, dot, moments, gather, highest, addExp, scaledExp, activate, countLoss, countGradient, adam,
}}
