package redisstore

import (
	"errors"
	"strings"
	"sync"
	"time"
)

// health tells the host when the first part fails and when the last is back.
type health struct {
	mu     sync.Mutex
	report func(down error)
	down   map[any]bool // by node, listener or cluster
}

func (h *health) set(part any, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasUp := len(h.down) == 0
	if cause == nil {
		delete(h.down, part)
	} else {
		h.down[part] = true
	}
	if isUp := len(h.down) == 0; isUp != wasUp {
		h.report(cause)
	}
}

// silence keeps the failures that Close causes from being reported.
func (h *health) silence() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.report = func(error) {}
}

// writeRefused logs, once a minute, a server that still answers reads.
func (s *store) writeRefused(cause error) {
	now, last := time.Now().Unix(), s.lastRefusal.Load()
	if now-last >= 60 && s.lastRefusal.CompareAndSwap(last, now) {
		s.host.Logger().Warn("Redis refuses writes, so new results are not shared", "error", cause)
	}
}

// withoutArguments cuts from an error the arguments that Redis quotes when it
// does not know a command. Those of AUTH are the password.
func withoutArguments(err error) error {
	if err != nil {
		if text, _, quotes := strings.Cut(err.Error(), ", with args beginning with"); quotes {
			return errors.New(text)
		}
	}
	return err
}
