package read

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// number returns a numeric field's value: NaN for a null.
func (f *field) number(v *parquet.Value) float32 {
	switch kind := v.Kind(); {
	case kind == parquet.Double:
		return float32(v.Double())
	case kind == parquet.Float:
		return v.Float()
	case v.IsNull():
		return nan
	case f.logical == nil:
		return float32(signed(*v))
	}
	x, _ := strconv.ParseFloat(view(f.spell(make([]byte, 0, 32), *v)), 32)
	return float32(x)
}

func signed(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// spell appends a value as text: nothing for a null.
func (f *field) spell(b []byte, v parquet.Value) []byte {
	if v.IsNull() {
		return b
	}
	switch t := f.logical.(type) {
	case *format.DateType:
		return time.Unix(signed(v)*86400, 0).UTC().AppendFormat(b, time.DateOnly)
	case *format.TimestampType:
		unit := int64(t.Unit.Value.Duration())
		return append(b, spellTime(time.Unix(v.Int64()/(1e9/unit), v.Int64()%(1e9/unit)*unit).UTC())...)
	case *format.DecimalType:
		return appendDecimal(b, v, int(min(max(t.Scale, 0), 100)))
	case *format.UUIDType:
		id := v.ByteArray()
		return fmt.Appendf(b, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	case *format.Float16Type:
		return strconv.AppendFloat(b, halfFloat(v.ByteArray()), 'g', -1, 32)
	case *format.IntType:
		if !t.IsSigned && v.Kind() == parquet.Int32 {
			return strconv.AppendUint(b, uint64(v.Uint32()), 10)
		} else if !t.IsSigned {
			return strconv.AppendUint(b, v.Uint64(), 10)
		}
	}
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(b, v.Boolean())
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(b, signed(v), 10)
	case parquet.Int96: // Spark's timestamp: nanoseconds, then a Julian day
		n := v.Int96()
		return append(b, spellTime(time.Unix((int64(n[2])-2440588)*86400, int64(n[1])<<32|int64(n[0])).UTC())...)
	case parquet.Float:
		return appendFloat(b, float64(v.Float()), 32)
	case parquet.Double:
		return appendFloat(b, v.Double(), 64)
	}
	return append(b, v.ByteArray()...)
}

// appendFloat spells a float with no exponent, so that one holding an id or a
// year reads as such. NaN is pandas' null.
func appendFloat(b []byte, x float64, size int) []byte {
	if math.IsNaN(x) {
		return b
	}
	return strconv.AppendFloat(b, x, 'f', -1, size)
}

func appendDecimal(b []byte, v parquet.Value, scale int) []byte {
	n := new(big.Int)
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		n.SetInt64(signed(v))
	} else if digits := v.ByteArray(); len(digits) > 0 {
		if n.SetBytes(digits); digits[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
		}
	}
	return append(b, new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)...)
}

func halfFloat(b []byte) float64 {
	sign, exponent, fraction := 1-2*float64(b[1]>>7), int(b[1]>>2&31), float64(int(b[1]&3)<<8|int(b[0]))
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}
