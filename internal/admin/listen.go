package admin

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/seawall/seawall/internal/policy"
)

// shutdownGrace is how long a listener's requests have to finish.
const shutdownGrace = 2 * time.Second

// Address splits an admin block's listen for [net.Dial].
func Address(listen string) (network, address string) {
	if path, ok := strings.CutPrefix(listen, "unix:"); ok {
		return "unix", path
	}
	return "tcp", listen
}

// Check refuses an admin block that is malformed, or open to strangers.
func Check(p *policy.Policy) error {
	a := p.Admin
	if a == nil {
		return nil
	}
	var problems policy.Problems
	if mistake := listenMistake(a.Listen, a.Token != ""); mistake != "" {
		problems = append(problems, a.Site.Problem("listen", "listen "+mistake))
	}
	if strings.ContainsFunc(string(a.Token), func(r rune) bool { return r <= ' ' || r > '~' }) {
		problems = append(problems, a.Site.Problem("token", "token must be ASCII without spaces or line breaks, as it is sent in a header"))
	}
	if len(problems) == 0 {
		return nil
	}
	return problems.Sorted()
}

func listenMistake(listen string, hasToken bool) string {
	network, address := Address(listen)
	if network == "unix" {
		// A name with @ is an abstract socket, which has no permissions.
		if address == "" || address[0] == '@' {
			return `needs the path of a file after "unix:"`
		}
		return ""
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	switch {
	case listen == "":
		return ""
	case err != nil || strings.Contains(host, "/"):
		return `must be a host and a port such as "127.0.0.1:2020", "unix:" and a path, or "" for no port`
	case !hasToken && !isLoopback(host):
		return `is open to other machines, so it needs a token; set one, or listen on "127.0.0.1:` + port + `"`
	}
	return ""
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.Unmap().IsLoopback()
}

// listener is one open port or socket.
type listener struct {
	listen string
	socket net.Listener
	server *http.Server
}

func (s *Server) open(listen string) (*listener, error) {
	socket, err := bind(Address(listen))
	if err != nil {
		return nil, err
	}
	log := s.engine.Logger().Named("admin")
	marked := context.WithValue(context.Background(), ownListenerKey{}, true)
	l := &listener{listen: listen, socket: socket, server: &http.Server{
		Handler:           s,
		BaseContext:       func(net.Listener) context.Context { return marked },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}}
	log.Info("listening", "address", l.address())
	s.tasks.Go(func() {
		if err := l.server.Serve(socket); !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer listening", "error", err)
		}
	})
	return l, nil
}

func bind(network, address string) (net.Listener, error) {
	if network != "unix" {
		return net.Listen(network, address)
	}
	if isAbandoned(address) {
		os.Remove(address) // if this fails, so does Listen
	}
	socket, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(address, 0o600); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}

// isAbandoned reports whether path is the socket of a process that has crashed.
func isAbandoned(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// address is spelled as listen is, with the port that the system chose.
func (l *listener) address() string {
	if network, _ := Address(l.listen); network == "unix" {
		return l.listen
	}
	return l.socket.Addr().String()
}

// retire frees the address now. Requests finish in the background, as one of
// them may be the reload that asked for this.
func (s *Server) retire(l *listener) {
	if l == nil {
		return
	}
	l.socket.Close()
	s.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		if l.server.Shutdown(ctx) != nil {
			l.server.Close()
		}
	})
}
