package tour

import (
	"slices"
	"sync"
	"time"
)

// meter notes each call as it arrives at the catalog, so that nobody need take
// Seawall's word for the load.
type meter struct {
	mu       sync.Mutex
	arrivals []time.Time
}

func (m *meter) count() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.arrivals = append(m.arrivals, time.Now())
}

// since returns the calls from start on, and the most of them in any one second.
func (m *meter) since(start time.Time) (calls, peak int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	first, _ := slices.BinarySearchFunc(m.arrivals, start, time.Time.Compare)
	arrivals, from := m.arrivals[first:], 0
	for to, at := range arrivals {
		for at.Sub(arrivals[from]) >= time.Second {
			from++
		}
		peak = max(peak, to-from+1)
	}
	return len(arrivals), peak
}
