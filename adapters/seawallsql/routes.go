package seawallsql

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/seawall/seawall/adapters/seawallsql/internal/rowset"
	"github.com/seawall/seawall/adapters/seawallsql/internal/sqltext"
	"github.com/seawall/seawall/modules"
	"github.com/seawall/seawall/modules/lifetime"
	"github.com/seawall/seawall/modules/sqlrule"
)

// route is an endpoint or an origin, as statements see it.
type route struct {
	scope   modules.Scope
	rule    *sqlrule.Rule
	binding func() (modules.Binding, error)
	// notFound and empty are the lifetimes in the negative block, or zero.
	notFound, empty time.Duration
}

// routes is what one policy says of one database.
type routes struct {
	policy              *modules.Policy
	byEndpoint, byQuery map[string]*route
	// others takes the statements without an endpoint, unless it is nil.
	others *route
}

// table returns the routes of the policy in force.
func (d *database) table() *routes {
	table := d.routes.Load()
	if policy := d.runtime.Policy(); table == nil || table.policy != policy {
		table = d.newRoutes(policy)
		d.routes.Store(table)
	}
	return table
}

// route finds where a statement goes. Nil means straight to the database.
func (d *database) route(ctx context.Context, labels sqltext.Labels) (*route, error) {
	table := d.table()
	endpoint, _ := ctx.Value(endpointKey{}).(string)
	if endpoint == "" {
		endpoint = labels.Endpoint
	}
	if endpoint != "" {
		if r := table.byEndpoint[endpoint]; r != nil {
			return r, nil
		}
		return nil, fmt.Errorf("seawallsql: the statement asks for endpoint %q, which the policy does not have", endpoint)
	}
	if r := table.byQuery[labels.Query]; r != nil {
		return r, nil
	}
	d.unmatched.Add(1)
	return table.others, nil
}

func (d *database) newRoutes(policy *modules.Policy) *routes {
	table := &routes{policy: policy, byEndpoint: map[string]*route{}, byQuery: map[string]*route{}}
	for _, section := range policy.Endpoints {
		r := d.newRoute(section)
		table.byEndpoint[section.Scope.Endpoint] = r
		for _, name := range r.rule.Names {
			table.byQuery[name] = d.choose(name, table.byQuery[name], r)
		}
	}
	for _, section := range policy.Origins {
		if r := d.newRoute(section); r.rule.OtherQueries {
			table.others = d.choose("other_queries", table.others, r)
		}
	}
	return table
}

// choose settles a claim. A rule for this very database beats one for any, and
// otherwise the holder, who may be nil, keeps what it has.
func (d *database) choose(claim string, holder, rival *route) *route {
	switch {
	case rival.rule.Database != "" && rival.rule.Database != d.name:
	case holder == nil, holder.rule.Database == "" && rival.rule.Database != "":
		return rival
	case holder != rival && holder.rule.Database == rival.rule.Database:
		d.runtime.Logger().Warn("two sql blocks claim the same statements",
			"claim", claim, "used", holder.scope.String(), "ignored", rival.scope.String())
	}
	return holder
}

func (d *database) newRoute(section modules.Section) *route {
	r := &route{scope: section.Scope, rule: sqlrule.Default()}
	if rule, ok := modules.Find[*sqlrule.Rule](section.Modules); ok {
		r.rule = rule
	}
	if negative, ok := modules.Find[*lifetime.Negative](section.Modules); ok {
		r.notFound, r.empty = negative.NotFound, negative.Empty
	}
	// Not before the first statement: most endpoints have nothing to do with SQL.
	r.binding = sync.OnceValues(func() (modules.Binding, error) { return d.runtime.Attach(r.scope, rowsType) })
	return r
}

// reads reports whether a statement may be cached, shared and retried. Nobody
// has vouched for a SELECT without an endpoint, which may call any function.
func (r *route) reads(text string) bool {
	if r.scope.IsOrigin() || r.rule.Kind == sqlrule.KindWrite {
		return false
	}
	effect := sqltext.EffectOf(text)
	return effect == sqltext.Reads || effect == sqltext.Calls && r.rule.Kind == sqlrule.KindRead
}

var rowsType = modules.Type{
	Value:   reflect.TypeFor[*rowset.Result](),
	Shape:   rowset.Shape,
	Encode:  func(value any) ([]byte, error) { return value.(*rowset.Result).Encode() },
	Decode:  func(data []byte) (any, error) { return rowset.Decode(data) },
	Literal: func(json []byte) (any, error) { return rowset.Literal(json) },
	Size: func(value any) int {
		if result, ok := value.(*rowset.Result); ok {
			return result.Size()
		}
		return 0
	},
	Param:    func(arg any, name string) (string, bool) { return arg.(*statement).param(name) },
	Classify: Classify,
}
