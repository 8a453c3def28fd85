package soft

func init() {
	Sets["avx2"], Sets["avx512"] = assembled(8, lineAVX2, stepAVX2), assembled(16, lineAVX512, stepAVX512)
}

// assembled checks the bounds, and calls the assembly for each register's width of lanes.
func assembled(width int,
	line func(out, in *float32, step, n int, kernel, cost, exps, sums *float32, trusted float32),
	step func(mass, logMass, potential, sum, soft, move *float32, n int),
) Routines {
	return Routines{
		Line: func(a *Axis, out, in []Vector, step int, scratch []Vector) {
			padded := Padded(a.N)
			_, _, _ = &out[(a.N-1)*step], &in[(a.N-1)*step], &scratch[2*padded-1]
			for l := 0; l < Lanes; l += width {
				line(&out[0][l], &in[0][l], step*Lanes, a.N, &a.kernel[0], &a.cost[0], &scratch[0][l], &scratch[padded][l], float32(a.N)*Trusted)
			}
		},
		Step: func(s *Side, soft []Vector, m *Move) {
			last := len(soft) - 1
			_, _, _, _ = &s.Mass[last], &s.LogMass[last], &s.Potential[last], &s.Sum[last]
			for l := 0; l < Lanes; l += width {
				step(&s.Mass[0][l], &s.LogMass[0][l], &s.Potential[0][l], &s.Sum[0][l], &soft[0][l], &m.Relax[l], len(soft))
			}
		},
	}
}
