package policy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func (e *evaluator) checkCall(call *hclsyntax.FunctionCallExpr) {
	count := len(call.Args)
	switch call.Name {
	case "env":
		if count < 1 || count > 2 || call.ExpandFinal {
			e.fail(call.Range(), `write env("NAME") or env("NAME", default)`)
		}
	case "file":
		if count != 1 || call.ExpandFinal {
			e.fail(call.Range(), `write file("path")`)
		}
	default:
		e.fail(call.Range(), "unknown function %s%s", quote(call.Name), choices(call.Name, []string{"env", "file"}))
	}
}

func (e *evaluator) call(call *hclsyntax.FunctionCallExpr) (value, bool) {
	argument, ok := e.eval(call.Args[0])
	if !ok {
		return argument, false
	}
	name, ok := argument.data.(string)
	if !ok || name == "" {
		return e.fail(call.Args[0].Range(), "%s() needs a name, as text", call.Name)
	}
	shown := argument.show(name)

	var text string
	if call.Name == "file" {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(call.Range().Filename), name)
		}
		var err error
		if text, err = e.readFile(name); err != nil {
			return e.fail(call.Range(), "cannot read file %s: %v", shown, err)
		}
	} else if text = os.Getenv(name); text == "" {
		// Empty counts as unset: deployment tools turn a missing secret into "".
		if len(call.Args) == 1 {
			return e.fail(call.Range(), "environment variable %s is not set, or is empty; set it, or give env() a default", shown)
		}
		return e.eval(call.Args[1])
	}
	return value{text, true}, e.spend(positionOf(call.Range()), text)
}

// readFile's errors leave out the path, which may itself be private.
func (e *evaluator) readFile(path string) (string, error) {
	if text, ok := e.files[path]; ok || e.spent > maxValueBytes {
		return text, nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file") // a pipe could block for ever
	}
	data, err := readAtMost(path, maxFileBytes)
	if errors.Is(err, errTooLarge) {
		return "", errors.New("it is larger than the limit of " + formatSize(maxFileBytes))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", failure.Err
	}
	if isUTF16(data) {
		return "", errors.New("it is UTF-16 or binary; save it as UTF-8")
	}
	e.files[path] = strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	return e.files[path], err
}
