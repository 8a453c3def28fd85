package linalg

import "golang.org/x/sys/cpu"

func init() {
	switch x := &cpu.X86; {
	case x.HasAVX512F:
		tiles = []tileFunc{tile1AVX512, tile2AVX512, tile3AVX512, tile4AVX512}
	case x.HasAVX2 && x.HasFMA:
		tiles = []tileFunc{tile1AVX2}
	}
}
