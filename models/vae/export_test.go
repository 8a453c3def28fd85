package vae

// Complete gives the probabilities behind the perplexity.
var Complete = (*Model).complete
