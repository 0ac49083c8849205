package seawallsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/seawall/seawall/adapters/seawallsql/internal/sqltext"
)

// statement is one query or command, with its arguments and its way.
type statement struct {
	db   *database
	text string
	args []any
	// one says that sqlc expects exactly one row.
	one bool
	// route is nil if the policy has nothing to say.
	route *route
}

func (d *database) statement(ctx context.Context, text string, values []driver.NamedValue) (*statement, error) {
	labels := sqltext.LabelsOf(text)
	r, err := d.route(ctx, labels)
	if err != nil {
		return nil, err
	}
	args := make([]any, len(values))
	for i, v := range values {
		if args[i] = v.Value; v.Name != "" {
			args[i] = sql.Named(v.Name, v.Value)
		}
	}
	return &statement{db: d, text: text, args: args, one: labels.One, route: r}, nil
}

// param fills a placeholder: a position from 1, a name that the policy gives to
// a position, or the name of an argument.
func (s *statement) param(name string) (string, bool) {
	position, err := strconv.Atoi(name)
	if err != nil {
		position = slices.Index(s.route.rule.Params, name) + 1
	}
	for i, arg := range s.args {
		named, isNamed := arg.(sql.NamedArg)
		if isNamed {
			arg = named.Value
		}
		if i+1 == position || position == 0 && isNamed && named.Name == name {
			return spell(arg)
		}
		// As in pgx.NamedArgs.
		if m := reflect.ValueOf(arg); position == 0 && m.Kind() == reflect.Map && m.Type().Key() == reflect.TypeFor[string]() {
			if v := m.MapIndex(reflect.ValueOf(name)); v.IsValid() {
				return spell(v.Interface())
			}
		}
	}
	return "", false
}

// spell writes an argument as it would stand in a tag, so that a read and a
// write agree whether they pass 7, "7" or a pointer to either.
func spell(arg any) (string, bool) {
	value, err := driver.DefaultParameterConverter.ConvertValue(arg)
	if err != nil {
		value = arg
	}
	switch v := value.(type) {
	case nil:
		return "null", true
	case string:
		return v, true
	case []byte:
		return string(v), true
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano), true
	case bool, int64, uint64, float64:
		return fmt.Sprint(v), true
	case encoding.TextMarshaler:
		text, err := v.MarshalText()
		return string(text), err == nil
	}
	return "", false
}
