// Command library fits topics to texts in memory, saves the model, and places a
// new text with it. Copy it into a module of your own to start from.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gpufit/gpufit/data/text"
	"github.com/gpufit/gpufit/device"
	"github.com/gpufit/gpufit/models"
	"github.com/gpufit/gpufit/models/lda"
)

var texts = []string{
	"Knead the dough, and let the bread rise before you bake it.",
	"Bake the bread in a hot oven once the dough has doubled.",
	"More flour makes a stiff dough, and a hot oven makes crisp bread.",
	"The telescope shows the moon and faint stars on a dark night.",
	"On a dark night the stars fill the sky, unless the moon is full.",
	"Point the telescope at the sky, between the moon and the stars.",
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	set, err := text.Build(texts, text.Options{})
	if err != nil {
		return err
	}
	config := lda.Config{Topics: 2}
	// A large job takes a GPU, if the program is built with the tag gpu.
	backend, err := device.Open(device.Options{Work: device.Fitting(&config, set)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, backend.Close()) }()
	fmt.Println("device:", backend)

	fitted, err := lda.Fit(ctx, backend, set, config)
	if err != nil {
		return err
	}
	if err := models.Save("texts.gpufit", fitted); err != nil {
		return err
	}

	model, err := lda.Load("texts.gpufit")
	if err != nil {
		return err
	}
	encoder, err := text.NewEncoder(model.Schema, 0)
	if err != nil {
		return err
	}
	const question = "Is the oven hot enough for this dough?"
	asked, err := encoder.Encode([]string{question})
	if err != nil {
		return err
	}
	answer, err := model.Predict(ctx, backend, asked, models.PredictOptions{})
	if err != nil {
		return err
	}
	topic := answer.Best[0]
	fmt.Printf("%q is mostly topic %d:", question, topic)
	for _, word := range model.TopWords(3, models.Probable)[topic] {
		fmt.Print(" ", word.Word)
	}
	fmt.Println()
	return nil
}
