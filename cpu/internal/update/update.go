// Package update holds the inner loops of non-negative and of weighted
// factorisation, for each instruction set. A factor's row is a whole number of
// vectors, padded with zeros. The routines check no bounds.
package update

//go:generate go run ../../gen/update -out update_amd64.s -stubs update_amd64.go -pkg update

// RatioFunc sets sum to Σ_i values[i] / max(own·b, kernels.MinMean) · b, where b
// is row index[i] of other. It prefetches row ahead[i].
type RatioFunc func(sum, own, other []float32, index, ahead []uint32, values []float32)

// ResidualFunc sets sum to Σ_i w·e·b, and returns Σ w·e and Σ w·e², where b is row
// index[i] of other, e = own·b + shift − values[i] and w = weights[i]. It
// prefetches row ahead[i]. A row is a whole number of cache lines.
type ResidualFunc func(sum, own, other []float32, index, ahead []uint32, values, weights []float32, shift float32) (total, squares float32)

// ScaleFunc applies the rule of kernels.Multiplicative to the row own, and adds
// the row's means to totals. An infinite rate keeps padding at zero.
type ScaleFunc func(own, sum, rate, totals []float32, prior, l2 float32)

// Routines are one instruction set's loops.
type Routines struct {
	// Lanes is the number of values in a vector.
	Lanes int
	// Tile is the number of rows that Descend takes.
	Tile int

	// ratios[v] takes rows of v+1 vectors.
	ratios []RatioFunc
	// residuals[n] takes rows of n+1 cache lines, and the last takes any.
	residuals []ResidualFunc
	// Dots sets means[i] to own · row index[i] of other, and prefetches row ahead[i].
	Dots func(means, own, other []float32, index, ahead []uint32)
	// Add adds part to sum.
	Add func(sum, part []float32)
	// LogRatios sets each mean μ to ln(value/μ), and Rises sets it to ψ(μ + value) − ψ(μ).
	// They take whole vectors, and μ is at least kernels.MinMean.
	LogRatios, Rises func(means, values []float32)
	// divide is Divide on whole vectors.
	divide                func(means, values []float32)
	Scale, ScaleGeometric ScaleFunc
	// Extrapolate sets dst to max(0, to + step·(to − from)).
	Extrapolate func(dst, from, to []float32, step float32)
	// Descend makes one sweep on tile, which like targets is rank × Tile. For each k,
	//
	//	a[k] = max(0, (target[k] − l1 − Σ_{l≠k} gram[k,l]·a[l])·steps[2k] + steps[2k+1]·a[k])
	//
	// It adds each row's a·gram·a − 2·a·target to fit[:Tile]; fit[Tile:2·Tile] is scratch space.
	Descend func(tile, targets, gram, steps, fit []float32, rank int, l1 float32)
	// transpose is Transpose on 8 rows.
	transpose func(dst []float32, dstStep int, src []float32, srcStep, cols int)
}

// Sets holds the routines by the name of their instruction set.
var Sets = map[string]*Routines{"portable": {
	Lanes: 1, Tile: portableTile, residuals: []ResidualFunc{residuals},
	Dots: dots, Add: add, LogRatios: logRatios, Rises: rises, divide: divide, Scale: scaler(false), ScaleGeometric: scaler(true),
	Extrapolate: extrapolate, Descend: descend, transpose: transpose,
}}

// Ratios returns the fused kernel for rows of the given length, or nil where they are too long.
func (r *Routines) Ratios(stride int) RatioFunc {
	switch vectors := stride / r.Lanes; {
	case r.ratios == nil:
		return ratios
	case vectors <= len(r.ratios):
		return r.ratios[vectors-1]
	}
	return nil
}

// Residuals returns the kernel for rows of the given length.
func (r *Routines) Residuals(stride int) ResidualFunc {
	const lineValues = 16
	return r.residuals[min(stride/lineValues, len(r.residuals))-1]
}

// Divide sets each mean to its value over max(mean, kernels.MinMean).
func (r *Routines) Divide(means, values []float32) {
	whole := len(means) / r.Lanes * r.Lanes
	r.divide(means[:whole], values[:whole])
	divide(means[whole:], values[whole:])
}

// Transpose writes src, which is rows × cols, to dst as cols × rows. Both are multiples of 8.
func (r *Routines) Transpose(dst []float32, dstStep int, src []float32, srcStep, rows, cols int) {
	_, _ = dst[(cols-1)*dstStep+rows-1], src[(rows-1)*srcStep+cols-1]
	for i := 0; i < rows; i += 8 {
		r.transpose(dst[i:], dstStep, src[i*srcStep:], srcStep, cols)
	}
}
