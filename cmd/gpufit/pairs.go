package main

import (
	"bufio"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models/catalog"
	"github.com/gpufit/gpufit/models/mixture"
)

type pairResult struct {
	A           string  `json:"a"`
	B           string  `json:"b"`
	Probability float32 `json:"probability"`
}

func (a *app) pairsCommand() *cobra.Command {
	cmd := command("pairs FILE INPUT...", "Give the probability that two rows share a cluster, after a Gibbs fit", `  gpufit fit gmm flowers.csv -k 3 --method gibbs -o flowers.gpufit
  gpufit pairs flowers.gpufit flowers.csv --rows 51,78,134`)
	ids := cmd.Flags().StringSlice("rows", nil, "the rows to compare: their ids or, where they have none, their numbers from 1 (default all)")
	in := addInputFlags(cmd, true)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		model, err := catalog.Load(args[0])
		if err != nil {
			return err
		}
		pairer, ok := model.(mixture.Pairer)
		if !ok {
			return usagef("pairs needs a mixture fitted by Gibbs sampling, and this is a %s model", model.Common().Model)
		}
		if err := pairer.CheckPairs(len(*ids)); err != nil {
			return usage(err)
		}
		backend, set, err := a.openLike(cmd.Context(), in, args[1:], model)
		if err != nil {
			return err
		}
		defer closeInto(&err, backend)
		if set, err = chooseRows(set, *ids); err != nil {
			return usage(err)
		}
		together, err := pairer.SameCluster(cmd.Context(), backend, set)
		if err != nil {
			return err
		}
		return a.printPairs(set, together)
	}
	return cmd
}

// chooseRows returns the rows with the given ids, in that order, or all for none.
func chooseRows(set *data.Set, ids []string) (*data.Set, error) {
	if len(ids) > 0 {
		found := make(map[string][]int, len(ids))
		for _, id := range ids {
			found[id] = nil
		}
		for r := range set.Rows() {
			if rows, wanted := found[set.ID(r)]; wanted {
				found[set.ID(r)] = append(rows, r)
			}
		}
		var rows []int
		for _, id := range ids {
			if n := len(found[id]); n != 1 {
				return nil, fmt.Errorf("the input has %s with the id %q; its first row's is %q", count(n, "row"), id, set.ID(0))
			}
			if !slices.Contains(rows, found[id][0]) {
				rows = append(rows, found[id][0])
			}
		}
		set = set.Pick(rows)
	}
	if set.Rows() < 2 {
		return nil, fmt.Errorf("a pair takes two different rows, not %d", set.Rows())
	}
	return set, nil
}

func (a *app) printPairs(set *data.Set, together *data.Dense) error {
	var pairs []pairResult
	for i := range set.Rows() {
		for j := i + 1; j < set.Rows(); j++ {
			pairs = append(pairs, pairResult{set.ID(i), set.ID(j), together.Row(i)[j]})
		}
	}
	if a.json {
		return a.printJSON(map[string]any{"pairs": pairs})
	}
	out := bufio.NewWriter(a.stdout)
	fmt.Fprintln(out, "a,b,probability")
	for _, p := range pairs {
		fmt.Fprintf(out, "%s,%s,%.4f\n", plain.AppendCell(nil, p.A), plain.AppendCell(nil, p.B), p.Probability)
	}
	return out.Flush()
}
