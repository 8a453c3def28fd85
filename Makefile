# docs/cuda.md describes the GPU targets.

WITH_CUDA := scripts/with-cuda
KERNELS := $(wildcard kernels/cuda/*.cu)
PTX := $(patsubst %.cu,%.ptx,$(KERNELS) $(wildcard gpu/testdata/*.cu))

# The files that only the tag `gpu` builds, their packages, and a pattern of their tests.
GPU_FILES = $(shell grep -rlE --include='*.go' '^//go:build (.* )?gpu' .)
GPU_PACKAGES = $(sort $(dir $(GPU_FILES)))
GPU_TESTS = $(shell grep -hoP '^func \K(Test|Example|Fuzz)\w*' $(GPU_FILES) | paste -sd'|')

# The property tests repeat exactly. RAPID_SEED=0 draws new cases.
export RAPID_SEED ?= 1

.PHONY: build gpu mpi test test-gpu test-mpi ptx check-ptx kernel-report gpu-kit test-gpu-kit dist test-install test-arm64 fuzz test-race clean

# bin/gpufit for the CPU alone.
build:
	CGO_ENABLED=0 go build -o bin/gpufit ./cmd/gpufit

# bin/gpufit with GPU support. It also runs on machines without a GPU.
gpu:
	$(WITH_CUDA) go build -tags gpu -o bin/gpufit ./cmd/gpufit

# bin/gpufit with both MPI and GPU support.
mpi:
	scripts/need-mpi
	$(WITH_CUDA) go build -tags gpu,mpi -o bin/gpufit ./cmd/gpufit

test:
	go test ./...

# The CUDA backend's tests, on the emulator.
test-gpu:
	@$(WITH_CUDA) go test -tags gpu -run '^($(GPU_TESTS))$$' $(GPU_PACKAGES)

# Fits under a real mpirun, on this machine alone.
test-mpi:
	scripts/need-mpi
	$(WITH_CUDA) go test -tags gpu,mpi -run MPI ./cmd/gpufit

# Every fuzz target in turn, for FUZZTIME each, and then every single edit of every model's files.
FUZZTIME ?= 15s
fuzz:
	@set -e; grep -rE --include='*_test.go' -o '^func Fuzz\w+' . | while IFS=': ' read -r file _ target; do \
		echo "$$file: $$target"; \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x "$$(dirname "$$file")" || exit; \
	done
	go test -timeout 60m -run TestEveryEditOfEveryFile ./cmd/gpufit -every-edit

ptx: $(PTX)
	scripts/ptx page

%.ptx: %.cu $(wildcard kernels/cuda/*.cuh) scripts/ptx
	scripts/ptx build $<

check-ptx:
	scripts/ptx check

kernel-report:
	@scripts/ptx report $(KERNELS)

# build/gpu-kit, a folder that tests and times the kernels on a GPU machine.
gpu-kit:
	scripts/pack-gpu-kit

test-gpu-kit: gpu-kit
	$(WITH_CUDA) go run -tags gpu ./gpu/emulator/emulate build/gpu-kit/run --emulated build/gpu-kit-results.txt \
		|| { cat build/gpu-kit-results.txt; exit 1; }

# Archives of every target, with checksums, in dist/.
dist:
	scripts/dist

# Each way of installing the last commit, outside the checkout.
test-install:
	scripts/test-install

# The tests of the portable code, on an emulated Arm processor.
test-arm64:
	scripts/test-arm64

# Without that setting, each program that a test starts waits a second as it ends.
test-race:
	GORACE=atexit_sleep_ms=0 go test -race -timeout 60m ./...

clean:
	rm -rf bin build dist
