package rtm

// Effort implements device.Laborious: each draw weighs its document's links.
func (*Config) Effort(_, _, _ int) float64 { return 8 }
