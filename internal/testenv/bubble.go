package testenv

import (
	"context"
	"net"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/seawall/seawall/internal/testenv/proxy"
)

// BubbleRedis is a miniredis without sockets, which runs on synctest's clock.
type BubbleRedis struct {
	*miniredis.Miniredis
	t testing.TB
}

// Bubble starts a server. Call it inside the bubble.
func Bubble(t testing.TB) *BubbleRedis {
	server := miniredis.NewMiniRedis()
	server.ClockTTL(true)
	t.Cleanup(server.Close)
	return &BubbleRedis{Miniredis: server, t: t}
}

// Connect returns a client to hand to a store, and the link that it goes through,
// on which to inject faults. The link also buffers: over a bare net.Pipe, a long
// pipeline and its replies would wait for each other.
func (b *BubbleRedis) Connect() (*redis.Client, *proxy.Proxy) {
	link := proxy.InMemory(func(context.Context) (net.Conn, error) { return b.Dial() })
	client := redis.NewClient(&redis.Options{
		Addr: "127.0.0.1:0", Dialer: link.Dial, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, PipelinePoolSize: -1,
	})
	b.t.Cleanup(func() {
		client.Close()
		link.Close()
	})
	return client, link
}
