package models

// Orderer is a model whose components are orders of the columns, which are items.
type Orderer interface {
	// Order returns a component's consensus.
	Order(component int) Order
}

// Order is a consensus of rankings. Its intervals hold 90% of the posterior.
type Order struct {
	// Items are all the items, the best first.
	Items []Placed `json:"items"`
	// Dispersions has one for each position that the rankings reached. 0 is a
	// choice at random, and more is a closer following of the consensus.
	Dispersions []Interval `json:"dispersions"`
}

// Placed is an item of an Order, with the interval of its position, from 1.
type Placed struct {
	Item string `json:"item"`
	Low  int    `json:"low"`
	High int    `json:"high"`
	// Column is the item's place among the model's columns.
	Column int `json:"-"`
}

// Interval is a posterior mean and the interval around it.
type Interval struct {
	Mean float32 `json:"mean"`
	Low  float32 `json:"low"`
	High float32 `json:"high"`
}

// Head returns the first positions of an order.
func (o Order) Head(positions int) Order {
	return Order{o.Items[:min(positions, len(o.Items))], o.Dispersions[:min(positions, len(o.Dispersions))]}
}
