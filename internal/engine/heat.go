package engine

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/seawall/seawall/modules"
)

const (
	heatBits = 16
	// readHeat lets a single read outlast a few halvings.
	readHeat = 16
	// From busyHeat on, one read in busySample counts for them all, so that a
	// hot key's readers seldom write to the same word.
	busyHeat   = 64 * readHeat
	busySample = 32
)

// heat estimates how much each key is read: a count-min sketch of two rows. The
// cache's own counts will not do, as they start only once it is half full. To a
// nil heat all keys are alike.
type heat [2][1 << heatBits]atomic.Uint64

func (h *heat) cells(slot uint64) [2]*atomic.Uint64 {
	const mask = 1<<heatBits - 1
	return [2]*atomic.Uint64{&h[0][slot&mask], &h[1][slot>>heatBits&mask]}
}

func (h *heat) read(slot uint64) {
	if h != nil {
		h.add(slot)
	}
}

func (h *heat) add(slot uint64) {
	for _, cell := range h.cells(slot) {
		if cell.Load() < busyHeat {
			cell.Add(readHeat)
		} else if rand.N(busySample) == 0 {
			cell.Add(readHeat * busySample)
		}
	}
}

func (h *heat) of(slot uint64) uint64 {
	if h == nil {
		return 1
	}
	cells := h.cells(slot)
	return min(cells[0].Load(), cells[1].Load())
}

func (h *heat) halve() {
	if h == nil {
		return
	}
	for row := range h {
		for i := range h[row] {
			if n := h[row][i].Load(); n > 0 {
				h[row][i].Store(n / 2) // a read in between is lost, which an estimate can bear
			}
		}
	}
}

// Hottest is [modules.Binding.Hottest].
func (b *Binding) Hottest(n int) []modules.Key {
	t := b.view.Load().table
	if t == nil {
		return nil
	}
	h := t.heat.Load()
	type ranked struct {
		id   string
		heat uint64
	}
	var read []ranked
	for slot, en := range t.values.All() {
		if heat := h.of(slot); heat > 0 {
			read = append(read, ranked{en.id, heat})
		}
	}
	h.halve()
	slices.SortFunc(read, func(a, b ranked) int { return cmp.Compare(b.heat, a.heat) })
	keys := make([]modules.Key, min(n, len(read)))
	for i := range keys {
		keys[i] = t.key(read[i].id)
	}
	return keys
}
