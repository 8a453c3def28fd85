package draw

import "math"

// LeastExponent bounds a topic's exponent from below, once the greatest is −1.
const LeastExponent = -100

// PowerSeries is 2⁴⁰·2ˣ on [0, 1) to within 4e-6, highest power first: a draw
// needs no more. The factor keeps small weights clear of slow denormal numbers.
var PowerSeries = [...]float32{0.013534167 * 0x1p40, 0.052011464 * 0x1p40, 0.24144276 * 0x1p40, 0.69300383 * 0x1p40, 1.0000026 * 0x1p40}

// Term is one response term of each lane. With weights u it adds Pull·u[k] to
// the exponent of topic k, and a token in topic k takes Slope·u[k] from Pull.
type Term struct {
	Pull, Slope [Lanes]float32
}

// Responses are the response terms of the documents in the lanes. A lane with
// fewer than the others has zeros for the rest.
type Responses struct {
	// Terms has at least one term, and zeros up to a capacity of Stride.
	Terms []Term
	// ByTopic[First[lane] + (k+1)·Stride + j] is u[k] of term j. Stride is a
	// multiple of DensePad, and the rows of None and of the padding are zero.
	ByTopic []float32
	First   [Lanes]int32
	Stride  int64
	// Spread[j·len(Columns) + k] is the same in the order that the assembly
	// mostly reads. Under DenseListed each has a value for every lane.
	Spread []float32
}

// Weights returns u[k] for each term of a lane.
func (r *Responses) Weights(lane int, k int32) []float32 {
	return r.ByTopic[int64(r.First[lane])+int64(k+1)*r.Stride:][:len(r.Terms)]
}

// start takes the documents' tokens from each Pull, and sets the bases of the
// exponents, −Σ Slope·u[k]²/2.
func start(d *DenseDocs) {
	for lane := range Lanes {
		for k := range d.Columns {
			base, n := float32(0), float32(d.Columns[k].Count[lane])
			for j, u := range d.Weights(lane, int32(k)) {
				term := &d.Terms[j]
				slope := float32(u * term.Slope[lane])
				base, term.Pull[lane] = fused(slope, u*-0.5, base), fused(slope, -n, term.Pull[lane])
			}
			d.Extras[k].Base[lane] = base
		}
	}
}

// pull takes a token out of topic old, and puts the last one in topic drawn.
func (r *Responses) pull(lane int, old, drawn int32) {
	in := r.Weights(lane, drawn)
	for j, out := range r.Weights(lane, old) {
		term := &r.Terms[j]
		term.Pull[lane] = fused(out-in[j], term.Slope[lane], term.Pull[lane])
	}
}

// respond multiplies a lane's weights by the responses' factors, stores their
// running sums and returns the last. Topics of no weight do not set the scale.
func (d *DenseDocs) respond(lane int) (sum float32) {
	peak := float32(-math.MaxFloat32)
	for k := range d.Columns {
		e := float32(-math.MaxFloat32)
		if d.Columns[k].Sum[lane] > 0 {
			e = d.Extras[k].Base[lane]
			for j, u := range d.Weights(lane, int32(k)) {
				e = fused(u, d.Terms[j].Pull[lane], e)
			}
		}
		d.Extras[k].Exponent[lane], peak = e, greater(e, peak)
	}
	peak++ // which makes each exponent's fraction exact
	for k := range d.Columns {
		factor := power(greater(d.Extras[k].Exponent[lane]-peak, LeastExponent))
		sum = fused(d.Columns[k].Sum[lane], factor, sum)
		d.Columns[k].Sum[lane] = sum
	}
	return sum
}

// power is 2⁴⁰·2ˣ.
func power(x float32) float32 {
	whole := float32(math.Floor(float64(x)))
	y := PowerSeries[0]
	for _, c := range PowerSeries[1:] {
		y = fused(y, x-whole, c)
	}
	return math.Float32frombits(math.Float32bits(y) + uint32(int32(whole))<<23)
}

// greater is b where a is not a number, as in a vector unit.
func greater(a, b float32) float32 {
	if a > b {
		return a
	}
	return b
}

// fused is a·b + c. Its second rounding makes it differ from a fused
// instruction in the last bit of about one result in 2²⁹.
func fused(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }
