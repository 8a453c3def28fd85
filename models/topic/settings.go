package topic

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gpufit/gpufit/kernels"
)

// Method is a way of getting the word-topic table.
type Method string

// The methods of every Gibbs topic model.
const (
	Mean  Method = "mean"
	Exact Method = "exact"
)

var tables = map[Method]kernels.Table{Mean: kernels.TableMean, Exact: kernels.TableDrawn}

// Settings are what a Chain takes from a model's Config.
type Settings struct {
	Topics int
	Method Method
	// Alpha is per topic, not the sum.
	Alpha, Beta           float32
	FixedPriors, NoWarmUp bool
	// Shaped says that the priors will have a Shape, for which a device keeps room.
	Shaped bool
	Burstiness
}

// Resolve checks a Config's size and priors, and fills in their defaults: 20
// topics, β = 0.01, and α = 0.1, or 10/topics above 100 topics, so that the
// prior never outweighs a short document.
func Resolve(topics *int, alpha, beta *float32) error {
	*topics = cmp.Or(*topics, 20)
	if err := kernels.ValidateTopics(*topics); err != nil {
		return err
	}
	*alpha = cmp.Or(*alpha, min(0.1, 10/float32(*topics)))
	*beta = cmp.Or(*beta, 0.01)
	return errors.Join(kernels.ValidatePrior("alpha", *alpha), kernels.ValidatePrior("beta", *beta))
}

// Resolve checks the method, and makes none the default.
func (m *Method) Resolve() error {
	*m = cmp.Or(*m, Mean)
	if _, ok := tables[*m]; !ok {
		return fmt.Errorf("the method must be %s or %s, not %q", Mean, Exact, *m)
	}
	return nil
}
