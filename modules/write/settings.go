package write

import (
	"errors"
	"time"

	"github.com/seawall/seawall/modules"
)

// Queued is a block that can keep acknowledged writes in a store. A tool that
// checks a deployment uses it to find the stores that must not lose data.
type Queued interface {
	// Queue returns the name of that store, "" being the one that holds the cache.
	// It reports false if the block queues nothing. It needs no Provision.
	Queue() (store string, ok bool)
}

// Settings are those of a queue, which both blocks have.
type Settings struct {
	// Store names the store of the queue. Empty is the one that holds the cache.
	Store string `hcl:"store"`
	// Flush is how long a key's writes gather before they are saved.
	Flush time.Duration `hcl:"flush"`
	// Parallel is how many keys an instance saves at a time.
	Parallel int `hcl:"parallel"`
	// MaxPending is the most keys in the queue, dead letters included.
	MaxPending int `hcl:"max_pending"`
	// MaxAttempts is how many failures make a dead letter. Zero is no limit.
	MaxAttempts int `hcl:"max_attempts"`
	// Lease is how long a dead instance holds up the keys that it had claimed.
	Lease time.Duration `hcl:"lease"`
	// DrainFor is how long Close goes on saving.
	DrainFor time.Duration `hcl:"drain"`
}

func defaults(flush time.Duration) Settings {
	return Settings{Flush: flush, Parallel: 16, MaxPending: 100_000, MaxAttempts: 20, Lease: 10 * time.Second, DrainFor: 5 * time.Second}
}

// Validate implements [modules.Validator].
func (s *Settings) Validate() error {
	var errs []error
	within := func(setting string, ok bool, limits string) {
		if !ok {
			errs = append(errs, modules.Invalid(setting, "must be %s", limits))
		}
	}
	within("flush", s.Flush >= time.Millisecond && s.Flush <= 24*time.Hour, `from "1ms" to "24h"`)
	within("lease", s.Lease >= 100*time.Millisecond && s.Lease <= time.Hour, `from "100ms" to "1h"`)
	within("parallel", s.Parallel >= 1 && s.Parallel <= 256, "from 1 to 256")
	within("max_pending", s.MaxPending >= 1, "at least 1, since every queue has a bound")
	return errors.Join(errs...)
}
