package draw

// Portable runs on any processor. Its explicit float32 conversions stop the
// compiler from fusing a product into a sum, which would round differently.
var Portable = Loops{Dense: inStep(denseToken), Sparse: inStep(sparseToken)}

// inStep makes a Loop of a function that draws one token, and returns false
// where that fell in the floor.
func inStep(token func(t *Table, d *Doc, sums []float32) bool) Loop {
	return func(t *Table, docs []*Doc, sums []float32) (stopped uint64) {
		for stopped == 0 {
			for i, d := range docs {
				if !token(t, d, sums) {
					stopped |= 1 << (InStep + i)
				} else if d.At == len(d.Words) {
					stopped |= 1 << i
				}
			}
		}
		return stopped
	}
}

// denseToken sums each lane's weights down the row, and the lanes' totals
// across. The drawn place is then the number of running sums that the random
// target reaches.
func denseToken(t *Table, d *Doc, sums []float32) bool {
	old := int(d.Topics[d.At])
	row := t.Dense[int(d.Words[d.At])*t.Stride:][:t.Stride]
	counts, prior, sums := d.Counts[:len(row)], t.Prior[:len(row)], sums[:len(row)]
	counts[old]--
	var lanes [DenseLanes]float32
	for k, w := range row {
		if k == old {
			w -= t.Own[old]
		}
		lanes[k%DenseLanes] += float32((counts[k] + prior[k]) * w)
		sums[k] = lanes[k%DenseLanes]
	}
	across := lanes
	prefixSums((*[8]float32)(across[:8]))
	prefixSums((*[8]float32)(across[8:]))
	for lane := 8; lane < DenseLanes; lane++ {
		across[lane] += across[7]
	}
	target := float32(d.Uniform() * across[DenseLanes-1])
	for lane := range lanes {
		lanes[lane] = target - (across[lane] - lanes[lane])
	}
	place := 0
	for k, sum := range sums {
		if sum <= lanes[k%DenseLanes] {
			place++
		}
	}
	k := t.Order[place]
	counts[k]++
	d.Topics[d.At] = k
	d.At++
	return true
}

// sparseToken picks a lane of the word's blocks, and then a block. A target
// past the last lane is in the floor.
func sparseToken(t *Table, d *Doc, sums []float32) bool {
	old, row := d.Topics[d.At], t.Rows[d.Words[d.At]]
	blocks := t.Blocks[row>>16/blockBytes:][:uint16(row)]
	d.Count(t, old, -1)
	var lanes [BlockSize]float32
	for b := range blocks {
		for lane, k := range &blocks[b].Topic {
			w := blocks[b].Weight[lane]
			if k == old {
				w -= t.Own[old]
			}
			lanes[lane] += float32(d.Weights[k] * w)
		}
		copy(sums[b*BlockSize:], lanes[:])
	}
	across := lanes
	prefixSums(&across)
	target := float32(d.Uniform() * (across[BlockSize-1] + float32(d.Floor)))
	lane := 0
	for _, sum := range across {
		if sum <= target {
			lane++
		}
	}
	if lane == BlockSize {
		return false
	}
	target -= across[lane] - lanes[lane]
	b := 0
	for b < len(blocks)-1 && sums[b*BlockSize+lane] <= target {
		b++
	}
	k := blocks[b].Topic[lane]
	if int(k) == len(t.Floor) {
		return false // rounding reached the padding
	}
	d.Add(t, k)
	return true
}

// prefixSums replaces x by its running sums, added in the order that a vector
// unit adds them.
func prefixSums(x *[8]float32) {
	for i := 0; i < 8; i += 4 {
		a, b, c, d := x[i], x[i+1]+x[i], x[i+2]+x[i+1], x[i+3]+x[i+2]
		x[i+1], x[i+2], x[i+3] = b, c+a, d+b
	}
	for i := 4; i < 8; i++ {
		x[i] += x[3]
	}
}
