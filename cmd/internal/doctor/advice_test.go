package doctor

import (
	"strings"
	"testing"
	"time"
)

func TestAdvice(t *testing.T) {
	cache, queue, both := Use{Cache: true}, Use{Queue: true}, Use{Cache: true, Queue: true}
	for _, c := range []struct {
		use             Use
		settings, check string
		level           Level
		says            string
	}{
		{cache, "keyspace_hits=801 keyspace_misses=199", "hit rate", OK, "good"},
		{cache, "keyspace_hits=800 keyspace_misses=200", "hit rate", Note, "fair"},
		{cache, "keyspace_hits=500 keyspace_misses=500", "hit rate", Note, "fair"},
		{cache, "keyspace_hits=499 keyspace_misses=501", "hit rate", Warning, "poor"},
		{cache, "", "hit rate", Note, "Not checked"},

		{cache, "maxmemory=100 used_memory=99 maxmemory_policy=allkeys-lru", "memory", OK, ""},
		{cache, "maxmemory=100 used_memory=99 maxmemory_policy=noeviction", "memory", Warning, "refuse writes"},
		{queue, "maxmemory=100 used_memory=99 maxmemory_policy=volatile-lru", "memory", Warning, "refuse writes"},
		{cache, "", "memory", Note, "Not checked"},

		{both, "maxmemory_policy=allkeys-lfu", "eviction", Warning, "volatile-lru"},
		{both, "maxmemory_policy=noeviction", "eviction", Warning, "volatile-lru"},
		{both, "maxmemory_policy=volatile-lru", "eviction", OK, ""},
		{queue, "maxmemory_policy=allkeys-lru", "eviction", Warning, "noeviction"},
		{queue, "maxmemory_policy=noeviction", "eviction", OK, ""},
		{queue, "", "eviction", Warning, "does not tell"},

		{queue, "aof_enabled=0 save=", "persistence", Warning, "every queued write"},
		{queue, "aof_enabled=0 save=60", "persistence", Warning, "snapshot"},
		{queue, "aof_enabled=0", "persistence", Warning, "snapshot"},
		{queue, "aof_enabled=1", "persistence", Note, "does not tell its appendfsync"},
		{queue, "aof_enabled=1 appendfsync=no", "persistence", Warning, "kernel"},
		{queue, "aof_enabled=1 appendfsync=everysec", "persistence", Warning, "second"},
		{queue, "aof_enabled=1 appendfsync=always no-appendfsync-on-rewrite=yes", "persistence", Warning, "rewrite"},
		{queue, "aof_enabled=1 appendfsync=always aof_last_write_status=err", "persistence", Failure, "disk"},
		{queue, "aof_enabled=1 appendfsync=always", "persistence", OK, ""},
		{queue, "", "persistence", Warning, "does not tell"},
		{queue, "connected_slaves=1", "failover", Note, "failover"},
	} {
		f := facts{settings: map[string]string{}}
		for pair := range strings.FieldsSeq(c.settings) {
			name, value, _ := strings.Cut(pair, "=")
			f.settings[name] = value
		}
		var got Finding
		for _, finding := range advise(f, c.use) {
			if finding.Check == c.check {
				got = finding
			}
		}
		if got.Level != c.level || !strings.Contains(got.Says+got.Change, c.says) {
			t.Errorf("%+v with %q: %+v", c.use, c.settings, got)
		}
	}
}

func TestARoundTripNearTheTimeoutIsAWarning(t *testing.T) {
	if got := reach(facts{roundTrip: 30 * time.Millisecond}, 50*time.Millisecond); got.Level != Warning {
		t.Errorf("%+v", got)
	}
}
