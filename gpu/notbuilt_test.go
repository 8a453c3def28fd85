//go:build !gpu

package gpu

import (
	"errors"
	"testing"
)

func TestNotBuilt(t *testing.T) {
	_, openErr := Open(0)
	_, listErr := Devices()
	if !errors.Is(openErr, ErrNotBuilt) || !errors.Is(listErr, ErrNotBuilt) {
		t.Errorf("got %v and %v", openErr, listErr)
	}
}
