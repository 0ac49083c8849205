package policy

import (
	"encoding/json"
	"math/big"
	"reflect"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func (e *evaluator) condition(expr hclsyntax.Expression) (b, ok bool) {
	v, ok := e.eval(expr)
	if !ok {
		return false, false
	}
	if b, ok = asBool(v.data); !ok {
		e.fail(expr.Range(), "a condition must be true or false")
	}
	return b, ok
}

func (e *evaluator) unary(expr *hclsyntax.UnaryOpExpr) (value, bool) {
	if expr.Op == hclsyntax.OpLogicalNot {
		b, ok := e.condition(expr.Val)
		return value{data: !b}, ok
	}
	v, ok := e.eval(expr.Val)
	if !ok {
		return v, false
	}
	return e.arithmetic(hclsyntax.OpSubtract, value{data: json.Number("0")}, v, expr.Range())
}

func (e *evaluator) binary(expr *hclsyntax.BinaryOpExpr) (value, bool) {
	if expr.Op == hclsyntax.OpLogicalAnd || expr.Op == hclsyntax.OpLogicalOr {
		b, ok := e.condition(expr.LHS)
		if ok && b == (expr.Op == hclsyntax.OpLogicalAnd) {
			b, ok = e.condition(expr.RHS)
		}
		return value{data: b}, ok
	}
	left, ok := e.eval(expr.LHS)
	right, rightOK := e.eval(expr.RHS)
	if !ok || !rightOK {
		return value{}, false
	}
	if expr.Op == hclsyntax.OpEqual || expr.Op == hclsyntax.OpNotEqual {
		return value{data: equal(left.data, right.data) == (expr.Op == hclsyntax.OpEqual)}, true
	}
	return e.arithmetic(expr.Op, left, right, expr.Range())
}

// equal reads text as a number or a bool if the other side is one, because
// env() has only text to give.
func equal(a, b any) bool {
	if _, isText := a.(string); isText {
		a, b = b, a
	}
	switch a := a.(type) {
	case json.Number:
		x, xOK := asNumber(a)
		y, yOK := asNumber(b)
		return xOK && yOK && x.Cmp(y) == 0
	case bool:
		y, ok := asBool(b)
		return ok && a == y
	}
	return reflect.DeepEqual(a, b)
}

func (e *evaluator) arithmetic(op *hclsyntax.Operation, left, right value, at hcl.Range) (value, bool) {
	x, xOK := asNumber(left.data)
	y, yOK := asNumber(right.data)
	if !xOK || !yOK {
		return e.fail(at, `this operator needs numbers; join text with "${a}${b}"`)
	}
	if y.Sign() == 0 && (op == hclsyntax.OpDivide || op == hclsyntax.OpModulo) {
		return e.fail(at, "division by zero")
	}
	switch op {
	case hclsyntax.OpLessThan:
		return value{data: x.Cmp(y) < 0}, true
	case hclsyntax.OpLessThanOrEqual:
		return value{data: x.Cmp(y) <= 0}, true
	case hclsyntax.OpGreaterThan:
		return value{data: x.Cmp(y) > 0}, true
	case hclsyntax.OpGreaterThanOrEqual:
		return value{data: x.Cmp(y) >= 0}, true
	case hclsyntax.OpAdd:
		x.Add(x, y)
	case hclsyntax.OpSubtract:
		x.Sub(x, y)
	case hclsyntax.OpMultiply:
		x.Mul(x, y)
	case hclsyntax.OpDivide:
		x.Quo(x, y)
	case hclsyntax.OpModulo:
		times := new(big.Rat).Quo(x, y)
		times.SetInt(new(big.Int).Quo(times.Num(), times.Denom()))
		x.Sub(x, times.Mul(times, y))
	}
	n, ok := number(x)
	if !ok {
		return e.fail(at, "the result is beyond the limits for a number")
	}
	return value{n, left.private || right.private}, true
}

func (e *evaluator) traverse(v value, steps hcl.Traversal) (value, bool) {
	for _, step := range steps {
		var key value
		switch step := step.(type) {
		case hcl.TraverseAttr:
			key.data = step.Name
		case hcl.TraverseIndex:
			key.data = plain(step.Key)
		}
		var ok bool
		if v, ok = e.index(v, key, step.SourceRange()); !ok {
			return v, false
		}
	}
	return v, true
}

func (e *evaluator) index(collection, key value, at hcl.Range) (value, bool) {
	name, _ := asText(key.data)
	switch data := collection.data.(type) {
	case map[string]any:
		if item, ok := data[name]; ok {
			return value{item, collection.private}, true
		}
		if key.private {
			return e.fail(at, "the object has no such key; the key came from env() or file()")
		}
		if collection.private {
			return e.fail(at, "the object has no key %s", quote(name))
		}
		return e.fail(at, "the object has no key %s%s", quote(name), suggest(e.problems, name, data))
	case []any:
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(data) {
			return value{data[i], collection.private}, true
		}
		return e.fail(at, "the index must be a whole number below %d, the length of the list", len(data))
	}
	return e.fail(at, "only a list or an object has items")
}
