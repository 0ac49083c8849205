package seawall_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/seawall/seawall"
)

var errDown = errors.New("origin is down")

// open starts a client that the test closes.
func open(t testing.TB, policy string, opts ...seawall.Option) *seawall.Client {
	t.Helper()
	client, _ := openFile(t, policy, opts...)
	return client
}

// openFile also returns a function that rewrites the policy and reloads it.
func openFile(t testing.TB, policy string, opts ...seawall.Option) (*seawall.Client, func(string) error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.hcl")
	must(t, os.WriteFile(path, []byte(policy), 0o600))
	client, err := seawall.Open(path, append([]seawall.Option{seawall.WithLogger(nil)}, opts...)...)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client, func(policy string) error {
		must(t, os.WriteFile(path, []byte(policy), 0o600))
		return client.Reload()
	}
}

// endpoint spells an endpoint "e" with one block or attribute to a line.
func endpoint(lines ...string) string { return named("e", lines...) }

func named(name string, lines ...string) string {
	body := strings.NewReplacer("; ", "\n", "{{", "{\n", "}}", "\n}").Replace(strings.Join(lines, "\n"))
	return fmt.Sprintf("endpoint %q {\n%s\n}\n", name, body)
}

func bind[K comparable, V any](t testing.TB, c *seawall.Client, name string, load func(context.Context, K) (V, error), opts ...seawall.BindOption) *seawall.Endpoint[K, V] {
	t.Helper()
	ep, err := seawall.Bind(c, name, load, opts...)
	must(t, err)
	return ep
}

// simple is a client with one endpoint in front of a new origin.
func simple(t testing.TB, lines ...string) (*seawall.Endpoint[string, string], *origin) {
	t.Helper()
	o := newOrigin()
	return bind(t, open(t, endpoint(lines...)), "e", o.load), o
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantErr(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func wantText(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// answer is all that a Fetch returns.
type answer struct {
	value string
	seawall.Info
	err error
}

func fetch(ctx context.Context, ep *seawall.Endpoint[string, string], key string, opts ...seawall.CallOption) (a answer) {
	a.value, a.Info, a.err = ep.Fetch(ctx, key, opts...)
	return a
}

// later runs a Fetch on a goroutine.
func later(ctx context.Context, ep *seawall.Endpoint[string, string], key string, opts ...seawall.CallOption) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- fetch(ctx, ep, key, opts...) }()
	return done
}

func (a answer) is(t testing.TB, value string, source seawall.Source) {
	t.Helper()
	if a.err != nil || a.value != value || a.Source != source || a.Stale {
		t.Errorf("got %+v, want %q from %v", a, value, source)
	}
}

func (a answer) isStale(t testing.TB, value string, cause error) {
	t.Helper()
	if a.err != nil || a.value != value || !a.Stale || !errors.Is(a.Cause, cause) {
		t.Errorf("got %+v, want %q, stale because of %v", a, value, cause)
	}
}

// origin answers "KEY vN". It reads its state when a call begins, and can then
// be slow or held.
type origin struct {
	mu      sync.Mutex
	version int
	err     error
	delay   time.Duration
	gate    chan struct{}
	during  func(ctx context.Context, key string)
	calls   map[string]int
}

func newOrigin() *origin { return &origin{version: 1, calls: map[string]int{}} }

func (o *origin) load(ctx context.Context, key string) (string, error) {
	o.mu.Lock()
	o.calls[key]++
	version, err, delay, gate, during := o.version, o.err, o.delay, o.gate, o.during
	o.mu.Unlock()
	if during != nil {
		during(ctx, key)
	}
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return fmt.Sprintf("%s v%d", key, version), err
}

func (o *origin) set(change func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change()
}

func (o *origin) fail(err error)                         { o.set(func() { o.err = err }) }
func (o *origin) slow(d time.Duration)                   { o.set(func() { o.delay = d }) }
func (o *origin) bump()                                  { o.set(func() { o.version++ }) }
func (o *origin) onLoad(f func(context.Context, string)) { o.set(func() { o.during = f }) }

// hold makes the calls that begin from now on wait, until pass lets new ones
// through again and release lets the held ones go.
func (o *origin) hold() (release func()) {
	gate := make(chan struct{})
	o.set(func() { o.gate = gate })
	return func() {
		o.pass()
		close(gate)
	}
}

func (o *origin) pass() { o.set(func() { o.gate = nil }) }

func (o *origin) count() (n int) {
	o.set(func() {
		for calls := range maps.Values(o.calls) {
			n += calls
		}
	})
	return n
}

// logs collects what a client logs.
type logs struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logs) option() seawall.Option {
	return seawall.WithLogger(hclog.New(&hclog.LoggerOptions{Output: &l.text, Mutex: &l.mu}))
}

func (l *logs) count(part string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), part)
}
