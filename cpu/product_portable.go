package cpu

const (
	portableLanes   = 4
	portableVectors = 4
)

// portableTile adds to four columns of two rows: x and y are the rows' first
// words, and panel starts at the first of the columns.
type portableTile[T word] func(sums *[2][portableLanes]T, x, y []T, aCol int, panel []T, width, depth int)

func portableTiling[T word](tile portableTile[T]) tiling[T] {
	t := tiling[T]{lanes: portableLanes}
	for vectors := range portableVectors {
		width := (vectors + 1) * portableLanes
		t.tiles = append(t.tiles, func(c []T, cStep int, start []T, startStep int, a []T, aRow, aCol int, panel []T, rows, depth int) {
			var sums [2][portableLanes]T
			for i := 0; i < rows; i += 2 {
				next := min(i+1, rows-1)
				for j := 0; j < width; j += portableLanes {
					sums[0], sums[1] = [portableLanes]T(start[i*startStep+j:]), [portableLanes]T(start[next*startStep+j:])
					if depth > 0 {
						tile(&sums, a[i*aRow:], a[next*aRow:], aCol, panel[j:], width, depth)
					}
					*(*[portableLanes]T)(c[i*cStep+j:]), *(*[portableLanes]T)(c[next*cStep+j:]) = sums[0], sums[1]
				}
			}
		})
	}
	return t
}

func floatTile(sums *[2][portableLanes]float32, x, y []float32, aCol int, panel []float32, width, depth int) {
	x0, x1, x2, x3 := sums[0][0], sums[0][1], sums[0][2], sums[0][3]
	y0, y1, y2, y3 := sums[1][0], sums[1][1], sums[1][2], sums[1][3]
	for p := range depth {
		u, v, b := x[p*aCol], y[p*aCol], (*[portableLanes]float32)(panel[p*width:])
		x0, y0 = x0+u*b[0], y0+v*b[0]
		x1, y1 = x1+u*b[1], y1+v*b[1]
		x2, y2 = x2+u*b[2], y2+v*b[2]
		x3, y3 = x3+u*b[3], y3+v*b[3]
	}
	*sums = [2][portableLanes]float32{{x0, x1, x2, x3}, {y0, y1, y2, y3}}
}

// pairTile carries the two rows in the halves of an int64, so that one
// multiplication serves both.
func pairTile(sums *[2][portableLanes]int32, x, y []int32, aCol int, panel []int32, width, depth int) {
	var s0, s1, s2, s3 int64
	for p := range depth {
		u, v, b := x[p*aCol], y[p*aCol], (*[portableLanes]int32)(panel[p*width:])
		low, high := int64(int16(u))+int64(int16(v))<<32, int64(u>>16)+int64(v>>16)<<32
		s0 += low*int64(int16(b[0])) + high*int64(b[0]>>16)
		s1 += low*int64(int16(b[1])) + high*int64(b[1]>>16)
		s2 += low*int64(int16(b[2])) + high*int64(b[2]>>16)
		s3 += low*int64(int16(b[3])) + high*int64(b[3]>>16)
	}
	for j, s := range [...]int64{s0, s1, s2, s3} {
		sums[0][j] += int32(s)
		sums[1][j] += int32((s - int64(int32(s))) >> 32)
	}
}
