package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/user"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/seawall/seawall/cmd/internal/remote"
	"github.com/seawall/seawall/cmd/internal/text"
)

const (
	envAddress     = "SEAWALL_ADMIN_ADDR"
	envToken       = "SEAWALL_ADMIN_TOKEN"
	defaultAddress = "127.0.0.1:2020"

	maxTokenFile = 8 << 10
	// atOnce is how many instances are asked at a time.
	atOnce = 64
)

// fleet is the instances that a command's flags name.
type fleet struct {
	resolver           remote.Resolver
	address, tokenFile string
	each               bool
	timeout            time.Duration
}

func newFleet(c *cobra.Command, resolver remote.Resolver) *fleet {
	f, flags := &fleet{resolver: resolver}, c.Flags()
	flags.StringVar(&f.address, "addr", "", "the admin API's `address`: HOST:PORT, unix:PATH or a URL (default $"+envAddress+", or "+defaultAddress+")")
	flags.StringVar(&f.tokenFile, "token-file", "", "read the token from this `file`, not from $"+envToken)
	flags.BoolVar(&f.each, "each", false, "send to each address behind the DNS name")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Second, "how long to wait for an instance")
	return f
}

func (f *fleet) server() (remote.Server, error) {
	s, err := remote.Parse(cmp.Or(f.address, os.Getenv(envAddress), defaultAddress))
	if err != nil {
		return s, err
	}
	if f.timeout <= 0 {
		return s, errors.New("--timeout must be above zero")
	}
	if who, err := user.Current(); err == nil {
		s.User = who.Username
	}
	s.Timeout = f.timeout
	s.Token, err = f.token()
	return s, err
}

// token has no flag of its own, which other users of the machine could read.
func (f *fleet) token() (string, error) {
	token, from := os.Getenv(envToken), "$"+envToken
	if f.tokenFile != "" {
		file, err := os.Open(f.tokenFile)
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, maxTokenFile+1))
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		token, from = strings.TrimPrefix(string(data), "\ufeff"), f.tokenFile
	}
	switch token = strings.TrimSpace(token); {
	case token == "" && f.tokenFile != "":
		return "", fmt.Errorf("%s is empty", from)
	case len(token) > maxTokenFile || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", fmt.Errorf("%s must hold only the token: one word of ASCII, not UTF-16", from)
	}
	return token, nil
}

// reply is what one address answered. Either Reply or Error is set.
type reply[T any] struct {
	Address string `json:"address"`
	Reply   *T     `json:"reply,omitempty"`
	Error   string `json:"error,omitempty"`
}

// ask sends a request to the fleet. It fails only if no instance carried it out.
// A reply that is not genuine came from something other than the admin API.
func ask[T any](ctx context.Context, f *fleet, r remote.Request, genuine func(*T) bool) ([]reply[T], error) {
	s, err := f.server()
	if err != nil {
		return nil, err
	}
	servers := []remote.Server{s}
	if f.each {
		if servers, err = s.Each(ctx, f.resolver); err != nil {
			return nil, fmt.Errorf("--each: %w", err)
		}
	}

	replies, turns := make([]reply[T], len(servers)), make(chan struct{}, atOnce)
	var wg sync.WaitGroup
	for i, s := range servers {
		turns <- struct{}{}
		wg.Go(func() {
			defer func() { <-turns }()
			var answer T
			err := s.Do(ctx, r, &answer)
			if err == nil && !genuine(&answer) {
				err = remote.ErrStranger
			}
			if replies[i] = (reply[T]{Address: s.String(), Reply: &answer}); err != nil {
				replies[i] = reply[T]{Address: s.String(), Error: f.advise(err)}
			}
		})
	}
	wg.Wait()

	var failures []string
	for _, r := range replies {
		if r.Reply != nil {
			return replies, nil
		}
		failures = append(failures, r.Address+": "+r.Error)
	}
	if f.each {
		failures = append([]string{"it failed at every address"}, failures...)
	}
	return nil, errors.New(strings.Join(failures, "\n"))
}

// advise adds what to do about an error.
func (f *fleet) advise(err error) string {
	if refusal, ok := errors.AsType[*remote.Refusal](err); ok && refusal.Status == http.StatusUnauthorized {
		return "the token is missing or wrong; put it in $" + envToken + ", or use --token-file"
	}
	if !f.each && (errors.Is(err, remote.ErrUnreachable) || errors.Is(err, remote.ErrStranger)) {
		return err.Error() + "; give the admin block's listen with --addr or $" + envAddress
	}
	return err.Error()
}

// concludeReplies prints one instance's reply as it is, and under --each a list.
func concludeReplies[T any](c *cobra.Command, f *fleet, replies []reply[T], page *text.Page, well bool) error {
	if !f.each {
		return conclude(c, replies[0].Reply, page, well)
	}
	return conclude(c, replies, page, well)
}
