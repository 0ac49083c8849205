package admin

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/seawall/seawall/internal/admin/api"
	"github.com/seawall/seawall/internal/control"
	"github.com/seawall/seawall/internal/policy"
)

func (s *Server) getPolicy(*request) (any, error) {
	text, tag := s.control.Text()
	return document{http.StatusOK, map[string]string{"Content-Type": "text/plain; charset=utf-8", "ETag": tag}, text}, nil
}

func (s *Server) putPolicy(r *request) (any, error) {
	text, err := r.body()
	if err != nil {
		return nil, err
	}
	// An empty policy is valid, but a forgotten body must not remove every guard.
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the body is empty; send the policy, as with curl --data-binary @policy.hcl")
	}
	var matches func(string) bool
	if given := r.Header.Values("If-Match"); len(given) > 0 {
		matches = func(tag string) bool {
			return slices.ContainsFunc(strings.Split(strings.Join(given, ","), ","), func(want string) bool {
				want = strings.Trim(want, `" `) // a shell eats the quotes
				return want == "*" || want == strings.Trim(tag, `"`)
			})
		}
	}
	return s.control.Replace(actorOf(r.Request), text, matches)
}

func (s *Server) reload(r *request) (any, error) { return s.control.Reload(actorOf(r.Request)) }

func (s *Server) set(r *request) (any, error) {
	req, err := r.override()
	if err != nil {
		return nil, err
	}
	var lasts time.Duration
	if r.query.Has("for") {
		if lasts, err = policy.ParseDuration(r.query.Get("for")); err != nil {
			return nil, fmt.Errorf(`"for" %w`, err)
		}
		if lasts < time.Millisecond {
			return nil, errors.New(`"for" must be at least 1ms; leave it out for an override that does not expire`)
		}
	}
	var settings api.Settings
	if err := r.decode(&settings, `{"enabled": false}`); err != nil {
		return nil, err
	}
	return s.control.Set(r.Context(), req, settings, lasts)
}

func (s *Server) unset(r *request) (any, error) {
	req, err := r.override()
	if err != nil {
		return nil, err
	}
	return s.control.Unset(r.Context(), req)
}

func (r *request) override() (control.Request, error) {
	scope := r.query.Get("scope")
	if r.query.Has("scope") && scope != api.ScopeFleet && scope != api.ScopeInstance {
		return control.Request{}, errors.New(`"scope" must be "fleet" or "instance"`)
	}
	return control.Request{Actor: actorOf(r.Request), Target: r.target(), Here: scope == api.ScopeInstance}, nil
}
