package report

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/gpufit/gpufit/cpu"
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/data/synth"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/catalog"
	_ "github.com/gpufit/gpufit/models/vae/autodiff" // trains the neural models
)

// drawsEveryModel opens the page of each model in the catalogue.
func (b *browser) drawsEveryModel(t *testing.T) {
	for _, spec := range catalog.All() {
		points, err := synth.Blobs(synth.Points{Rows: 200, Cols: 3, Clusters: 3, Counts: spec.NonNegative})
		must(t, err)
		set := map[bool]*data.Set{true: points, false: documents(t)}[spec.Input == models.Numbers]
		cards := 5
		if spec.Input == models.Ratings {
			set, err = synth.Ratings(synth.Tastes{Ratings: 2000, Rank: 3})
			must(t, err)
			cards = 2
		}
		if spec.Input == models.Rankings {
			set, err = synth.Rankings(synth.Ballots{Rows: 200, Items: 6, Clusters: 3})
			must(t, err)
			cards = 4
		}
		set = spec.Side.Generate(set, 0)
		model := fitSpec(t, spec, set, 3)
		b.run(spec.Name, model, Options{Input: set, Backend: cpu.New(0)}, func(*testing.T) {
			b.expect(`texts("#rows b").length`, model.Common().Size())
			b.expect(`document.querySelectorAll("#map, #scatter, #by-label, #typical, #labels, #settings").length`, cards)
			b.expect(`document.querySelectorAll("#words .views .bars").length`, len(set.Schema.Views))
			if spec.Input == models.Rankings {
				b.expect(`document.querySelectorAll("#consensus li, #dispersions li").length`, 2*set.Cols()-1)
			}
			_, binned := model.(models.Binner)
			b.expect(`document.querySelector("#bins .area") !== null`, binned)
			b.expect(`document.querySelector("#scree .curve") !== null`, model.Common().Summary.Factors != nil)
			b.expect(`document.querySelectorAll(".figures").length`, len(slices.DeleteFunc(models.Tables(model), func(t models.Table) bool { return t.Private })))
		})
		if spec.Graphs {
			b.drawsGraph(t, spec)
		}
	}
}

func (b *browser) drawsGraph(t *testing.T, spec models.Spec) {
	set, err := synth.Graph(synth.Network{Nodes: 200, Parts: 3})
	must(t, err)
	model := fitSpec(t, spec, set, 3)
	b.run(spec.Name+" on a graph", model, Options{Input: set, Backend: cpu.New(0)}, func(*testing.T) {
		b.expect(`texts("#rows b").length`, 3)
		b.expect(`document.querySelector("#typical").textContent.includes("Typical nodes")`, true)
		b.expect(`document.querySelector("#graph") !== null && document.querySelector("#traits") === null`, true)
		b.expect(`document.querySelectorAll(".figures").length`, len(models.Tables(model)))
	})
}

func fitSpec(t *testing.T, spec models.Spec, set *data.Set, size int) models.Model {
	config := spec.NewConfig()
	must(t, models.Set(config, models.SizeSetting, strconv.Itoa(size)))
	m, err := config.Fit(context.Background(), cpu.New(0), set)
	must(t, err)
	return m
}
