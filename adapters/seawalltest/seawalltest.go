// Package seawalltest lets an application test what it does when Redis or an
// origin fails, under its real policy and with no server.
//
// It opens no socket, so it also works under [testing/synctest], where lifetimes
// and breakers run out in no time.
package seawalltest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/internal/policy"
	"github.com/seawall/seawall/internal/setup"
	"github.com/seawall/seawall/modules"
)

// Client is a [seawall.Client] with faults on demand. A method that cannot do
// what it is asked fails the test.
type Client struct {
	*seawall.Client
	t        testing.TB
	stores   stores
	failures sync.Map // an endpoint's or origin's name → error
}

// Open is [seawall.Open] for a test, which closes the client and gets its log.
// Each store is an empty Redis in memory, and no admin port is opened. So the
// addresses and secrets that the policy names for those need not exist.
func Open(t testing.TB, path string, opts ...seawall.Option) *Client {
	t.Helper()
	return start(t, opts, func(opts []seawall.Option) (*seawall.Client, error) { return seawall.Open(path, opts...) })
}

// New is [Open] for the text of a policy.
func New(t testing.TB, src string, opts ...seawall.Option) *Client {
	t.Helper()
	return start(t, opts, func(opts []seawall.Option) (*seawall.Client, error) {
		return seawall.New("policy.hcl", []byte(src), opts...)
	})
}

func start(t testing.TB, opts []seawall.Option, open func([]seawall.Option) (*seawall.Client, error)) *Client {
	t.Helper()
	c := &Client{t: t, stores: stores{t: t}}
	var err error
	c.Client, err = open(append([]seawall.Option{
		seawall.WithLogger(hclog.New(&hclog.LoggerOptions{Name: "seawall", Output: t.Output(), DisableTime: true})),
		seawall.WithMiddleware(modules.OrderTimeout+1, c.inject),
		func(o *setup.Options) { o.Parse, o.OpenStore = policy.ParseDetached, c.stores.open },
	}, opts...))
	if err != nil {
		t.Fatal(err)
	}
	// A test may well end in an outage, with work left undone.
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// FailOrigin makes each attempt of an endpoint, or of all an origin's endpoints,
// an origin failure with err, in place of its loader. Nil ends that.
func (c *Client) FailOrigin(name string, err error) {
	c.t.Helper()
	c.find(name)
	c.failures.Store(name, err)
}

func (c *Client) inject(scope modules.Scope, next modules.Handler) modules.Handler {
	return func(ctx context.Context, call modules.Call) modules.Result {
		for _, name := range []string{scope.Endpoint, scope.Origin} {
			if err, _ := c.failures.Load(name); err != nil {
				return modules.Fail(modules.OutcomeFailed, err.(error))
			}
		}
		return next(ctx, call)
	}
}

// OpenBreaker forces the breaker of an origin or an endpoint open, until
// [Client.Reset]. It adds a breaker where there is none.
func (c *Client) OpenBreaker(name string) {
	c.t.Helper()
	c.Override(name, "breaker", `{"force": "open"}`)
}

// Override changes a module of an origin or an endpoint as an operator would,
// until [Client.Reset]. The settings are JSON, such as {"enabled": false}. With
// no module they are the endpoint's own, such as {"mode": "cache_only"}.
func (c *Client) Override(name, module, settings string) {
	c.t.Helper()
	path := "/v1/" + c.find(name)
	if module != "" {
		path += "/modules/" + module
	}
	c.admin(http.MethodPatch, path, settings)
}

// Reset removes every override.
func (c *Client) Reset() {
	c.t.Helper()
	c.admin(http.MethodDelete, "/v1/overrides", "")
}

// find returns the path of an origin or else an endpoint in the admin API.
func (c *Client) find(name string) string {
	c.t.Helper()
	p := c.Runtime().Policy()
	var names []string
	for _, s := range slices.Concat(p.Origins, p.Endpoints) {
		kind, known := "endpoints/", s.Scope.Endpoint
		if s.Scope.IsOrigin() {
			kind, known = "origins/", s.Scope.Origin
		}
		if names = append(names, known); known == name {
			return kind + name
		}
	}
	c.t.Fatalf("seawalltest: the policy has no origin or endpoint %q%s", name, policy.DidYouMean(name, names))
	return ""
}

func (c *Client) admin(method, path, body string) {
	c.t.Helper()
	req, reply := httptest.NewRequest(method, "http://localhost"+path+"?scope=instance", strings.NewReader(body)), httptest.NewRecorder()
	req.RemoteAddr = "127.0.0.1:0"
	req.Header.Set("Content-Type", "application/json")
	if c.AdminHandler().ServeHTTP(reply, req); reply.Code != http.StatusOK {
		c.t.Fatalf("seawalltest: %s %s: %s", method, path, reply.Body)
	}
}
