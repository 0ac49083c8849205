// Package remote is a client of the admin API.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/seawall/seawall/internal/admin/api"
)

const maxReply = 64 << 20

// Resolver finds the addresses behind a name, as [net.Resolver] does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Server is one admin API.
type Server struct {
	// Token and User go with each request, unless they are empty.
	Token, User string
	Timeout     time.Duration

	// base is what is asked for, and address what is dialled. They differ for one
	// of a name's addresses, where the name still serves for Host and for TLS.
	base             url.URL
	network, address string
}

// errAddress does not repeat the address, in case a secret was typed in it.
var errAddress = errors.New("the address must be HOST:PORT, unix:PATH, or an http or https URL without a user or a query")

// Parse reads "host:port", "unix:" and a path, or the URL of a mounted handler.
func Parse(address string) (Server, error) {
	address = strings.TrimSpace(address)
	if path, ok := strings.CutPrefix(address, "unix:"); ok && path != "" {
		return Server{base: url.URL{Scheme: "http", Host: "localhost"}, network: "unix", address: path}, nil
	}
	isURL := strings.Contains(address, "://")
	if !isURL {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.User != nil || u.RawQuery+u.Fragment != "" || !isURL && u.Port() == "" {
		return Server{}, errAddress
	}
	usual, known := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !known || u.Host == "" {
		return Server{}, errAddress
	}
	host, port := cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), usual)
	if u.Hostname() == "" {
		u.Host = net.JoinHostPort(host, port)
	}
	return Server{base: *u, network: "tcp", address: net.JoinHostPort(host, port)}, nil
}

func (s Server) String() string {
	if s.network == "unix" {
		return "unix:" + s.address
	}
	return s.address
}

// Each returns a server for every address behind the name of s, in order.
func (s Server) Each(ctx context.Context, resolver Resolver) ([]Server, error) {
	if s.network == "unix" {
		return nil, errors.New("a Unix socket has no name to look up")
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	host, port, _ := net.SplitHostPort(s.address) // Parse joined them
	ips, err := resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	if len(ips) == 0 {
		return nil, fmt.Errorf("%s has no addresses", host)
	}
	for i := range ips {
		ips[i] = ips[i].Unmap()
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	var servers []Server
	for _, ip := range slices.Compact(ips) {
		s.address = net.JoinHostPort(ip.String(), port)
		servers = append(servers, s)
	}
	return servers, nil
}

// Request is one request of the API. Its Path is escaped, and its Body is sent as JSON.
type Request struct {
	Method, Path string
	Query        url.Values
	Body         any
}

// Refusal is the API's own answer to a request that it did not carry out.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// ErrUnreachable matches the error of a request that was never sent.
var ErrUnreachable = errors.New("cannot connect")

// Do sends a request and decodes the answer into reply.
func (s Server) Do(ctx context.Context, r Request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	req, err := s.newRequest(ctx, r)
	if err != nil {
		return err
	}
	// Dialling first tells a request that was never sent from one without an answer.
	conn, err := new(net.Dialer).DialContext(ctx, s.network, s.address)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, s.cause(err))
	}
	defer conn.Close()
	// A bare transport uses no proxy and follows no redirect, so the token goes nowhere else.
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	res, err := transport.RoundTrip(req)
	if err != nil {
		return s.unanswered(r, err)
	}
	defer res.Body.Close()
	data, err := io.ReadAll(io.LimitReader(res.Body, maxReply))
	if err != nil {
		return s.unanswered(r, err)
	}

	var failure api.Error
	switch {
	case res.StatusCode == http.StatusOK && json.Unmarshal(data, reply) == nil:
		return nil
	case res.StatusCode != http.StatusOK && json.Unmarshal(data, &failure) == nil && failure.Message != "":
		return &Refusal{res.StatusCode, failure.Message}
	}
	return fmt.Errorf("%w (HTTP %d)", ErrStranger, res.StatusCode)
}

// ErrStranger says that something else listens at the address.
var ErrStranger = errors.New("the answer is not from Seawall's admin API")

func (s Server) newRequest(ctx context.Context, r Request) (*http.Request, error) {
	var body bytes.Buffer
	if r.Body != nil {
		if err := json.NewEncoder(&body).Encode(r.Body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.Method, strings.TrimRight(s.base.String(), "/")+r.Path, &body)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = r.Query.Encode()
	if r.Body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if s.Token != "" {
		req.Header.Set("Authorization", "Bearer "+s.Token)
	}
	if s.User != "" {
		req.Header.Set(api.HeaderUser, s.User)
	}
	return req, nil
}

func (s Server) unanswered(r Request, err error) error {
	err = fmt.Errorf("no answer: %w", s.cause(err))
	if r.Method == http.MethodGet {
		return err
	}
	return fmt.Errorf("%w; the change may have been made all the same", err)
}

// cause drops the addresses from a network error, since the caller names the server.
func (s Server) cause(err error) error {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("timed out after %v", s.Timeout)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	}
	return err
}
