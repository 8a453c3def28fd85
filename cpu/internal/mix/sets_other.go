//go:build !amd64

package mix

// Assembly holds the routines of each instruction set that has them, by its name.
var Assembly map[string]*Routines
