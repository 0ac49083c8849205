package seawall

import (
	"time"

	"github.com/seawall/seawall/modules"
)

// Info says what an answer is.
type Info struct {
	// Source is zero if there is no answer, only an error.
	Source Source
	// Age counts from the start of the load. It is zero for a fallback.
	Age time.Duration
	// Stale marks a copy past its freshness, or a value that its loader built
	// from a stale, default or missing part.
	Stale bool
	// Cause says why the answer is stale or a fallback, and is nil otherwise.
	Cause error
}

// Source is where an answer came from.
type Source = modules.Source

// The sources.
const (
	SourceMemory   = modules.SourceMemory
	SourceStore    = modules.SourceStore
	SourceOrigin   = modules.SourceOrigin
	SourceFallback = modules.SourceFallback
)

// Event is a change of state, such as a breaker opening. See [WithEvents].
type Event = modules.Event

// The kinds of event that most programs act on. Modules add their own.
const (
	EventStoreDown  = modules.EventStoreDown
	EventStoreUp    = modules.EventStoreUp
	EventOriginDown = modules.EventOriginDown
	EventOriginUp   = modules.EventOriginUp
	EventDegraded   = modules.EventDegraded
	EventRestored   = modules.EventRestored
	EventPolicy     = modules.EventPolicy
)

func infoOf(res *modules.Result) Info {
	info := Info{Source: res.Source, Stale: res.Stale, Cause: res.Cause}
	if !res.Born.IsZero() {
		info.Age = time.Since(res.Born)
	}
	return info
}
