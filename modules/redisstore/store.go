package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/seawall/seawall/modules"
)

var errClosed = fmt.Errorf("%w: it is closed", modules.ErrStoreDown)

// topology finds the servers.
type topology interface {
	// route returns the node that has key, without waiting.
	route(key string) (*node, error)
	nodes() []*node
	// changed says that a node went down, or gave up a key.
	changed()
	// redirects returns a pipeline that follows redirections, or nil.
	redirects() redis.Pipeliner
}

type store struct {
	host        modules.StoreHost
	keys        layout
	id          string // tells this instance's messages from the others'
	timeout     time.Duration
	linkTimeout time.Duration
	errTimeout  error

	topology  topology
	listener  *listener
	health    health
	wakeups   wakeups
	exchanges sync.Pool
	// lastRefusal is when a refused write was last logged, in Unix seconds.
	lastRefusal atomic.Int64

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
	owned   redis.UniversalClient // nil if the client is the application's

	mu      sync.Mutex
	closing bool
	errands sync.WaitGroup
}

// Open implements [modules.StoreModule].
func (c *Config) Open(host modules.StoreHost) (modules.Store, error) {
	s := &store{
		host: host, id: newToken(),
		timeout: c.Timeout, linkTimeout: c.linkTimeout(),
		errTimeout: fmt.Errorf("no answer from Redis within the timeout of %v", c.Timeout),
		health:     health{report: host.Health, down: map[any]bool{}},
	}
	client, handedIn := modules.Find[redis.UniversalClient](host.Extras())
	if !handedIn || host.Name() != "" {
		var err error
		if client, err = c.NewClient(); err != nil {
			return nil, err
		}
		s.owned = client
	}
	if _, ok := client.(*redis.Ring); ok {
		return nil, errors.New("a redis.Ring cannot be the store, as its servers do not share messages")
	}

	// Channels belong to no database, so the name has to keep them apart.
	options := &redis.Options{}
	if plain, ok := client.(interface{ Options() *redis.Options }); ok {
		options = plain.Options()
	}
	clusterClient, isCluster := client.(*redis.ClusterClient)
	s.keys = layout{prefix: c.Prefix, channel: fmt.Sprintf("%s:events:%d", c.Prefix, options.DB), cluster: isCluster}
	if options.Addr == "FailoverClient" { // go-redis's only sign of a Sentinel client
		s.keys.echo = c.Prefix + ":echo:" + s.id
	}

	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.listener = newListener(s)
	if isCluster {
		shards := newCluster(s, clusterClient)
		s.topology = shards
		s.workers.Go(shards.track)
	} else {
		only := newNode(s, client, "Redis")
		s.topology = single{only}
		only.start()
	}
	s.workers.Go(s.listener.run)
	return s, nil
}

// single is one server, or the master that Sentinel names at the moment.
type single [1]*node

func (t single) route(string) (*node, error) { return t[0], nil }
func (t single) nodes() []*node              { return t[:] }
func (single) changed()                      {}
func (single) redirects() redis.Pipeliner    { return nil }

func (s *store) Timeout() time.Duration { return s.timeout }

func (s *store) Invalidate(ctx context.Context, subjects []modules.Subject) error {
	var failure error
	for trip := range slices.Chunk(subjects, subjectsPerTrip) {
		x := s.newExchange()
		for group := range slices.Chunk(trip, s.keys.subjectsPerScript()) {
			keys := make([]string, 0, 2*len(group)+1)
			for _, subject := range group {
				keys = append(keys, s.keys.hash(subject), s.keys.marker(subject))
			}
			x.add(invalidateScript.call(s.keys.withClock(keys...),
				newToken(), millis(markerGrace), s.keys.channel, s.invalidationMessage(group...)))
		}
		x.do(ctx, s.timeout)
		if err := x.firstError(); err != nil {
			failure = err
		}
		// A dead shard costs no time and must not hold up the rest. A slow one does.
		late := x.abandoned != nil
		x.recycle()
		if late {
			break
		}
	}
	return failure
}

func (s *store) Publish(ctx context.Context, message []byte) error {
	_, err := s.ask(ctx, call{kind: callAnywhere, args: []any{"publish", s.keys.channel, s.message(kindPublished, message)}})
	return err
}

func (s *store) Run(ctx context.Context, script *modules.Script, group string, names []string, args ...string) ([]string, error) {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = s.keys.groupKey(group, name)
	}
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
	}
	c := newScript(script.Source).call(keys, values...)
	c.key = s.keys.groupKey(group, "")
	return s.ask(ctx, c)
}

// ask makes one call.
func (s *store) ask(ctx context.Context, c call) ([]string, error) {
	x := s.newExchange()
	defer x.recycle()
	x.add(c)
	x.do(ctx, s.timeout)
	r := x.reply(0)
	return r.list, r.err
}

// errand runs work that its caller cannot wait for, and that ends soon.
func (s *store) errand(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.errands.Go(work)
	}
}

func (s *store) Close() (err error) {
	s.mu.Lock()
	again := s.closing
	s.closing = true
	s.mu.Unlock()
	if again {
		return nil
	}

	// Errands release leases that other instances may be waiting for.
	giveUp := time.AfterFunc(s.timeout, s.cancel)
	s.errands.Wait()
	giveUp.Stop()
	s.health.silence()
	s.cancel()
	if s.owned != nil {
		err = s.owned.Close()
	}
	s.workers.Wait()
	return err
}

// signal wakes one goroutine. It never blocks, and signals in a row count once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pause waits for d or the signal, which may be nil. It reports false if the
// context has ended.
func pause(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
