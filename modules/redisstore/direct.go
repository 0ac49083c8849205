package redisstore

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// direct lets a read that has its node to itself make the round trip on its own
// goroutine, as waking a lane and being woken by it takes about as long again.
//
// It is only ever a shortcut. What it does not answer goes to the lanes, which
// alone follow redirections, report errors and wait for handshakes.
type direct struct {
	node *node
	// wanted asks for a line. Nobody listens on a node that can have none.
	wanted signal
	line   atomic.Pointer[line]
}

// line is one connection that is ready for use. Nothing but closing it gets a
// caller out of go-redis, so that is how a caller leaves early.
type line struct {
	batch  *batch
	hangUp context.CancelFunc
	timer  *time.Timer // hangs up
}

// read reports whether it has answered the share.
func (d *direct) read(ctx context.Context, s *share) bool {
	n := d.node
	if !s.exchange.onlyReads() || !n.load.CompareAndSwap(0, 1) {
		return false
	}
	defer n.load.Add(-1)
	l := d.line.Load()
	if l == nil {
		d.wanted.send()
		return false
	}

	l.timer.Reset(time.Until(s.exchange.deadline))
	defer l.timer.Stop()
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, l.hangUp)()
	}
	b := l.batch
	defer b.reset()
	b.add(s)
	clock, _ := b.send()
	err := firstFailure(b.cmds, clock)
	if err == nil {
		b.deliver(clock)
	} else if !isWrongType(err) && !isRedirection(err) {
		l.hangUp()
		n.suspect()
	}
	return err == nil
}

// firstFailure is the error of a pipeline, for which a missing key is none.
func firstFailure(cmds []redis.Cmder, clock *redis.TimeCmd) error {
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	if clock == nil {
		return nil
	}
	return clock.Err()
}

// drop gives up the line, whose server may no longer be the one at its address.
func (d *direct) drop() {
	if l := d.line.Load(); l != nil {
		l.hangUp()
	}
}

// keep makes a line when one is wanted. Its pause bounds the handshakes that
// slow replies and impatient callers can cause.
func (d *direct) keep(options *redis.Options) {
	for ctx := d.node.ctx; ; pause(ctx, d.node.store.linkTimeout, nil) {
		select {
		case <-ctx.Done():
			return
		case <-d.wanted:
			d.offer(options)
		}
	}
}

// offer connects, and returns when that line is lost.
func (d *direct) offer(options *redis.Options) {
	ctx, hangUp := context.WithCancel(d.node.ctx)
	defer hangUp()
	conn, err := options.Dialer(ctx, options.Network, options.Addr)
	if err != nil {
		return
	}
	socket := socket{conn}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	client := socket.client(options)
	defer client.Close()

	timer := time.AfterFunc(d.node.store.linkTimeout, hangUp)
	err = client.Ping(ctx).Err()
	if timer.Stop(); err != nil {
		return
	}
	d.line.Store(&line{batch: newBatch(d.node, client), hangUp: hangUp, timer: timer})
	<-ctx.Done()
	d.line.Store(nil)
}

// socket hides a connection's descriptor, and so spares each read the system
// call with which go-redis checks it. A dead one only sends a read to the lanes.
type socket struct{ net.Conn }

// Close leaves out TLS's farewell, which can block.
func (s socket) Close() error {
	if secure, ok := s.Conn.(*tls.Conn); ok {
		return secure.NetConn().Close()
	}
	return s.Conn.Close()
}

// client signs in as like does, but has no other connection and no timeouts.
func (s socket) client(like *redis.Options) *redis.Client {
	const noDeadline = -2
	return redis.NewClient(&redis.Options{
		Addr: like.Addr, Username: like.Username, Password: like.Password, DB: like.DB, ClientName: like.ClientName,
		ConnMaxIdleTime: like.ConnMaxIdleTime, ConnMaxLifetime: like.ConnMaxLifetime,
		Dialer:      func(context.Context, string, string) (net.Conn, error) { return s, nil },
		ReadTimeout: noDeadline, WriteTimeout: noDeadline,
		PoolSize: 1, PipelinePoolSize: -1, MaxRetries: -1, Protocol: 2,
		DisableIdentity: true, MaintNotificationsConfig: noMaintenance(),
	})
}
