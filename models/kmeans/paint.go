package kmeans

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/gpufit/gpufit/data"
)

// Paint gives each pixel its centre's colour. Under cosine distance a centre
// has no brightness, so it gets the most, and pixels in no cluster stay black.
func (m *Model) Paint(best []int32, size data.Image) (image.Image, error) {
	const channels, brightest = 3, math.MaxUint8
	if m.Components.Cols != channels {
		return nil, fmt.Errorf("the model has %d columns, not a picture's red, green and blue", m.Components.Cols)
	}
	if size.Width < 1 || size.Height < 1 || len(best) != size.Width*size.Height {
		return nil, fmt.Errorf("%d rows are not a %d×%d picture", len(best), size.Width, size.Height)
	}
	colours := make([]color.RGBA, m.Size())
	for k := range colours {
		centre, gain := m.Components.Row(k), float32(1)
		if top := slices.Max(centre); m.space.Distance == Cosine && top > 0 {
			gain = brightest / top
		}
		level := func(j int) uint8 { return uint8(min(max(centre[j]*gain+0.5, 0), brightest)) }
		colours[k] = color.RGBA{level(0), level(1), level(2), brightest}
	}
	picture := image.NewRGBA(image.Rect(0, 0, size.Width, size.Height))
	for i, k := range best {
		if int(k) >= len(colours) {
			return nil, fmt.Errorf("pixel %d is in cluster %d, but there are %d", i, k, len(colours))
		}
		colour := color.RGBA{A: brightest}
		if k >= 0 {
			colour = colours[k]
		}
		picture.SetRGBA(i%size.Width, i/size.Width, colour)
	}
	return picture, nil
}
