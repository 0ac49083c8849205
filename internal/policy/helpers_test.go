package policy_test

import (
	"encoding/json"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/seawall/seawall/internal/policy"
	"github.com/seawall/seawall/modules"
)

// The loader knows no module by name, so the tests bring their own.

type inert struct{}

func (inert) Provision(modules.Host) error { return nil }

type ttl struct {
	inert
	Fresh  time.Duration `hcl:"fresh,required"`
	Jitter float64       `hcl:"jitter"`
}

func (m *ttl) Validate() error {
	var errs []error
	if m.Fresh == 0 {
		errs = append(errs, modules.Invalid("fresh", "must be above 0"))
	}
	if m.Jitter >= 1 {
		errs = append(errs, modules.Invalid("jitter", "must be below 1"))
	}
	return errors.Join(errs...)
}

type breaker struct {
	inert
	MinCalls int    `hcl:"min_calls"`
	Force    string `hcl:"force" oneof:"open,closed"`
}

type sample struct {
	inert
	Flag    bool                     `hcl:"flag"`
	Text    string                   `hcl:"text"`
	Count   int                      `hcl:"count"`
	Ratio   float64                  `hcl:"ratio"`
	Wait    time.Duration            `hcl:"wait"`
	Size    modules.Size             `hcl:"size"`
	Key     modules.Secret           `hcl:"key"`
	Keys    []modules.Secret         `hcl:"keys"`
	Value   json.RawMessage          `hcl:"value"`
	Address netip.Addr               `hcl:"address"`
	Words   []string                 `hcl:"words"`
	Waits   map[string]time.Duration `hcl:"waits"`
	Maybe   *time.Duration           `hcl:"maybe"`
	Serve   string                   `hcl:"serve" oneof:"on_failure,at_once"`
}

func (m *sample) Validate() error {
	if strings.HasPrefix(m.Text, "bad") {
		return modules.Invalid("text", "cannot be %q", m.Text)
	}
	return nil
}

type redis struct {
	URL    modules.Secret `hcl:"url"`
	Prefix string         `hcl:"prefix"`
}

func (*redis) Open(modules.StoreHost) (modules.Store, error) { return nil, errors.ErrUnsupported }

func (m *redis) Validate() error {
	if strings.HasPrefix(string(m.URL), "bad") {
		return modules.Invalid("url", "does not parse: %s", string(m.URL))
	}
	return nil
}

func init() {
	modules.Register("ttl", modules.InEndpoint, func() modules.Module { return &ttl{Jitter: 0.1} })
	modules.Register("breaker", modules.Anywhere, func() modules.Module { return &breaker{MinCalls: 20} })
	modules.Register("sample", modules.Anywhere, func() modules.Module { return &sample{} })
	modules.Register("pool", modules.InOrigin, func() modules.Module { return &inert{} })
	modules.RegisterStore("redis", func() modules.StoreModule { return &redis{} })
}

func source(text string) policy.Source { return policy.Source{Name: "p.hcl", Data: []byte(text)} }

func load(text string, overrides ...policy.Override) (*policy.Policy, error) {
	file, err := policy.Parse(source(text))
	if err != nil {
		return nil, err
	}
	return file.Resolve(overrides)
}

func mustLoad(t *testing.T, text string, overrides ...policy.Override) *policy.Policy {
	t.Helper()
	p, err := load(text, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// inSample wraps settings in a policy, where they start on line 3.
func inSample(settings string) string {
	return "endpoint \"e\" {\nsample {\n" + settings + "\n}\n}\n"
}

func blockOf(t *testing.T, s policy.Section, name string) policy.Block {
	t.Helper()
	for _, b := range s.Blocks {
		if b.Name == name {
			return b
		}
	}
	t.Fatalf("%s has no %s block", s.Scope, name)
	return policy.Block{}
}

func settingOf(t *testing.T, s policy.Section, block, name string) string {
	t.Helper()
	return string(policy.Settings(blockOf(t, s, block).Module)[name])
}

// wantProblems checks that err has exactly these problems, each given by part of its text.
func wantProblems(t *testing.T, err error, want ...string) {
	t.Helper()
	problems, _ := errors.AsType[policy.Problems](err)
	if len(problems) != len(want) {
		t.Fatalf("got:\n%v\nwant %d problems: %q", err, len(want), want)
	}
	for i, p := range problems {
		if !strings.Contains(p.String(), want[i]) {
			t.Errorf("got  %s\nwant %s", p, want[i])
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
