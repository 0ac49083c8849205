package policy_test

import (
	"strings"
	"testing"

	"github.com/seawall/seawall/internal/policy"
)

const secretive = `locals {
  stage    = "prod"
  password = "hunter2"
  urls     = { prod = "redis://:${local.password}@db", dev = ("hunter2") }
  # password = "hunter2"
}
store "redis" {
  url    = local.urls[local.stage] # the cache
  prefix = "shop"
}
admin {
  /* token = "hunter2" */
  token = local.stage == "prod" ? env("TEST_TOKEN", "hunter2") : ""
}
profile "unused" {
  sample {
    keys = ["a${2}", <<-KEY
      hunter2
    KEY
    ]
  }
}
`

const secretiveRedacted = `locals {
  stage    = "prod"
  password = "(secret)"
  urls     = { prod = "(secret)", dev = ("(secret)") }
  # password = "(secret)"
}
store "redis" {
  url    = local.urls[local.stage] # the cache
  prefix = "shop"
}
admin {
  /* token = "(secret)"*/
  token = local.stage == "prod" ? env("TEST_TOKEN", "(secret)") : ""
}
profile "unused" {
  sample {
    keys = ["(secret)", "(secret)"
    ]
  }
}
`

func redacted(t *testing.T, text string) string {
	t.Helper()
	file, err := policy.Parse(source(text))
	if err != nil {
		t.Fatal(err)
	}
	return string(file.Redacted()[0].Data)
}

func TestRedactedBlanksWhatReachesASecretAndNothingElse(t *testing.T) {
	equal(t, redacted(t, secretive), secretiveRedacted)
	windows := strings.NewReplacer("\n", "\r\n")
	equal(t, redacted(t, "\ufeff"+windows.Replace(secretive)), "\ufeff"+windows.Replace(secretiveRedacted))
}

func TestRedactedBlanksWhatItDoesNotUnderstand(t *testing.T) {
	got := redacted(t, "admin { tokn = \"hunter2\" }\nstore \"other\" { url = hunter2 }\nlocals { a = 1 }\nlocals { a = \"hunter2\" }")
	equal(t, strings.Count(got, "(secret)"), 3)
}

func TestABlankedSecretCannotBePutBack(t *testing.T) {
	for _, text := range []string{
		`admin { token = "hunter2" }`,
		`admin { token = env("TEST_TOKEN", "hunter2") }`,
		"locals { a = \"hunter2\" }\nadmin { token = \"${local.a}\" }",
	} {
		_, err := policy.Parse(source(redacted(t, text)))
		wantProblems(t, err, "put the real value back")
	}
}

func TestAPolicyWhoseSecretsComeFromOutsideCanBePutBack(t *testing.T) {
	t.Setenv("TEST_REDIS_URL", "redis://:hunter2@db")
	p := mustLoad(t, redacted(t, shop))
	equal(t, string(p.Stores[0].Module.(*redis).URL), "redis://:hunter2@db")
}

func TestNoMessageShowsASecretOrAValueFromOutside(t *testing.T) {
	t.Setenv("TEST_SECRET", "bad-hunter2")
	t.Setenv("TEST_NUMBER", "22222")
	policies := []string{
		`store "redis" { url = "bad-hunter2" }`,
		`store "redis" { url = env("TEST_SECRET") }`,
		`admin { token = hunter2 }`,
		`admin { token = 22222 }`,
		`admin { token = 2hunter2 }`,
		`admin { token = "a" hunter2 }`,
		`admin { token = “hunter2” }`,
		`admin { token = "hunter2 }`,
		`admin { token = "a${hunter2}" }`,
		`admin { token = "a%{hunter2}" }`,
		`admin { token = "a${ x hunter2}" }`,
		"admin {\ntoken = \"a\"\nhunter2\n}",
		`admin { tokn = "hunter2" }`,
		`endpoint "e" { origin = env("TEST_SECRET") }`,
		`endpoint "e" { use = [env("TEST_SECRET")] }`,
		inSample(`wait = env("TEST_NUMBER") + 0`),
		inSample(`waits = { (env("TEST_SECRET")) = 1 }`),
		inSample(`text = { a = 1 }[env("TEST_SECRET")]`),
		inSample(`text = env(env("TEST_SECRET"))`),
		inSample(`text = file("${env("TEST_SECRET")}.txt")`),
	}
	for _, name := range []string{"flag", "text", "count", "ratio", "wait", "size", "address", "waits", "serve"} {
		policies = append(policies, "locals { a = env(\"TEST_SECRET\") }\n"+inSample(name+" = local.a"))
	}
	for _, text := range policies {
		if _, err := load(text); err == nil || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "22222") {
			t.Errorf("%s\ngave %v", text, err)
		}
	}
}

func TestRedactedBlanksASecretThatIsOnlyInAComment(t *testing.T) {
	for _, text := range []string{
		"admin {\n# token = \"hunter2\"\n}",
		"/*\nstore \"redis\" {\nurl = \"redis://:hunter2@db\"\n}\n*/",
		"# sample { keys = [\"hunter2\"] }",
	} {
		if got := redacted(t, text); strings.Contains(got, "hunter2") {
			t.Errorf("the secret shows in\n%s", got)
		}
	}
}
