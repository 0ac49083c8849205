package policy_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/seawall/seawall/internal/policy"
)

func TestProfilesMergeSettingBySetting(t *testing.T) {
	p := mustLoad(t, `
		endpoint "plain" { use = "slow" }
		endpoint "own" {
			use        = ["slow", "steady"]
			idempotent = false
			ttl { fresh = "3s" }
		}
		endpoint "later" { use = ["slow", "base"] }
		endpoint "unset" {
			use = "slow"
			ttl { fresh = null }
			breaker { enabled = false }
		}
		origin "db" { use = "guards" }

		profile "guards" {
			breaker { min_calls = 7 }
		}
		profile "base" {
			use        = "guards"
			origin     = "db"
			idempotent = true
			ttl {
				fresh  = "1m"
				jitter = 0.3
			}
		}
		profile "slow" {
			use = "base"
			ttl { fresh = "1h" }
		}
		profile "steady" {
			ttl { jitter = 0 }
		}`)
	for i, want := range []string{`"1h" 0.3`, `"3s" 0`, `"1m" 0.3`, `"1h" 0.3`} {
		e := p.Endpoints[i]
		equal(t, settingOf(t, e, "ttl", "fresh")+" "+settingOf(t, e, "ttl", "jitter"), want)
		equal(t, e.Scope.Origin, "db")
		equal(t, e.Idempotent, e.Scope.Endpoint != "own")
		equal(t, blockOf(t, e, "breaker").Enabled, e.Scope.Endpoint != "unset")
	}
	equal(t, settingOf(t, p.Origins[0], "breaker", "min_calls"), "7")
}

func TestExpressions(t *testing.T) {
	t.Setenv("TEST_STAGE", "prod")
	t.Setenv("TEST_PODS", "4")
	t.Setenv("TEST_EMPTY", "")
	t.Setenv("TEST_DECOMPOSED", "e\u0301")
	const locals = `
		locals { prod = local.stage == "prod" }
		locals {
			stage  = env("TEST_STAGE")
			limits = { prod = [800, 80], dev = [10, 1] }
		}
	`
	for expression, want := range map[string]string{
		`local.prod ? "1h" : "1s"`:                  `"1h"`,
		`local.prod ? [1] : "of another type"`:      `[1]`,
		`!local.prod ? env("TEST_MISSING") : 1`:     `1`,
		`local.prod || env("TEST_MISSING")`:         `true`,
		`local.prod && 2 >= 3`:                      `false`,
		`local.limits[local.stage][0]`:              `800`,
		`local.limits.dev[1]`:                       `1`,
		`"shop-${local.stage}-${1 + 1}"`:            `"shop-prod-2"`,
		`"$${literal} %%{too} 100%"`:                `"${literal} %{too} 100%"`,
		`800 / env("TEST_PODS")`:                    `200`,
		`env("TEST_PODS") == 4`:                     `true`,
		`"1" != "1.0"`:                              `true`,
		`[0.1 * 3, 7 % 4, -(2 - 3), 1 / 8, 2.5e-1]`: `[0.3,3,1,0.125,0.25]`,
		`[1 < 2, 2 <= 2, 1 > 2]`:                    `[true,true,false]`,
		`env("TEST_MISSING", 5)`:                    `5`,
		`env("TEST_MISSING", env("TEST_STAGE"))`:    `"prod"`,
		`env("TEST_EMPTY", "default")`:              `"default"`,
		`env("TEST_DECOMPOSED")`:                    "\"e\u0301\"",
		`{ (local.stage) = 1, "a b" = 2, for = 3 }`: `{"a b":2,"for":3,"prod":1}`,
	} {
		t.Run(expression, func(t *testing.T) {
			p := mustLoad(t, locals+inSample("value = "+expression))
			equal(t, settingOf(t, p.Endpoints[0], "sample", "value"), want)
		})
	}
}

func TestTheEnvironmentIsReadOnce(t *testing.T) {
	t.Setenv("TEST_TEXT", "before")
	file, err := policy.Parse(source(inSample(`text = env("TEST_TEXT")`)))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TEST_TEXT", "after")
	p, _ := file.Resolve(nil)
	equal(t, settingOf(t, p.Endpoints[0], "sample", "text"), `"before"`)
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func loadPath(path string) (*policy.Policy, error) {
	sources, err := policy.Read(path)
	if err != nil {
		return nil, err
	}
	file, err := policy.Parse(sources...)
	if err != nil {
		return nil, err
	}
	return file.Resolve(nil)
}

func TestAFolderIsOnePolicy(t *testing.T) {
	// Laid out as Kubernetes mounts a ConfigMap.
	dir := folder(t, map[string]string{
		"..data/a.hcl":   `endpoint "first" { use = local.profile }`,
		"b.hcl":          "endpoint \"second\" {}\nprofile \"p\" {}\nlocals { profile = \"p\" }",
		"c.hcl":          `admin { token = file("secrets/token") }`,
		"secrets/token":  "\ufeffhunter2\r\n",
		".#b.hcl":        "an editor's lock",
		"notes.txt":      "not a policy",
		"old.hcl/in.hcl": "not read",
	})
	if err := os.Symlink(filepath.Join("..data", "a.hcl"), filepath.Join(dir, "a.hcl")); err != nil {
		t.Skip(err)
	}
	p, err := loadPath(dir)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, len(p.Endpoints), 2)
	equal(t, p.Endpoints[0].Scope.Endpoint, "first")
	equal(t, string(p.Admin.Token), "hunter2")
}

func TestADuplicateInAnotherFileNamesBoth(t *testing.T) {
	dir := folder(t, map[string]string{"a.hcl": `origin "o" {}`, "b.hcl": `origin "o" {}`})
	_, err := loadPath(dir)
	wantProblems(t, err, `b.hcl:1:1: origin "o" is already declared at `+filepath.Join(dir, "a.hcl:1:1"))
}

func TestAFolderWithoutPolicyFilesIsRefused(t *testing.T) {
	dir := folder(t, map[string]string{"policy.yaml": ""})
	if _, err := policy.Read(dir); err == nil {
		t.Error("the wrong folder loaded as an empty policy")
	}
}
