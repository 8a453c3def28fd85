package hierarchical

// Effort implements device.Laborious.
func (c *Config) Effort(rows, _, _ int) float64 { return c.Method.effort(rows) }

// Effort implements device.Laborious.
func (m *Model) Effort(rows, _, _ int) float64 { return m.method.effort(rows) }

// effort allows for merging, which may compare every two rows.
func (m Method) effort(rows int) float64 {
	if m == Bisect {
		return 1
	}
	return 1 + float64(rows)/2000
}
