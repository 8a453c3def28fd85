package main

// The seeds are models and edits that once crashed, hung or exhausted memory.
var (
	modelSeeds = [][2]string{
		{"multinomial", "summary.json /clusters/spread/ []"},
	}
	checkpointSeeds = [][2]string{
		{"metalda", "metalda.json /Draws/ 2147483647"},
		{"hierarchical", "neighbours.npy first 0"},
		{"mallows", "kept_counts.npy all 3e38"},
		{"pmf", "item_draws.npy shape [3,60]"},
		{"slda", "weight_sums.npy first Inf"},
	}
)
