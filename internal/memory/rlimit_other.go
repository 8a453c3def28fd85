//go:build !linux

package memory

func addressRoom() (uint64, error) { return 0, nil }
