package wasserstein

// Effort implements device.Laborious.
func (c *Config) Effort(_, cols, _ int) float64 {
	return c.Grid.effort(cols, c.Grid == Grid{} && c.Coordinates == nil && c.Cost == nil && c.CoordinatesFile+c.CostFile == "")
}

// Effort implements device.Laborious.
func (m *Model) Effort(_, cols, _ int) float64 {
	return m.ground.Grid.effort(cols, m.ground.Epsilon == 0)
}

// effort allows for Sinkhorn's iteration, in which a bin meets the others along each axis.
func (g Grid) effort(bins int, onLine bool) float64 {
	if onLine {
		return 1
	}
	if g == (Grid{}) {
		return 2 * float64(bins)
	}
	return 2 * float64(g[0]+g[1]+g[2])
}
