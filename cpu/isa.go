package cpu

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// ISAs lists the instruction sets that this processor runs, the best last.
// GODEBUG=cpu.avx512f=off or cpu.avx2=off hides one.
func ISAs() []ISA {
	isas := []ISA{Portable}
	x := &cpu.X86
	if runtime.GOARCH != "amd64" || !x.HasAVX2 || !x.HasFMA || !x.HasBMI1 || !x.HasBMI2 {
		return isas
	}
	isas = append(isas, AVX2)
	if x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL {
		isas = append(isas, AVX512)
	}
	return isas
}
