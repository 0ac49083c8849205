package policy_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/seawall/seawall/internal/policy"
	"github.com/seawall/seawall/modules"
)

const shop = `# A comment.
store "redis" {
  url    = env("TEST_REDIS_URL", "redis://127.0.0.1:6379")
  prefix = "shop"
}
store "redis" "queue" { enabled = false }

admin { token = env("TEST_ADMIN_TOKEN", "") }

origin "catalog" {
  breaker { min_calls = 5 }
}

endpoint "product" {
  origin     = "catalog"
  idempotent = true
  version    = 2

  ttl { fresh = "5m" }
  sample {
    value = { name = "<none>", sizes = [1, 2.5] }
    text  = <<-TEXT
      one
      two
    TEXT
  }
}

endpoint "stock" {
  ttl { enabled = false }
}
`

func TestAPolicyBecomesModules(t *testing.T) {
	p := mustLoad(t, shop)

	equal(t, *p.Stores[0].Module.(*redis), redis{URL: "redis://127.0.0.1:6379", Prefix: "shop"})
	equal(t, p.Stores[0].Enabled, true)
	equal(t, p.Stores[1].Name, "queue")
	equal(t, p.Stores[1].Enabled, false)
	equal(t, p.Admin.Listen, "127.0.0.1:2020")
	equal(t, p.Origins[0].Scope, modules.Scope{Origin: "catalog"})
	equal(t, p.Origins[0].Attributes, policy.Attributes{})
	equal(t, settingOf(t, p.Origins[0], "breaker", "min_calls"), "5")

	product := p.Endpoints[0]
	equal(t, product.Scope, modules.Scope{Origin: "catalog", Endpoint: "product"})
	equal(t, product.Attributes, policy.Attributes{Mode: policy.ModeNormal, Idempotent: true, Version: "2"})
	equal(t, product.Blocks[0].Name, "sample")
	equal(t, settingOf(t, product, "ttl", "fresh"), `"5m"`)
	equal(t, settingOf(t, product, "ttl", "jitter"), "0.1")
	equal(t, settingOf(t, product, "sample", "value"), `{"name":"<none>","sizes":[1,2.5]}`)
	equal(t, product.Blocks[1].Site.Problem("fresh", "is odd").String(), `p.hcl:19:9: endpoint "product": ttl: is odd`)
	equal(t, blockOf(t, p.Endpoints[1], "ttl").Enabled, false)
}

func TestAnEmptyPolicyIsValid(t *testing.T) {
	for _, text := range []string{"", "\ufeff", "\n", "# nothing", "admin { enabled = false }"} {
		if p := mustLoad(t, text); !reflect.DeepEqual(p, &policy.Policy{}) {
			t.Errorf("%q gave %+v", text, p)
		}
	}
}

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	want := mustLoad(t, shop).Endpoints[0].Blocks
	for name, text := range map[string]string{
		"BOM":              "\ufeff" + shop,
		"CRLF":             strings.ReplaceAll(shop, "\n", "\r\n"),
		"tabs":             strings.ReplaceAll(shop, "  ", "\t"),
		"no final newline": strings.TrimSpace(shop),
	} {
		for i, b := range mustLoad(t, text).Endpoints[0].Blocks {
			if !reflect.DeepEqual(b.Module, want[i].Module) {
				t.Errorf("%s: got %+v, want %+v", name, b.Module, want[i].Module)
			}
		}
	}
}

func TestSpellingsOfASetting(t *testing.T) {
	for written, want := range map[string]string{
		`wait = "90s"`:           `"1m30s"`,
		`wait = "1h30m"`:         `"1h30m"`,
		`wait = "7d"`:            `"7d"`,
		`wait = "1d12h"`:         `"1d12h"`,
		`wait = "1.5d"`:          `"1d12h"`,
		`wait = " 5m "`:          `"5m"`,
		`wait = 0`:               `"0s"`,
		`size = 4096`:            `"4KiB"`,
		`size = "64MB"`:          `"64MB"`,
		`size = "1.5 gib"`:       `"1536MiB"`,
		`count = "12"`:           `12`,
		`count = "010"`:          `10`,
		`count = 1e3`:            `1000`,
		`count = 2.0`:            `2`,
		`ratio = "0.25"`:         `0.25`,
		`flag = "true"`:          `true`,
		`text = 1.10`:            `"1.10"`,
		`words = "one"`:          `["one"]`,
		`words = ["a", 2]`:       `["a","2"]`,
		`waits = { a = "60s" }`:  `{"a":"1m"}`,
		`address = "127.0.0.1"`:  `"127.0.0.1"`,
		`maybe = 0`:              `"0s"`,
		`maybe = null`:           `null`,
		`key = "hunter2"`:        `"(secret)"`,
		`keys = ["hunter2"]`:     `["(secret)"]`,
		`value = [-1, null, {}]`: `[-1,null,{}]`,
	} {
		t.Run(written, func(t *testing.T) {
			name, _, _ := strings.Cut(written, " ")
			equal(t, settingOf(t, mustLoad(t, inSample(written)).Endpoints[0], "sample", name), want)
		})
	}
}

func TestSettingsCanBeSentBackAsAnOverride(t *testing.T) {
	for _, settings := range []string{"", `
		flag    = true
		text    = "a <b>"
		count   = 3
		ratio   = 0.0000001
		wait    = "25h1ms"
		size    = 1001
		value   = { big = 9007199254740993 }
		address = "::1"
		words   = []
		waits   = { a = "1s" }
		maybe   = "1us"
		serve   = "at_once"`} {
		const secrets = "key = \"hunter2\"\nkeys = [\"a\", \"b\"]\n"
		want := mustLoad(t, inSample(secrets+settings)).Endpoints[0].Blocks[0].Module
		got := mustLoad(t, inSample(secrets+`maybe = "9h"`), policy.Override{
			Target:   policy.Target{Kind: policy.TargetEndpoint, Name: "e", Module: "sample"},
			Settings: policy.Settings(want),
		}).Endpoints[0].Blocks[0].Module
		if !reflect.DeepEqual(got, want) {
			shown, _ := json.Marshal(policy.Settings(got))
			t.Errorf("got %s from %s", shown, settings)
		}
	}
}

func TestEachResolveMakesNewModules(t *testing.T) {
	file, err := policy.Parse(source(inSample(`words = ["a"]`)))
	if err != nil {
		t.Fatal(err)
	}
	first, _ := file.Resolve([]policy.Override{override("endpoint/e/sample", `{"count": 1}`), override("endpoint/e/breaker", `{}`)})
	first.Endpoints[0].Blocks[1].Module.(*sample).Words[0] = "changed"

	second, _ := file.Resolve(nil)
	equal(t, len(second.Endpoints[0].Blocks), 1)
	equal(t, settingOf(t, second.Endpoints[0], "sample", "words"), `["a"]`)
	equal(t, settingOf(t, second.Endpoints[0], "sample", "count"), "0")
}

// override makes one from "kind/name/module" and a JSON object.
func override(target, settings string) policy.Override {
	parts := strings.Split(target+"//", "/")
	o := policy.Override{Target: policy.Target{Kind: policy.TargetKind(parts[0]), Name: parts[1], Module: parts[2]}}
	if err := json.Unmarshal([]byte(settings), &o.Settings); err != nil {
		panic(err)
	}
	return o
}
