package glove

// Effort implements device.Laborious: each token pairs with those in its window.
func (c *Config) Effort(_, _, _ int) float64 { return float64(c.Window) }
