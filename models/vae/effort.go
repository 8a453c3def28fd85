package vae

// Effort implements device.Laborious: the decoder meets every word of every row.
func (*Settings) Effort(rows, cols, values int) float64 {
	return 1 + float64(rows)*float64(cols)/float64(values)
}
