package tour

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/seawall/seawall/examples/shop/internal/standin"
)

// Figures are the measurements of one phase.
type Figures struct {
	Elapsed time.Duration
	// Each visit is in one of these, by what its page said.
	Fresh, Stale, Default, Failed int
	// P99 is the time within which 99% of visits ended.
	P99 time.Duration
	// Late is the share of visits that the machine was too busy to start on time.
	Late float64
	// Calls are those that the catalog counted, and Peak the most in any second.
	Calls, Peak int
}

// Visits is the number of visits.
func (f Figures) Visits() int { return f.Fresh + f.Stale + f.Default + f.Failed }

const (
	tick = 5 * time.Millisecond
	// lateAfter is a stall that is long enough to pass for trouble in Redis.
	lateAfter = 30 * time.Millisecond
	// maxVisitors bounds the visits in progress. A machine that cannot keep up
	// makes fewer, which the report shows.
	maxVisitors = 500
	// rareShare of visits go to any item, which is seldom in a cache.
	rareShare = 0.01
)

// warmUp shows each instance the popular items, as its first minutes would. It
// takes no longer than a phase.
func (t Tour) warmUp(ctx context.Context, f *fleet) {
	ctx, cancel := context.WithTimeout(ctx, t.Phase)
	defer cancel()
	var visitors sync.WaitGroup
	for _, shop := range f.shops {
		visitors.Go(func() {
			var ignored tally
			for _, i := range rand.Perm(t.Popular) {
				if ctx.Err() == nil {
					ignored.visit(shop, i+1)
				}
			}
		})
	}
	visitors.Wait()
}

// visit runs one phase. Visitors arrive by the clock, whether or not those
// before them have been served.
func (t Tour) visit(ctx context.Context, f *fleet) Figures {
	var (
		tally    tally
		visitors sync.WaitGroup
		room     = make(chan struct{}, maxVisitors)
		start    = time.Now()
		sent     int
		late     int
	)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for time.Since(start) < t.Phase && ctx.Err() == nil {
		<-ticker.C
		for due := int(time.Since(start).Seconds() * float64(t.Rate)); sent < due; sent++ {
			if time.Duration(due-sent)*time.Second/time.Duration(t.Rate) > lateAfter {
				late++
			}
			shop := f.shops[sent%len(f.shops)]
			select {
			case room <- struct{}{}:
				visitors.Go(func() {
					tally.visit(shop, t.pick())
					<-room
				})
			default:
			}
		}
	}
	visitors.Wait()

	figures := tally.figures
	figures.Calls, figures.Peak = f.meter.since(start)
	figures.Elapsed, figures.Late = time.Since(start), float64(late)/float64(max(sent, 1))
	if slices.Sort(tally.waits); len(tally.waits) > 0 {
		figures.P99 = tally.waits[len(tally.waits)*99/100]
	}
	return figures
}

func (t Tour) pick() (id int) {
	if rand.Float64() < rareShare {
		return 1 + rand.IntN(standin.Items)
	}
	return 1 + rand.IntN(t.Popular)
}

type tally struct {
	mu      sync.Mutex
	figures Figures
	waits   []time.Duration
}

// visit asks for an item's page, and reads it as a visitor would.
func (t *tally) visit(shop http.Handler, id int) {
	page, start := httptest.NewRecorder(), time.Now()
	req, _ := http.NewRequest(http.MethodGet, fmt.Sprint("http://shop.test/items/", id), http.NoBody) // a sound URL
	shop.ServeHTTP(page, req)
	wait := time.Since(start)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.waits = append(t.waits, wait)
	switch body := page.Body.Bytes(); {
	case page.Code != http.StatusOK:
		t.figures.Failed++
	case bytes.Contains(body, []byte(`id="partial"`)):
		t.figures.Default++
	case bytes.Contains(body, []byte(`id="stale"`)):
		t.figures.Stale++
	default:
		t.figures.Fresh++
	}
}
