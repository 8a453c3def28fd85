package topic

// Sampled is a model that keeps word-topic counts and Dirichlet priors, and
// whose Predict can give each token's topic.
type Sampled interface {
	GibbsTopics() *Topics
}
