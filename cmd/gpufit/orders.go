package main

import (
	"fmt"
	"io"

	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// addOrders gives the components their consensus, in place of a centre, where they have one.
func addOrders(model models.Model, shown *shownModel) {
	orderer, ok := model.(models.Orderer)
	if !ok {
		return
	}
	shown.Names = nil
	for i := range shown.Components {
		c := &shown.Components[i]
		c.Centre, c.Order = nil, new(orderer.Order(c.Index))
	}
}

// printOrders lists the first positions of each component's consensus.
func printOrders(w io.Writer, component string, components []shownComponent, positions int) {
	for _, c := range components {
		fmt.Fprintf(w, "%s %d, share %.1f%%", component, c.Index, 100*c.Share)
		if len(c.Typical) > 0 {
			fmt.Fprintf(w, ", typical rows: %s", ids(c.Typical))
		}
		fmt.Fprint(w, "\nposition\titem\tits 90% interval\tdispersion\tits 90% interval\n")
		order := c.Order.Head(positions)
		for j, placed := range order.Items {
			fmt.Fprintf(w, "%8d\t%s\t%d to %d", j+1, plain.Line(placed.Item, shownName), placed.Low, placed.High)
			if j < len(order.Dispersions) {
				d := order.Dispersions[j]
				fmt.Fprintf(w, "\t%.3g\t%.3g to %.3g", d.Mean, d.Low, d.High)
			} else {
				fmt.Fprint(w, "\t-\t-")
			}
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w)
	}
	if all := len(components[0].Order.Items); all > positions {
		fmt.Fprintf(w, "and %s more: see them with --top %d or --json\n", count(all-positions, "position"), min(all, maxTop))
	}
}
