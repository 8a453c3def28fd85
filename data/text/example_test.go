package text_test

import (
	"fmt"
	"log"

	"github.com/gpufit/gpufit/data/text"
)

func Example() {
	set, err := text.Build([]string{"The cat sat on the mat.", "", "A dog's chasing the cat!"}, text.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Rows(), set.Schema.Columns)

	encoder, err := text.NewEncoder(set.Schema, 0)
	if err != nil {
		log.Fatal(err)
	}
	fresh, err := encoder.Encode([]string{"The DOG met a cat"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fresh.Corpus.Doc(0), fresh.Unknown)
	// Output:
	// 3 [cat chasing dog mat sat]
	// [2 0] [1]
}
