package predict

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// appendNumber appends a whole number exactly and any other to about eight
// digits, the precision of the float32 that the kernels compute in. missing
// stands for NaN and the infinities.
func appendNumber(line []byte, v float64, missing string) []byte {
	switch size := math.Abs(v); {
	case size < 1<<53 && v == float64(int64(v)):
		return strconv.AppendInt(line, int64(v), 10)
	case size >= minFraction && size < maxDecimal:
		if v < 0 {
			line = append(line, '-')
		}
		if single := float32(size); single < 1 {
			return appendFraction(line, single)
		}
		return appendDecimal(line, float32(size))
	case size >= 0x1p-149 && size <= math.MaxFloat32:
		return strconv.AppendFloat(line, v, 'g', -1, 32)
	case size <= math.MaxFloat64:
		return strconv.AppendFloat(line, v, 'g', -1, 64)
	}
	return append(line, missing...)
}

// appendWeights appends a row of weights with commas between them. They are
// nearly all of a table, and nearly all fractions, so those take a short cut.
func appendWeights(line []byte, weights []float32, missing string) []byte {
	for k, v := range weights {
		if k > 0 {
			line = append(line, ',')
		}
		if v >= minFraction && v < 1 {
			line = appendFraction(line, v)
		} else {
			line = appendNumber(line, float64(v), missing)
		}
	}
	return line
}

// Sizes outside these bounds are left to strconv.
const minFraction, maxDecimal = 1.0001e-9, 1e6

// appendDecimal is appendFraction for v from 1 to maxDecimal.
func appendDecimal(line []byte, v float32) []byte {
	whole, scaled := 1, float64(v)*1e7
	for ; scaled >= 1e8-0.5; whole++ {
		scaled *= 0.1
	}
	digits := spread(uint64(int64(scaled + 0.5)))
	at, length := len(line), whole
	if kept := 8 - bits.LeadingZeros64(digits)/8; kept > whole {
		length = kept + 1
	}
	line = slices.Grow(line, 16)[:at+16]
	binary.LittleEndian.PutUint64(line[at:], digits|asciiZeros)
	line[at+whole] = '.'
	binary.LittleEndian.PutUint64(line[at+whole+1:], digits>>(8*whole)|asciiZeros)
	return line[:at+length]
}

const asciiZeros = 0x3030303030303030

// appendFraction appends v, from minFraction to below 1, as a plain decimal of
// eight significant digits, less trailing zeros.
func appendFraction(line []byte, v float32) []byte {
	// v is below 2^-e and at least half that, so it has e·log10(2) zeros after
	// the point, or one more.
	e := 126 - int(math.Float32bits(v)>>23)
	zeros := e * 1233 >> 12
	if float64(v)*powersOfTen[zeros] < 1e7-0.05 {
		zeros++
	}
	digits := spread(uint64(int64(float64(v)*powersOfTen[zeros] + 0.5)))
	at := len(line)
	line = slices.Grow(line, 24)[:at+24]
	*(*[16]byte)(line[at:]) = [16]byte([]byte("0.00000000000000"))
	binary.LittleEndian.PutUint64(line[at+2+zeros:], digits|asciiZeros)
	return line[:at+2+zeros+8-bits.LeadingZeros64(digits)/8]
}

var powersOfTen = [...]float64{1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17}

// spread puts the eight decimal digits of n in eight bytes, the first lowest. It
// halves n into fields of four digits, then two, then one, dividing all of a
// word's fields with one multiplication.
func spread(n uint64) uint64 {
	fours := n/10000 | n%10000<<32
	high := fours * 10486 >> 20 & 0x7f_0000007f
	twos := high | (fours-high*100)<<16
	high = twos * 103 >> 10 & 0x000f_000f_000f_000f
	return high | (twos-high*10)<<8
}
