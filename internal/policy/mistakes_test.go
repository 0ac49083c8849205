package policy_test

import (
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/seawall/seawall/internal/policy"
)

func TestMistakesComeBackAllAtOnce(t *testing.T) {
	p, err := load(`origin "catalog" {
  ttl { fresh = "1m" }
}
endpoint "a" {
  origin = "catalgo"
  ttl { frehs = "5m" }
  braker {}
  sample {}
}
endpoint "b" {
  ttl {
    fresh  = 0
    jitter = 2
  }
}
endpoint "sound" {
  origin = "catalog"
}
admin { token = env("TEST_MISSING") }
`)
	wantProblems(t, err,
		`p.hcl:2:3: origin "catalog": block "ttl" belongs in an endpoint`,
		`p.hcl:5:3: endpoint "a": unknown origin "catalgo"; did you mean "catalog"?`,
		`p.hcl:6:9: endpoint "a": ttl: unknown setting "frehs"; did you mean "fresh"?`,
		`p.hcl:7:3: endpoint "a": unknown block "braker"; did you mean "breaker"?`,
		`p.hcl:12:5: endpoint "b": ttl: fresh must be above 0`,
		`p.hcl:13:5: endpoint "b": ttl: jitter must be below 1`,
		`p.hcl:19:17: environment variable "TEST_MISSING" is not set`)

	// What is sound is still there for the engine to check.
	equal(t, p.Origins[0].Faulty, true)
	equal(t, p.Endpoints[0].Faulty, true)
	equal(t, p.Endpoints[0].Scope.Origin, "")
	equal(t, len(p.Endpoints[0].Blocks), 1)
	equal(t, p.Endpoints[1].Faulty, true)
	equal(t, p.Endpoints[2].Faulty, false)
}

func TestAMistakeInAProfileIsToldOnce(t *testing.T) {
	p, err := load(`profile "p" {
  origin = "nowhere"
  breaker { min_calls = "many" }
  ttl { fresh = 0 }
}
profile "unused" { idempotant = true }
endpoint "a" { use = "p" }
endpoint "b" { use = "p" }
`)
	wantProblems(t, err, ":2:3: ", `:3:13: profile "p": breaker: min_calls must be a number`, ":4:9: ", `did you mean "idempotent"?`)
	equal(t, p.Endpoints[1].Faulty, true)
}

func TestMistakesInASetting(t *testing.T) {
	for written, want := range map[string]string{
		`wait = 300`:                      `write wait = "300s"`,
		`wait = "300"`:                    `write wait = "300s"`,
		`wait = 5m`:                       `write wait = "5m"`,
		`wait = 1h30m`:                    `write wait = "1h30m"`,
		`size = 64MB`:                     `write size = "64MB"`,
		`wait = "5 minutes"`:              `must be a duration such as`,
		`wait = "-5m"`:                    `must not be negative`,
		`wait = -5`:                       `must not be negative`,
		`wait = "999999d"`:                `is too large`,
		`size = "64M"`:                    `must be a size such as`,
		`size = "9999999999TiB"`:          `is too large`,
		`count = -1`:                      `must not be negative`,
		`count = 1.5`:                     `must be a whole number`,
		`count = 1e30`:                    `is too large`,
		`ratio = "NaN"`:                   `must be a number`,
		`ratio = "1e999999999"`:           `must be a number`,
		`flag = "yes"`:                    `must be true or false`,
		`text = ["a"]`:                    `must be text`,
		`key = 0012`:                      `must be text`,
		`words = ["a", null]`:             `words item 2 must be text`,
		`waits = { a = true }`:            `waits item "a" must be a duration`,
		`waits = "1s"`:                    `must be an object`,
		`address = "nowhere"`:             `address is not valid: `,
		`serve = "at-once"`:               `must be "on_failure" or "at_once"; did you mean "at_once"?`,
		`serve = at_once`:                 `put text in double quotes`,
		`text = “a”`:                      `smart quotes`,
		`text = "a”`:                      `straight double quote`,
		`text = 'a'`:                      `Single quotes are not valid`,
		"text =\u00a0\"a\"":               `non-breaking space`,
		`text = "C:\dir"`:                 `write a backslash as \\`,
		"text = \"caf\xe9\"":              `UTF-8`,
		`text = "${[1]}!"`:                `can be put in a string`,
		`text = "a" + "b"`:                `join text with`,
		`count = 1 / 0`:                   `division by zero`,
		`count = 1e60 * 1e60`:             `beyond the limits for a number`,
		`count = 1 ? 2 : 3`:               `a condition must be true or false`,
		`count = [1][1]`:                  `below 1`,
		`count = { prod = 1 }.prd`:        `did you mean "prod"?`,
		`count = true ? 1 : local.absent`: `unknown local "absent"`,
		`text = getenv("A")`:              `did you mean "env"?`,
		`text = env()`:                    `write env("NAME")`,
		`text = file("absent")`:           `cannot read file "absent": `,
		`text = file(".")`:                `not a regular file`,
		`value = { a = 1, a = 2 }`:        `already set at p.hcl:3:11`,
		`value = [1][*]`:                  `splat expressions are not supported`,
		`value = [for x in [1] : x]`:      `for expressions are not supported`,
		`value = "%{if true}a%{endif}"`:   `write %%{ for a literal %{`,
		`value = [1, 2`:                   `a ] is missing`,
		`value { a = 1 }`:                 `make it a setting with =`,
		`zzz = 1`:                         `expected "flag", "text"`,
	} {
		t.Run(written, func(t *testing.T) {
			_, err := load(inSample(written))
			wantProblems(t, err, want)
			wantProblems(t, err, "p.hcl:3:")
		})
	}
}

