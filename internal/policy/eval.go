package policy

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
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

type local struct {
	attribute *hclsyntax.Attribute
	value     value
	done, ok  bool
}

func (e *evaluator) fail(at hcl.Range, format string, args ...any) (value, bool) {
	e.problems.add(positionOf(at), format, args...)
	return value{}, false
}

// suggest stops once nobody will read the answer, since each search takes time
// in proportion to the policy.
func suggest[T any](problems Problems, word string, known map[string]T) string {
	if len(problems) > maxProblems {
		return ""
	}
	return DidYouMean(word, slices.Sorted(maps.Keys(known)))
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
	if !e.check(expr) {
		return value{}, false
	}
	return e.eval(expr)
}

// check finds the mistakes that need no evaluation, so that one in the
// production arm of a conditional shows on a laptop too.
func (e *evaluator) check(expr hclsyntax.Expression) bool {
	before := len(e.problems)
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.ScopeTraversalExpr:
			if name, ok := localName(node); !ok {
				// The word is not repeated: it may be a password without its quotes.
				e.fail(node.Range(), "text needs double quotes, and a local is written local.NAME")
			} else if e.locals[name] == nil {
				e.fail(node.Range(), "unknown local %s%s", quote(name), suggest(e.problems, name, e.locals))
			}
		case *hclsyntax.FunctionCallExpr:
			e.checkCall(node)
		case *hclsyntax.SplatExpr:
			e.fail(node.Range(), "splat expressions are not supported")
		}
		return nil
	})
	return len(e.problems) == before
}

func localName(expr *hclsyntax.ScopeTraversalExpr) (string, bool) {
	if len(expr.Traversal) < 2 || expr.Traversal.RootName() != "local" {
		return "", false
	}
	step, ok := expr.Traversal[1].(hcl.TraverseAttr)
	return step.Name, ok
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
		v, ok := e.local(name, expr.Range())
		if !ok || !e.spend(positionOf(expr.Range()), v.data) {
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

func (e *evaluator) local(name string, usedAt hcl.Range) (value, bool) {
	l := e.locals[name]
	if l.done {
		return l.value, l.ok
	}
	if loop := cycle(e.chain, name); loop != "" {
		return e.fail(usedAt, "locals form a cycle: %s", loop)
	}
	if len(e.chain) >= maxChain {
		e.fatal.add(positionOf(usedAt), "locals use each other more deeply than the limit of %d", maxChain)
		return value{}, false
	}
	e.chain = append(e.chain, name)
	l.value, l.ok = e.evaluate(l.attribute.Expr)
	l.done = true
	e.chain = e.chain[:len(e.chain)-1]
	return l.value, l.ok
}

// cycle spells the loop that next would close, or returns "".
func cycle(chain []string, next string) string {
	start := slices.Index(chain, next)
	if start < 0 {
		return ""
	}
	return strings.Join(chain[start:], " -> ") + " -> " + next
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
