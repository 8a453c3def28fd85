package gaussian

// Effort implements device.Laborious: a whole covariance meets every pair of columns.
func (s *Settings) Effort(_, cols, _ int) float64 {
	if s.Covariance == Diagonal || s.Covariance == Spherical {
		return 1
	}
	return 1 + float64(cols)/8
}
