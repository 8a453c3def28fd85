package asm

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

// ExpDigamma follows update.ExpDigamma.
func (s ISA) ExpDigamma(n reg.VecVirtual) reg.VecVirtual {
	u, top, steps, y, r, r2 := s.Vec(), s.Load(Constant(-3)), s.Vec(), s.Vec(), s.Load(Constant(1)), s.Vec()
	build.VADDPS(Constant(3), n, u)
	build.VMULPS(n, u, u)
	build.VFMADD231PS(Constant(-2), n, top)
	build.VDIVPS(u, top, steps)
	build.VADDPS(Constant(2), u, u)
	build.VDIVPS(u, top, u)
	build.VADDPS(u, steps, steps)
	build.VADDPS(Constant(3.5), n, y)
	build.VDIVPS(y, r, r)
	build.VMULPS(r, r, r2)
	series := s.Load(Constant(10313.0 / 2903040))
	build.VFMADD213PS(Constant(-37.0/5760), r2, series)
	build.VFMADD213PS(Constant(1.0/24), r2, series)
	build.VFMADD231PS(r, series, y)
	build.VMULPS(s.Exp(steps), y, y)
	return y
}
