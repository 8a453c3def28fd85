module github.com/gpufit/gpufit

go 1.26.0
