package policy

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// An evaluator computes expressions. HCL's own would evaluate both arms of a
// conditional, quote values in its errors, rewrite passwords to Unicode NFC and
// let a value grow without limit.
type evaluator struct {
	text   map[string][]byte // by file name
	locals map[string]*local
	chain  []string // the locals being evaluated
	files  map[string]string
	spent  int

	problems Problems // for Resolve to report
	fatal    Problems // for Parse to report
}

func (e *evaluator) fail(at hcl.Range, format string, args ...any) (value, bool) {
	e.problems.add(positionOf(at), format, args...)
	return value{}, false
}

// spend counts one use of data against the limit for the whole policy.
func (e *evaluator) spend(at Position, data any) bool {
	if e.spent > maxValueBytes {
		return false
	}
	if e.spent += weight(data); e.spent > maxValueBytes {
		e.fatal.add(at, "the policy's values expand beyond the limit of %s", formatSize(maxValueBytes))
	}
	return e.spent <= maxValueBytes
}

// evaluate returns false once it has reported why there is no value.
func (e *evaluator) evaluate(expr hclsyntax.Expression) (value, bool) {
	uses, ok := e.check(expr)
	// Locals go first, so that the stack holds one expression at a time.
	for _, use := range uses {
		name, _ := localName(use)
		ok = e.settle(name, use.Range()) && ok
	}
	if !ok {
		return value{}, false
	}
	return e.eval(expr)
}

// check finds the mistakes that need no evaluation, so that one in the
// production arm of a conditional shows on a laptop too. It returns the uses of locals.
func (e *evaluator) check(expr hclsyntax.Expression) (uses []*hclsyntax.ScopeTraversalExpr, ok bool) {
	before := len(e.problems)
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.ScopeTraversalExpr:
			if name, ok := localName(node); !ok {
				// The word is not repeated: it may be a password without its quotes.
				e.fail(node.Range(), "unknown name: put text in double quotes, write a local as local.NAME, and a literal ${ as $${")
			} else if e.locals[name] == nil {
				e.fail(node.Range(), "unknown local %s%s", quote(name), suggest(e.problems, name, e.locals))
			} else {
				uses = append(uses, node)
			}
		case *hclsyntax.FunctionCallExpr:
			e.checkCall(node)
		case *hclsyntax.SplatExpr:
			e.fail(node.Range(), "splat expressions are not supported")
		}
		return nil
	})
	return uses, len(e.problems) == before
}

func (e *evaluator) eval(expr hclsyntax.Expression) (value, bool) {
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return e.literal(expr)
	case *hclsyntax.ParenthesesExpr:
		return e.eval(expr.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return e.eval(expr.Wrapped)
	case *hclsyntax.TemplateExpr:
		return e.template(expr)
	case *hclsyntax.TupleConsExpr:
		return e.list(expr.Exprs)
	case *hclsyntax.ObjectConsExpr:
		return e.object(expr)
	case *hclsyntax.ObjectConsKeyExpr:
		if word := hcl.ExprAsKeyword(expr.Wrapped); word != "" && !expr.ForceNonLiteral {
			return value{data: word}, true
		}
		return e.eval(expr.Wrapped)
	case *hclsyntax.ScopeTraversalExpr:
		name, _ := localName(expr)
		v := e.locals[name].value
		if !e.spend(positionOf(expr.Range()), v.data) {
			return value{}, false
		}
		return e.traverse(v, expr.Traversal[2:])
	case *hclsyntax.RelativeTraversalExpr:
		v, ok := e.eval(expr.Source)
		if !ok {
			return v, false
		}
		return e.traverse(v, expr.Traversal)
	case *hclsyntax.IndexExpr:
		collection, ok := e.eval(expr.Collection)
		key, keyOK := e.eval(expr.Key)
		if !ok || !keyOK {
			return value{}, false
		}
		return e.index(collection, key, expr.Key.Range())
	case *hclsyntax.ConditionalExpr:
		condition, ok := e.condition(expr.Condition)
		if !ok {
			return value{}, false
		}
		if condition {
			return e.eval(expr.TrueResult)
		}
		return e.eval(expr.FalseResult)
	case *hclsyntax.UnaryOpExpr:
		return e.unary(expr)
	case *hclsyntax.BinaryOpExpr:
		return e.binary(expr)
	case *hclsyntax.FunctionCallExpr:
		return e.call(expr)
	}
	return e.fail(expr.Range(), "this kind of expression is not supported")
}

func (e *evaluator) source(r hcl.Range) []byte { return r.SliceBytes(e.text[r.Filename]) }

func (e *evaluator) literal(expr *hclsyntax.LiteralValueExpr) (value, bool) {
	data := plain(expr.Val)
	switch data.(type) {
	case json.Number:
		// As written, so that version = 1.10 is not 1.1.
		if text := e.source(expr.Range()); json.Valid(text) && !bytes.ContainsAny(text, "eE") {
			data = json.Number(text)
		}
	case string:
		if data == placeholder {
			e.fatal.add(positionOf(expr.Range()),
				"%q marks a secret that was blanked when the policy was shown; put the real value back, or use env() or file()", placeholder)
			return value{}, false
		}
	}
	return value{data: data}, true
}

func plain(v cty.Value) any {
	switch {
	case v.IsNull() || !v.IsKnown():
		return nil
	case v.Type() == cty.Bool:
		return v.True()
	case v.Type() == cty.Number:
		exact, _ := v.AsBigFloat().Rat(nil)
		n, _ := number(exact)
		return n
	}
	return v.AsString()
}

func isHeredoc(source []byte) bool { return bytes.HasPrefix(source, []byte("<<")) }

func (e *evaluator) template(expr *hclsyntax.TemplateExpr) (value, bool) {
	parts, ok := e.list(expr.Parts)
	if !ok {
		return parts, false
	}
	var joined strings.Builder
	for i, part := range parts.data.([]any) {
		text, ok := asText(part)
		if !ok {
			return e.fail(expr.Parts[i].Range(), "only text, a number or a bool can be put in a string")
		}
		joined.WriteString(text)
	}
	text := joined.String()
	if isHeredoc(e.source(expr.Range())) {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	return value{text, parts.private}, true
}

func (e *evaluator) list(exprs []hclsyntax.Expression) (value, bool) {
	items, private, allOK := make([]any, len(exprs)), false, true
	for i, expr := range exprs {
		v, ok := e.eval(expr)
		items[i], private, allOK = v.data, private || v.private, allOK && ok
	}
	return value{items, private}, allOK
}

func (e *evaluator) object(expr *hclsyntax.ObjectConsExpr) (value, bool) {
	fields, private, allOK := map[string]any{}, false, true
	places := map[string]Position{}
	for _, item := range expr.Items {
		key, keyOK := e.eval(item.KeyExpr)
		v, ok := e.eval(item.ValueExpr)
		name, isText := asText(key.data)
		first, repeated := places[name]
		switch {
		case !keyOK:
			ok = false
		case !isText:
			_, ok = e.fail(item.KeyExpr.Range(), "an object's key must be text")
		case repeated:
			_, ok = e.fail(item.KeyExpr.Range(), "this key is already set at %s", first)
		default:
			fields[name], places[name] = v.data, positionOf(item.KeyExpr.Range())
		}
		private, allOK = private || key.private || v.private, allOK && ok
	}
	return value{fields, private}, allOK
}
