package main

import (
	"fmt"
	"strings"
	"testing"
)

// withTwoGroups writes groups.csv, whose even and odd rows lie far apart.
func withTwoGroups(t *testing.T) *shell {
	s, table := newShell(t), "name,x,=y\n"
	for r := range 40 {
		table += fmt.Sprintf("r%d,%g,%g\n", r, float64(r%2*50)+float64(r*r%11)/7, float64(r*r*r%13)/5)
	}
	s.write("groups.csv", table)
	return s
}

func TestSample(t *testing.T) {
	s := withTwoGroups(t)
	s.ok("fit gmm groups.csv --id name -k 2 -o m.gpufit")
	rows := s.ok("sample m.gpufit -n 500 --seed 3")
	if lines := strings.Split(rows, "\n"); len(lines) != 502 || lines[0] != "x,'=y,cluster" {
		t.Errorf("there are %d lines, from %q", len(lines), lines[0])
	}
	s.object("sample m.gpufit -n 500 --seed 3 -o new.csv", "rows", "columns")
	if s.read("new.csv") != rows || s.ok("sample m.gpufit -n 500 --seed 4") == rows {
		t.Error("the rows do not follow the seed")
	}
	s.ok("sample m.gpufit -n 500 -o new.npy")
	own, sampled := s.object("eval m.gpufit groups.csv")["log_likelihood"].(float64), s.object("eval m.gpufit new.npy")["log_likelihood"].(float64)
	if sampled < own-0.2 || sampled > own+0.2 {
		t.Errorf("the sample's log-likelihood is %g, and the training rows' %g", sampled, own)
	}
	s.fails(2, "sample m.gpufit -n 0", "from 1 to")
	s.fails(2, "sample m.gpufit -o new.txt", ".csv or .npy")
	s.ok("fit kmeans groups.csv --id name -k 2 -o k.gpufit")
	s.fails(2, "sample k.gpufit", "needs a Gaussian mixture")
}

func TestPairs(t *testing.T) {
	s := withTwoGroups(t)
	s.ok("fit gmm groups.csv --id name -k 2 --method gibbs -o m.gpufit")
	if got := s.ok("pairs m.gpufit groups.csv --rows r4,r7,r10"); got != "a,b,probability\nr4,r7,0.0000\nr4,r10,1.0000\nr7,r10,0.0000\n" {
		t.Errorf("it printed %q", got)
	}
	if pairs := s.object("pairs m.gpufit groups.csv", "pairs")["pairs"].([]any); len(pairs) != 40*39/2 {
		t.Errorf("there are %d pairs of 40 rows", len(pairs))
	}
	s.fails(2, "pairs m.gpufit groups.csv --rows r4,nobody", `0 rows with the id "nobody"`)
	s.fails(2, "pairs m.gpufit groups.csv --rows r4,r4", "two different rows")
	s.ok("fit gmm groups.csv --id name -k 2 -o em.gpufit")
	s.fails(2, "pairs em.gpufit groups.csv", "no posterior draws")
}
