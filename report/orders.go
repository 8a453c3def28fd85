package report

import (
	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/plain"
	"github.com/gpufit/gpufit/models"
)

// addOrders gives the page the first positions of each consensus, if the model
// has any. The traits become those items, which the page names and searches components by.
func (p *page) addOrders(model models.Model) {
	orderer, ok := model.(models.Orderer)
	if !ok {
		return
	}
	m := model.Common()
	var names data.Names
	p.Traits = &traits{}
	for k := range m.Size() {
		order, list := orderer.Order(k).Head(detailFor(m.Size()).words), traitList{}
		for j := range order.Items {
			placed := &order.Items[j]
			placed.Item = plain.Line(placed.Item, maxName)
			list.IDs, list.Scores = append(list.IDs, int(names.Place(placed.Item))), append(list.Scores, 1/float32(j+1))
		}
		p.Orders, p.Traits.Lists = append(p.Orders, order), append(p.Traits.Lists, list)
	}
	p.Traits.Columns = names.List
}
