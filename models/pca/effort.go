package pca

// fewPasses is the effort of the few tuned products that a decomposition takes.
const fewPasses = 0.03

// Effort implements device.Laborious.
func (*Config) Effort(_, _, _ int) float64 { return fewPasses }

// Effort implements device.Laborious.
func (*LSAConfig) Effort(_, _, _ int) float64 { return fewPasses }

// Effort implements device.Laborious.
func (*Model) Effort(_, _, _ int) float64 { return fewPasses }
