package redisstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/seawall/seawall/modules"
)

const (
	mapEvery          = 30 * time.Second
	mapEveryInTrouble = 250 * time.Millisecond
	// sampleKeys is enough to find every master that has a fair part of the slots.
	sampleKeys = 1024
)

// cluster has a node for each master. Go-redis keeps the map of the slots, but
// its own pipelines would make every shard wait for the slowest.
type cluster struct {
	store  *store
	client *redis.ClusterClient
	stale  signal

	mu      sync.RWMutex
	masters map[*redis.Client]*node // nil until the slots are known
	// joined says that a master has taken over, and messages may have been lost.
	joined bool
}

func newCluster(s *store, client *redis.ClusterClient) *cluster {
	return &cluster{store: s, client: client, stale: newSignal()}
}

func (c *cluster) changed() { c.stale.send() }

func (c *cluster) redirects() redis.Pipeliner { return c.client.Pipeline() }

func (c *cluster) nodes() []*node {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.masters))
}

func (c *cluster) route(key string) (*node, error) {
	c.mu.RLock()
	mapped := c.masters != nil
	c.mu.RUnlock()
	if !mapped { // go-redis would fetch the map on the caller's time
		return nil, modules.ErrStoreDown
	}
	master, err := c.client.MasterForKey(c.store.ctx, key)
	if err != nil {
		c.changed()
		return nil, err
	}
	c.mu.RLock()
	n := c.masters[master]
	c.mu.RUnlock()
	if n != nil {
		return n, nil
	}
	c.changed()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.admit(master)
	if n = c.masters[master]; n == nil {
		return nil, errClosed
	}
	return n, nil
}

// admit starts a node for a master that has none. It needs the lock.
func (c *cluster) admit(master *redis.Client) {
	if c.masters[master] == nil && c.store.ctx.Err() == nil {
		n := newNode(c.store, master, "the Redis shard at "+master.Options().Addr)
		c.masters[master], c.joined = n, true
		n.start()
	}
}

// track keeps the nodes in step with the cluster.
func (c *cluster) track() {
	ctx := c.store.ctx
	// Close waits for this goroutine, and through the lock for a node that is starting.
	defer c.nodes()
	for {
		err := c.refresh(ctx)
		if !pause(ctx, mapEveryInTrouble, nil) {
			return
		}
		allUp := !slices.ContainsFunc(c.nodes(), func(n *node) bool { return !n.up() })
		if err == nil && allUp && !pause(ctx, mapEvery, c.stale) {
			return
		}
	}
}

func (c *cluster) refresh(ctx context.Context) error {
	var declared sync.Map
	err := c.client.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error {
		declared.Store(master, true)
		return nil
	})
	if err != nil {
		c.store.health.set(c, fmt.Errorf("cannot learn the slots of the Redis Cluster: %w", withoutArguments(err)))
		c.store.listener.endWait()
		return err
	}

	// A failed master stays declared after its replica has taken its slots.
	owners := map[*redis.Client]bool{}
	for i := range sampleKeys {
		if master, unserved := c.client.MasterForKey(ctx, strconv.Itoa(i)); unserved == nil {
			owners[master] = true
		} else {
			err = unserved
		}
	}

	c.mu.Lock()
	first := c.masters == nil
	if first {
		c.masters = map[*redis.Client]*node{}
	}
	for master := range owners {
		c.admit(master)
	}
	var gone []*node
	for master, n := range c.masters {
		if _, listed := declared.Load(master); !owners[master] && (!listed || !n.up()) {
			gone = append(gone, n)
			delete(c.masters, master)
		}
	}
	joined := c.joined
	c.joined = false
	c.mu.Unlock()

	if joined && !first {
		c.store.host.Missed()
	}
	c.store.health.set(c, err)
	for _, n := range gone {
		n.retire()
	}
	if joined || len(gone) > 0 {
		c.store.listener.check.send()
	}
	return err
}
