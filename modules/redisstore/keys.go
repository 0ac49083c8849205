package redisstore

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"

	"github.com/seawall/seawall/modules"
)

// layout names the keys. What stands in braces chooses the Cluster slot, so a
// subject's hash and marker stay together, as do the keys of a group.
type layout struct {
	prefix  string
	channel string
	// echo is a channel of this instance alone, under Sentinel, and else empty.
	echo    string
	cluster bool
}

// A closing brace would end the slot's tag early, and crowd keys into one slot.
var escapeTag = strings.NewReplacer("%", "%25", "}", "%7D").Replace

func (l *layout) hash(s modules.Subject) string {
	return l.prefix + ":{s:" + escapeTag(string(s)) + "}:e"
}

func (l *layout) marker(s modules.Subject) string {
	return l.prefix + ":{s:" + escapeTag(string(s)) + "}:m"
}

func (l *layout) groupKey(group, name string) string {
	return l.prefix + ":{g:" + escapeTag(group) + "}:" + name
}

// withClock adds the key that orders stamps, where every script can reach it.
func (l *layout) withClock(keys ...string) []string {
	if l.cluster {
		return keys
	}
	return append(keys, l.prefix+":clock")
}

// subjectsPerTrip keeps each answer well within the timeout.
const subjectsPerTrip = 128

// subjectsPerScript is how many subjects one call of a script can reach.
func (l *layout) subjectsPerScript() int {
	if l.cluster {
		return 1
	}
	return subjectsPerTrip
}

const tokenSize = 16

// newToken returns a value that no instance has used before.
func newToken() string {
	var raw [tokenSize / 2]byte
	binary.BigEndian.PutUint64(raw[:], rand.Uint64())
	return hex.EncodeToString(raw[:])
}
