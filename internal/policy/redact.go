package policy

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/seawall/seawall/modules"
)

// Redacted returns the text of the policy with every literal that can reach a
// secret setting replaced by "(secret)", which [Parse] refuses to use.
func (f *File) Redacted() []Source {
	sources := slices.Clone(f.redacted)
	for i := range sources {
		sources[i].Data = bytes.Clone(sources[i].Data)
	}
	return sources
}

// A redactor follows values backwards, from secret settings to literals.
type redactor struct {
	locals  map[string]*local
	pending []hclsyntax.Expression
	seen    map[string]bool
	blanks  map[string][]hcl.Range // by file name
}

func (p *parser) redact(sources []Source) []Source {
	r := redactor{locals: p.locals, seen: map[string]bool{}, blanks: map[string][]hcl.Range{}}
	names := secretNames()
	for _, a := range p.secrets {
		r.follow(a.Expr)
		names[a.Name] = true
	}
	for len(r.pending) > 0 {
		expr := r.pending[0]
		r.pending = r.pending[1:]
		r.visit(expr)
	}
	for name := range r.seen {
		names[name] = true
	}
	redacted := make([]Source, len(sources))
	for i, src := range sources {
		ranges := slices.Concat(r.blanks[src.Name], commentedOut(src, names))
		redacted[i] = Source{Name: src.Name, Data: blank(src.Data, ranges)}
	}
	return redacted
}

// secretNames are the secret settings of every known block, since a comment may
// hold one that the policy does not set.
func secretNames() map[string]bool {
	all := fieldsOf(newAdmin())
	for _, kind := range modules.Stores() {
		defaults, _ := modules.LookupStore(kind)
		all = append(all, fieldsOf(defaults())...)
	}
	for _, name := range modules.Blocks() {
		module, _ := modules.Lookup(name)
		all = append(all, fieldsOf(module.Defaults())...)
	}
	names := map[string]bool{}
	for _, f := range all {
		if f.isSecret() {
			names[f.name] = true
		}
	}
	return names
}

func (r *redactor) follow(exprs ...hclsyntax.Expression) { r.pending = append(r.pending, exprs...) }

func (r *redactor) hide(expr hclsyntax.Expression) {
	at := expr.Range()
	r.blanks[at.Filename] = append(r.blanks[at.Filename], at)
}

// visit leaves alone what only chooses a value: conditions, keys, and the names
// of variables and files.
func (r *redactor) visit(expr hclsyntax.Expression) {
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		if !expr.Val.IsNull() && !expr.Val.RawEquals(cty.StringVal("")) {
			r.hide(expr)
		}
	case *hclsyntax.TemplateExpr:
		if slices.ContainsFunc(expr.Parts, isText) {
			r.hide(expr)
		}
		r.follow(expr.Parts...)
	case *hclsyntax.TemplateWrapExpr:
		r.follow(expr.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		r.follow(expr.Expression)
	case *hclsyntax.ConditionalExpr:
		r.follow(expr.TrueResult, expr.FalseResult)
	case *hclsyntax.TupleConsExpr:
		r.follow(expr.Exprs...)
	case *hclsyntax.ObjectConsExpr:
		for _, item := range expr.Items {
			r.follow(item.ValueExpr)
		}
	case *hclsyntax.IndexExpr:
		r.follow(expr.Collection)
	case *hclsyntax.RelativeTraversalExpr:
		r.follow(expr.Source)
	case *hclsyntax.UnaryOpExpr:
		r.follow(expr.Val)
	case *hclsyntax.BinaryOpExpr:
		r.follow(expr.LHS, expr.RHS)
	case *hclsyntax.FunctionCallExpr:
		if (expr.Name == "env" || expr.Name == "file") && len(expr.Args) > 0 {
			r.follow(expr.Args[1:]...)
		} else {
			r.follow(expr.Args...)
		}
	case *hclsyntax.ScopeTraversalExpr:
		if name, _ := localName(expr); r.locals[name] == nil {
			r.hide(expr)
		} else if !r.seen[name] {
			r.seen[name] = true
			r.follow(r.locals[name].attribute.Expr)
		}
	default:
		r.hide(expr)
	}
}

func isText(part hclsyntax.Expression) bool {
	literal, ok := part.(*hclsyntax.LiteralValueExpr)
	return ok && literal.Val.Type() == cty.String && literal.Val.AsString() != ""
}

var assignmentPattern = regexp.MustCompile(`([\w-]+)[ \t]*=[ \t]*`)

// commentedOut finds the values in comments such as # token = "the old one".
func commentedOut(src Source, names map[string]bool) []hcl.Range {
	var ranges []hcl.Range
	tokens, _ := hclsyntax.LexConfig(src.Data, src.Name, hcl.InitialPos) // it has been parsed
	for _, token := range tokens {
		if token.Type != hclsyntax.TokenComment {
			continue
		}
		start := token.Range.Start.Byte
		for line := range bytes.Lines(bytes.TrimSuffix(token.Bytes, []byte("*/"))) {
			for _, m := range assignmentPattern.FindAllSubmatchIndex(line, -1) {
				if names[string(line[m[2]:m[3]])] {
					end := start + len(bytes.TrimRight(line, "\r\n"))
					ranges = append(ranges, hcl.Range{Start: hcl.Pos{Byte: start + m[1]}, End: hcl.Pos{Byte: end}})
					break
				}
			}
			start += len(line)
		}
	}
	return ranges
}

// blank replaces each range of text, except those inside another.
func blank(text []byte, ranges []hcl.Range) []byte {
	slices.SortFunc(ranges, func(a, b hcl.Range) int {
		return cmp.Or(cmp.Compare(a.Start.Byte, b.Start.Byte), cmp.Compare(b.End.Byte, a.End.Byte))
	})
	out, done := make([]byte, 0, len(text)), 0
	for _, r := range ranges {
		if r.Start.Byte >= done {
			out = strconv.AppendQuote(append(out, text[done:r.Start.Byte]...), placeholder)
		}
		done = max(done, r.End.Byte)
	}
	return append(out, text[done:]...)
}