func TestMistakesInStructure(t *testing.T) {
	for text, want := range map[string]string{
		`endpiont "e" {}`:                       `did you mean "endpoint"?`,
		`endpoint {}`:                           `write endpoint "NAME"`,
		`endpoint "a b" {}`:                     `not a valid name`,
		`endpoint "*" {}`:                       `not a valid name`,
		`endpoint ".." {}`:                      `not a valid name`,
		`endpoint "e" {`:                        `a } is missing`,
		`}`:                                     `closes nothing`,
		`breaker {}`:                            `belongs in an endpoint or an origin`,
		`fresh = "5m"`:                          `must be inside a block`,
		`store "reddis" {}`:                     `did you mean "redis"?`,
		`store "memcached" {}`:                  `imported?`,
		`endpoint "e" { ttl = "5m" }`:           `write ttl { ... }`,
		`endpoint "e" { mode = "cache-only" }`:  `did you mean "cache_only"?`,
		`origin "o" { mode = "bypass" }`:        `unknown setting "mode"`,
		`locals { a = local.a }`:                `locals form a cycle: a -> a`,
		`profile "a" { use = "a" }`:             `profiles form a cycle: a -> a`,
		"endpoint \"e\" {\nhedge {}\n}":         `imported?`,
		"endpoint \"e\" {\npool {}\n}":          `belongs in an origin`,
		"endpoint \"e\" {\nadmin {}\n}":         `belongs at the top level`,
		"endpoint \"e\" {\nttl {}\n}":           `p.hcl:2:1: endpoint "e": ttl: fresh is required`,
		"origin \"o\" {\npool \"x\" {}\n}":      `takes no label`,
		"origin \"o\" {\npool {}\npool {}\n}":   `p.hcl:3:1: origin "o": pool is already declared at p.hcl:2:1`,
		"# old\radmin {}\r":                     `CR alone`,
		"locals { a = <<E \nE\n}":               `not even a space`,
		"admin {}\nadmin {}":                    `p.hcl:2:1: admin is already declared at p.hcl:1:1`,
		"store \"redis\" {}\nstore redis {}":    `already declared at p.hcl:1:1`,
		"locals { a = 1 }\nlocals { a = 2 }":    `already declared at p.hcl:1:10`,
		"locals {\na = 1\na = 2\n}":             `already set at p.hcl:2`,
		"locals {\na = local.b\nb = local.a\n}": `a -> b -> a`,

		"profile \"base\" {}\nendpoint \"e\" { use = \"bsae\" }":            `did you mean "base"?`,
		"profile \"p\" {\nttl {}\n}\norigin \"o\" { use = \"p\" }":          `cannot use profile "p": block "ttl" belongs in an endpoint`,
		"profile \"p\" { idempotent = true }\norigin \"o\" { use = \"p\" }": `setting "idempotent" belongs in an endpoint`,
	} {
		t.Run(text, func(t *testing.T) {
			_, err := load(text)
			wantProblems(t, err, want)
		})
	}
}

func TestUTF16IsNamed(t *testing.T) {
	for _, start := range []string{"\ufeff", ""} {
		var data []byte
		for _, unit := range utf16.Encode([]rune(start + shop)) {
			data = append(data, byte(unit), byte(unit>>8))
		}
		_, err := load(string(data))
		wantProblems(t, err, "UTF-16")
	}
}

func TestSyntaxMistakesOfAllFilesComeTogether(t *testing.T) {
	_, err := policy.Parse(source(inSample("wait = 5m\nmaybe = 7d")), policy.Source{Name: "a.hcl", Data: []byte("admin")})
	wantProblems(t, err, "a.hcl:1:", "p.hcl:3:", "p.hcl:4:")
}

func TestAFloodOfMistakesIsCutShort(t *testing.T) {
	_, err := load(strings.Repeat("nonsense {}\n", 500))
	lines := strings.Split(err.Error(), "\n")
	equal(t, len(lines), 101)
	equal(t, lines[100], "p.hcl:101:1: more mistakes follow; only the first 100 are shown")
}
