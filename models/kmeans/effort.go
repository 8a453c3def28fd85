package kmeans

// Effort implements device.Laborious: a pass is one tuned product.
func (*Config) Effort(_, _, _ int) float64 { return 0.1 }

// Effort implements device.Laborious, as Config's does.
func (*Model) Effort(_, _, _ int) float64 { return 0.1 }
