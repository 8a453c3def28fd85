package read

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
)

// scanIndex reads up to 18 digits at b[i:] and returns where they end.
func scanIndex(b []byte, i int) (n int64, end int) {
	for limit := min(len(b), i+18); i < limit && b[i]-'0' < 10; i++ {
		n = n*10 + int64(b[i]-'0')
	}
	return n, i
}

// scanNumber reads a decimal number at b[i:], with point as its decimal mark,
// and returns the nearest float32 and where it ends: at i if there is none.
// A number too large for a float32 is infinite.
func scanNumber(b []byte, i int, point byte) (v float32, end int) {
	start, negative := i, false
	if i < len(b) && (b[i] == '-' || b[i] == '+') {
		negative = b[i] == '-'
		i++
	}
	var mantissa uint64
	first := i
	for ; i < len(b) && b[i]-'0' < 10; i++ {
		mantissa = mantissa*10 + uint64(b[i]-'0')
	}
	digits, exponent := i-first, 0
	if i < len(b) && b[i] == point {
		i++
		first = i
		for ; i+8 <= len(b) && allDigits(binary.LittleEndian.Uint64(b[i:])); i += 8 {
			mantissa = mantissa*1e8 + eightDigits(binary.LittleEndian.Uint64(b[i:]))
		}
		for ; i < len(b) && b[i]-'0' < 10; i++ {
			mantissa = mantissa*10 + uint64(b[i]-'0')
		}
		digits, exponent = digits+i-first, first-i
	}
	if digits == 0 {
		return 0, start
	}
	if i+1 < len(b) && b[i]|0x20 == 'e' {
		var power int
		power, i = scanExponent(b, i)
		exponent += power
	}
	x := float64(mantissa)
	if exponent != 0 {
		x *= powersOfTen[uint8(exponent+128)]
	}
	// x is within a few float64 steps of the truth, so it rounds to the right
	// float32 unless it is about half way between two.
	const half, below = 1 << 28, 1<<29 - 1
	if digits > 19 && significantDigits(b[start:i]) > 19 || exponent < -37 || exponent > 18 || (math.Float64bits(x)-half+8)&below < 16 {
		return exactNumber(b[start:i], point), i
	}
	if negative {
		x = -x
	}
	return float32(x), i
}

// powersOfTen holds 10^(i-128).
var powersOfTen = func() (table [256]float64) {
	for i := range table {
		table[i] = math.Pow10(i - 128)
	}
	return table
}()

// allDigits reports whether eight bytes are all ASCII digits.
func allDigits(w uint64) bool {
	return ((w+0x4646464646464646)|(w-0x3030303030303030))&0x8080808080808080 == 0
}

// eightDigits converts eight digits, the first in the low byte.
func eightDigits(w uint64) uint64 {
	w = (w & 0x0f0f0f0f0f0f0f0f) * (10<<8 + 1) >> 8
	w = (w & 0x00ff00ff00ff00ff) * (100<<16 + 1) >> 16
	return (w & 0x0000ffff0000ffff) * (10000<<32 + 1) >> 32
}

// scanExponent reads the exponent whose letter is b[i], if digits follow it.
func scanExponent(b []byte, i int) (power, end int) {
	first := i + 1
	if b[first] == '-' || b[first] == '+' {
		first++
	}
	n, end := scanIndex(b, first)
	if end == first {
		return 0, i
	}
	if power = int(min(n, 1<<20)); b[i+1] == '-' {
		power = -power
	}
	return power, end
}

// significantDigits counts a number's digits from the first that is not 0.
func significantDigits(b []byte) (n int) {
	for _, c := range b {
		if c|0x20 == 'e' {
			break
		} else if c-'0' < 10 && (n > 0 || c != '0') {
			n++
		}
	}
	return n
}

func exactNumber(b []byte, point byte) float32 {
	if point != '.' {
		b = bytes.Replace(b, []byte{point}, []byte{'.'}, 1)
	}
	x, _ := strconv.ParseFloat(string(b), 32) // out of range gives an infinity
	return float32(x)
}

func finite(v float32) bool { return v-v == 0 }

// skipBlanks returns the first position from i that is not a space, a tab or a
// carriage return.
func skipBlanks(b []byte, i int) int {
	for i < len(b) && (b[i] == ' ' || b[i] == '\t' || b[i] == '\r') {
		i++
	}
	return i
}
