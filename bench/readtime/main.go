// Command readtime loads its arguments once and prints, as JSON, the seconds
// that took, up to a matrix of values or counts, and the size of the result.
// bench/reading.py runs it.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"time"

	"github.com/gpufit/gpufit/data/read"
)

func main() {
	var opts read.Options
	flag.IntVar(&opts.Threads, "threads", 0, "goroutines that parse")
	flag.Parse()
	start := time.Now()
	set, err := read.Load(context.Background(), flag.Args(), opts)
	if err != nil {
		log.Fatal(err)
	}
	var values []float32
	if set.Dense != nil {
		values = set.Dense.Values
	} else {
		values = set.Counts().Values
	}
	seconds := time.Since(start).Seconds()
	sum := 0.0
	for _, v := range values {
		sum += float64(v)
	}
	if err := json.NewEncoder(os.Stdout).Encode(map[string]any{"seconds": seconds, "rows": set.Rows(), "sum": sum}); err != nil {
		log.Fatal(err)
	}
}
