package read

import (
	"bytes"
	"fmt"
	"image"
	"image/draw"
	_ "image/jpeg" // registers the decoder
	_ "image/png"  // registers the decoder
	"math"

	"github.com/gpufit/gpufit/data"
	"github.com/gpufit/gpufit/internal/memory"
	"github.com/gpufit/gpufit/internal/parallel"
)

const (
	maxPixels = 1 << 28
	// pixelsPerByte is more than deflate can pack, at one bit a pixel.
	pixelsPerByte = 8300
	// pixelBytes is for three floats, and what a decoder holds.
	pixelBytes = 28
)

// readImage reads a picture as rows of red, green and blue from 0 to 255, with
// white showing through where it is transparent.
func (l *loader) readImage(in *stream) (*part, error) {
	file, err := in.readAll(math.MaxInt64)
	if err != nil {
		return nil, err
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, damaged("picture", err)
	}
	if pixels := int64(size.Width) * int64(size.Height); pixels > maxPixels {
		return nil, fmt.Errorf("a %d×%d picture is over the limit of %d pixels", size.Width, size.Height, maxPixels)
	} else if pixels > pixelsPerByte*int64(len(file)) {
		return nil, fmt.Errorf("%d bytes cannot hold a %d×%d picture: the file is truncated", len(file), size.Width, size.Height)
	} else if err := memory.CheckMachine(fmt.Sprintf("a %d×%d picture", size.Width, size.Height), pixelBytes*pixels); err != nil {
		return nil, err
	}
	picture, _, err := image.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, damaged("picture", err)
	}
	bounds := picture.Bounds()
	values := make([]float32, 3*bounds.Dx()*bounds.Dy())
	parallel.Ranges(l.threads, bounds.Dy(), 32, func(_, lo, hi int) {
		band := image.NewRGBA(image.Rect(0, lo, bounds.Dx(), hi))
		draw.Draw(band, band.Rect, picture, bounds.Min.Add(band.Rect.Min), draw.Src)
		out := values[3*lo*bounds.Dx():]
		for i := range len(band.Pix) / 4 {
			pixel := band.Pix[4*i : 4*i+4]
			white := 255 - pixel[3]
			out[3*i], out[3*i+1], out[3*i+2] = float32(pixel[0]+white), float32(pixel[1]+white), float32(pixel[2]+white)
		}
	})
	if !l.several {
		l.set.Image = &data.Image{Width: bounds.Dx(), Height: bounds.Dy()}
	}
	p := &part{cols: 3, columns: []string{"red", "green", "blue"}}
	return p, l.addDense(p, values)
}
