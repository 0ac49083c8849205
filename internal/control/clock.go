package control

import "time"

// stamp is a moment in microseconds of Unix time, as the store tells it.
type stamp int64

// lastStamp is far enough from overflow that any duration can be added.
const lastStamp stamp = 1 << 57

func (s stamp) add(d time.Duration) stamp { return s + stamp(d.Microseconds()) }
func (s stamp) sub(t stamp) time.Duration { return time.Duration(s-t) * time.Microsecond }
func (s stamp) time() time.Time           { return time.UnixMicro(int64(s)) }

// clock follows the store's, so that instances agree on which change is the
// newest and when it ends, whatever their own clocks say. It runs on through an
// outage.
type clock struct {
	// read is what the clock showed at a moment of the monotonic one.
	read stamp
	at   time.Time
	// set says that the store has been heard from.
	set bool
}

func newClock() clock {
	now := time.Now()
	return clock{read: stamp(now.UnixMicro()), at: now}
}

func (c *clock) now() stamp { return c.read.add(time.Since(c.at)) }

// follow takes in a time that the store told after asked, and returns how far
// the clock has moved. It ignores a difference that the trip could explain.
func (c *clock) follow(told stamp, asked time.Time) time.Duration {
	const slack = 10 * time.Millisecond
	c.set = true
	trip := time.Since(asked)
	ahead := told.add(trip / 2).sub(c.now())
	if ahead.Abs() <= trip/2+slack {
		return 0
	}
	c.read = c.read.add(ahead)
	return ahead
}
