package redisstore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/seawall/seawall/modules"
)

// NewClient returns a client like the store's own, without connecting. It obeys
// context deadlines and does not retry. No error quotes the URL.
func (c *Config) NewClient() (redis.UniversalClient, error) {
	if c.URL == "" {
		return nil, modules.Invalid("url", "is required, unless the application hands in a client with WithRedis")
	}
	target, err := c.parseURL()
	if err != nil {
		return nil, err
	}
	if target.tls != nil {
		if err := c.configureTLS(target.tls); err != nil {
			return nil, err
		}
	}
	return target.newClient(), nil
}

// target is a parsed URL.
type target struct {
	tls       *tls.Config // nil without TLS
	newClient func() redis.UniversalClient
}

// parseURL words its own errors, since those of the parsers quote the password.
func (c *Config) parseURL() (target, error) {
	u, err := url.Parse(string(c.URL))
	switch {
	case err != nil || u.Scheme != "redis" && u.Scheme != "rediss" && u.Scheme != "unix",
		u.Scheme != "unix" && (u.Hostname() == "" || strings.Contains(u.Path, "@")),
		u.Fragment != "", u.User == nil && u.Path == "" && strings.Contains(u.RawQuery, "@"):
		return target{}, modules.Invalid("url",
			"must look like redis://user:password@host:6379/0, or rediss:// for TLS, with the password percent-encoded")
	case u.Scheme != "rediss" && c.CAFile+c.CertFile+c.ServerName != "":
		return target{}, modules.Invalid("url", "must start with rediss:// for the TLS settings to apply")
	case c.Mode == ModeSentinel && u.Query().Get("master_name") == "":
		return target{}, modules.Invalid("url", "must name the master in sentinel mode: add ?master_name=NAME")
	case c.Mode == ModeCluster && strings.Trim(u.Path, "/0") != "":
		return target{}, modules.Invalid("url", "cannot choose a database in cluster mode")
	}

	parse := c.single
	switch c.Mode {
	case ModeSentinel:
		parse = c.sentinel
	case ModeCluster:
		parse = c.cluster
	}
	t, err := parse()
	if err != nil {
		return target{}, modules.Invalid("url", "has a database number or an option that mode %q does not take", c.Mode)
	}
	return t, nil
}

func (c *Config) single() (target, error) {
	o, err := redis.ParseURL(string(c.URL))
	if err != nil {
		return target{}, err
	}
	o.Dialer, o.ContextTimeoutEnabled = c.dialer(o.TLSConfig), true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = c.linkTimeouts()
	o.MaxRetries, o.DialerRetries, o.PipelinePoolSize, o.Protocol = -1, 1, -1, 2
	o.DisableIdentity, o.MaintNotificationsConfig = true, noMaintenance()
	return target{o.TLSConfig, func() redis.UniversalClient { return redis.NewClient(o) }}, nil
}

func (c *Config) sentinel() (target, error) {
	o, err := redis.ParseFailoverURL(string(c.URL))
	if err != nil {
		return target{}, err
	}
	o.RouteByLatency, o.RouteRandomly, o.ReplicaOnly = false, false, false
	o.DisableIdentity, o.ContextTimeoutEnabled = true, true
	o.MaxRetries, o.DialerRetries, o.PipelinePoolSize, o.Protocol = -1, 1, -1, 2
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = c.linkTimeouts()
	o.Dialer = c.dialer(o.TLSConfig)
	return target{o.TLSConfig, func() redis.UniversalClient { return redis.NewFailoverClient(o) }}, nil
}

func (c *Config) cluster() (target, error) {
	o, err := redis.ParseClusterURL(string(c.URL))
	if err != nil {
		return target{}, err
	}
	o.MaxRetries, o.DialerRetries, o.PipelinePoolSize, o.Protocol = -1, 1, -1, 2
	o.Dialer, o.MaintNotificationsConfig = c.dialer(o.TLSConfig), noMaintenance()
	o.DisableIdentity, o.ContextTimeoutEnabled, o.DisableRoutingPolicies = true, true, true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout, o.PoolTimeout = c.linkTimeouts()
	return target{o.TLSConfig, func() redis.UniversalClient { return redis.NewClusterClient(o) }}, nil
}

func (c *Config) linkTimeouts() (dial, read, write, pool time.Duration) {
	d := c.linkTimeout()
	return d, d, d, d
}

// noMaintenance keeps go-redis from resolving the host as the client is made.
func noMaintenance() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func (c *Config) configureTLS(config *tls.Config) error {
	if c.ServerName != "" {
		config.ServerName = c.ServerName
	}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return modules.Invalid("ca_file", "cannot be read: %v", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return modules.Invalid("ca_file", "holds no PEM certificate")
		}
	}
	if c.CertFile != "" {
		cert, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return modules.Invalid("cert_file", "and key_file cannot be loaded: %v", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return nil
}

// dialer reports a failed dial at the connection's first use. Go-redis would
// otherwise write each to stderr, and after a few stop dialling for a second.
func (c *Config) dialer(config *tls.Config) func(context.Context, string, string) (net.Conn, error) {
	dial := redis.NewDialer(&redis.Options{DialTimeout: c.linkTimeout(), TLSConfig: config})
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return failedConn{err}, nil
		}
		return conn, nil
	}
}

type failedConn struct{ err error }

func (c failedConn) Read([]byte) (int, error)       { return 0, c.err }
func (c failedConn) Write([]byte) (int, error)      { return 0, c.err }
func (failedConn) Close() error                     { return nil }
func (failedConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (failedConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (failedConn) SetDeadline(time.Time) error      { return nil }
func (failedConn) SetReadDeadline(time.Time) error  { return nil }
func (failedConn) SetWriteDeadline(time.Time) error { return nil }
