package cpu

import "golang.org/x/sys/cpu"

func init() {
	floatTilings[AVX2] = tiling[float32]{8, []tileFunc[float32]{floatTile1AVX2, floatTile2AVX2}}
	floatTilings[AVX512] = tiling[float32]{16, []tileFunc[float32]{floatTile1AVX512, floatTile2AVX512, floatTile3AVX512, floatTile4AVX512}}
	pairTilings[AVX2] = tiling[int32]{8, []tileFunc[int32]{pairTile1AVX2, pairTile2AVX2}}
	pairTilings[AVX512] = pairTilings[AVX2]
	if cpu.X86.HasAVX512VNNI {
		pairTilings[AVX512] = tiling[int32]{16, []tileFunc[int32]{pairTile1AVX512, pairTile2AVX512, pairTile3AVX512, pairTile4AVX512}}
	}
}
