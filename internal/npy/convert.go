package npy

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpufit/gpufit/internal/raw"
)

// TypeOf returns the element type that T is stored as.
func TypeOf[T raw.Number]() DType {
	t := DType{Kind: Uint, Size: raw.Size[T]()}
	if one := T(1); one/2 != 0 {
		t.Kind = Float
	} else if -one < 0 {
		t.Kind = Int
	}
	return t
}

func swapBytes(b []byte, size int) {
	for element := range slices.Chunk(b, size) {
		slices.Reverse(element)
	}
}

// decode converts the little-endian elements of type t in b.
func decode[T raw.Number](dst []T, b []byte, t DType) error {
	switch (DType{Kind: t.Kind, Size: t.Size}) {
	case TypeOf[float64]():
		return convert(dst, raw.Values[float64](b))
	case TypeOf[float32]():
		return convert(dst, raw.Values[float32](b))
	case DType{Kind: Float, Size: 2}:
		var wide [chunk]float32
		for i, h := range raw.Values[uint16](b) {
			wide[i] = widen(h)
		}
		return convert(dst, wide[:len(dst)])
	case TypeOf[int64]():
		return convert(dst, raw.Values[int64](b))
	case TypeOf[int32]():
		return convert(dst, raw.Values[int32](b))
	case TypeOf[int16]():
		return convert(dst, raw.Values[int16](b))
	case TypeOf[int8]():
		return convert(dst, raw.Values[int8](b))
	case TypeOf[uint64]():
		return convert(dst, raw.Values[uint64](b))
	case TypeOf[uint32]():
		return convert(dst, raw.Values[uint32](b))
	case TypeOf[uint16]():
		return convert(dst, raw.Values[uint16](b))
	default: // uint8 and bool
		return convert(dst, b)
	}
}

// convert rounds to a floating-point T, and is exact for an integer T.
func convert[T, S raw.Number](dst []T, src []S) error {
	rounds := TypeOf[T]().Kind == Float
	for i, v := range src {
		w := T(v)
		var lost bool
		if rounds {
			lost = w*0 != 0 && v*0 == 0 // a finite value became infinite
		} else {
			// Floats out of range convert as the processor likes, so the round trip
			// alone could pass: w+1 tells the top of the range from the value above it.
			lost = S(w) != v || (w < 0) != (v < 0) || w+1 < w && S(w-1) == v
		}
		if lost {
			return fmt.Errorf("the array holds %v, which does not fit in %T", v, w)
		}
		dst[i] = w
	}
	return nil
}

// widen converts an IEEE 754 half-precision number.
func widen(h uint16) float32 {
	sign, rest := uint32(h&0x8000)<<16, uint32(h&0x7fff)
	switch {
	case rest >= 0x7c00: // infinity or NaN
		return math.Float32frombits(sign | 0x7f800000 | rest<<13)
	case rest < 0x400: // zero or subnormal
		return math.Float32frombits(sign | math.Float32bits(float32(rest)*0x1p-24))
	}
	return math.Float32frombits(sign | (rest<<13 + (127-15)<<23))
}
