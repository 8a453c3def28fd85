package spectral

// Effort implements device.Laborious: one pass may compare every two rows.
func (*Config) Effort(rows, _, _ int) float64 { return 0.1 + float64(rows)/20_000 }

// Effort implements device.Laborious: a new row may meet every fitted one.
func (*Model) Effort(rows, _, _ int) float64 { return 1 + float64(rows)/1000 }
