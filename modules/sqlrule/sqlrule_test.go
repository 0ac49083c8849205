package sqlrule_test

import (
	"strings"
	"testing"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/modules/sqlrule"
)

func TestMistakesNameTheirSetting(t *testing.T) {
	for _, c := range []struct{ place, setting, want string }{
		{"endpoint", `name = "GetProduct :one"`, "name takes a query's name alone"},
		{"endpoint", `name = ["A", ""]`, "name takes a query's name alone"},
		{"endpoint", `params = ["id", "", "", "id"]`, `params has "id" twice`},
		{"endpoint", `params = ["2"]`, "numbers stand for positions"},
		{"endpoint", `other_queries = true`, "other_queries belongs in an origin"},
		{"origin", `name = "GetProduct"`, "name belongs in an endpoint"},
		{"origin", `kind = "read"`, "kind belongs in an endpoint"},
	} {
		client, err := seawall.New("test.hcl", []byte(c.place+" \"x\" {\n sql { "+c.setting+" }\n}"))
		if err == nil {
			client.Close()
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s in an %s: got %v, want %q", c.setting, c.place, err, c.want)
		}
	}
}

func TestExplanationListsTheQueries(t *testing.T) {
	rule := sqlrule.Default()
	rule.Names, rule.Database = []string{"A", "B"}, "shop"
	if does := rule.Explain().Does; !strings.Contains(does, `of database "shop" named A, B.`) {
		t.Errorf("got %q", does)
	}
}
