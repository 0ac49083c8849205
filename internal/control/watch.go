package control

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/seawall/seawall/internal/policy"
)

const (
	watchEvery = 250 * time.Millisecond
	// settleFor is how long new contents must stand before they count as saved.
	settleFor = 250 * time.Millisecond
)

// watch compares the files' contents, and so needs to know nothing of renames,
// links or mounts.
func (c *Controller) watch() {
	for c.sleep(watchEvery) {
		first := fingerprint(policy.Read(c.config.Path))
		c.mu.Lock()
		changed := first != c.source.seen
		c.mu.Unlock()
		if changed && c.sleep(settleFor) {
			c.reloadIfStill(first)
		}
	}
}

func (c *Controller) reloadIfStill(first [sha256.Size]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sources, err := policy.Read(c.config.Path)
	if fingerprint(sources, err) != first || first == c.source.seen {
		return
	}
	c.source.seen = first
	for _, src := range sources {
		// An empty file is a valid policy, but far more often a save that has stalled.
		if len(bytes.TrimSpace(src.Data)) == 0 {
			err = fmt.Errorf("%s is empty; if that is meant, put a comment in it", src.Name)
		}
	}
	_, _ = c.reload(Actor{By: "the watcher"}, sources, err) // the log and the status have the outcome
}

// fingerprint stands for one reading of the files, even one that failed.
func fingerprint(sources []policy.Source, err error) [sha256.Size]byte {
	h := sha256.New()
	fmt.Fprintln(h, err)
	for _, src := range sources {
		fmt.Fprintln(h, src.Name, len(src.Data))
		h.Write(src.Data)
	}
	return [sha256.Size]byte(h.Sum(nil))
}
