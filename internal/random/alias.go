package random

// Column is one column of an alias table. It yields its own number with
// probability Keep, and otherwise Other.
type Column struct {
	Keep  float64
	Other int
}

// AliasTable returns Walker's table for positive weights: a column picked evenly
// yields each number in proportion to its weight.
func AliasTable(weights []float32) []Column {
	total := 0.0
	for _, weight := range weights {
		total += float64(weight)
	}
	table := make([]Column, len(weights))
	var short, tall []int
	place := func(i int) {
		if table[i].Keep < 1 {
			short = append(short, i)
		} else {
			tall = append(tall, i)
		}
	}
	for i, weight := range weights {
		table[i] = Column{Keep: float64(weight) / total * float64(len(weights)), Other: i}
		place(i)
	}
	for len(short) > 0 && len(tall) > 0 {
		taker, giver := short[len(short)-1], tall[len(tall)-1]
		short, tall = short[:len(short)-1], tall[:len(tall)-1]
		table[taker].Other = giver
		table[giver].Keep -= 1 - table[taker].Keep
		place(giver)
	}
	return table
}
