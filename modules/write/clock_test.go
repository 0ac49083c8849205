package write

import (
	"testing"
	"time"
)

func TestTheServersClockIsNeverOverestimated(t *testing.T) {
	var clock serverClock
	epoch := time.Now()
	at := func(micros int64) time.Time { return epoch.Add(time.Duration(micros) * time.Microsecond) }
	for _, step := range []struct {
		name                         string
		server, sent, received, want int64
	}{
		{"a first reply", 5050, 0, 100, 5950},
		{"a quicker one says more", 5205, 200, 210, 5995},
		{"a slower one says nothing", 5310, 300, 400, 5995},
		{"a clock set back", 2505, 500, 510, 2995},
		{"a clock set forward", 9605, 600, 610, 9995},
	} {
		clock.observe(step.server, at(step.sent), at(step.received))
		if got := clock.earliest(at(1000)); got != step.want {
			t.Errorf("%s: got %d, want %d", step.name, got, step.want)
		}
	}
}
