package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/seawall/seawall/internal/admin/api"
	"github.com/seawall/seawall/internal/control"
	"github.com/seawall/seawall/modules"
)

// maxBody is also the limit of a policy.
const maxBody = 1 << 20

var errTooLarge = failf(http.StatusRequestEntityTooLarge, "the body is larger than the limit of 1 MiB")

// failure is an error that knows its status.
type failure struct {
	status int
	error
}

func failf(status int, format string, args ...any) error {
	return failure{status, fmt.Errorf(format, args...)}
}

func statusOf(err error) int {
	if f, ok := errors.AsType[failure](err); ok {
		return f.status
	}
	_, unknown := errors.AsType[control.UnknownError](err)
	switch {
	case unknown:
		return http.StatusNotFound
	case errors.Is(err, control.ErrChanged):
		return http.StatusPreconditionFailed
	case errors.Is(err, control.ErrNoFile):
		return http.StatusConflict
	case errors.Is(err, modules.ErrClosed):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// document is a reply other than JSON with status 200.
type document struct {
	status int
	header map[string]string
	body   []byte
}

func jsonDocument(status int, value any) document {
	body, err := json.Marshal(value)
	if err != nil { // a module has reported NaN, say
		return jsonDocument(http.StatusInternalServerError, api.Error{Message: err.Error()})
	}
	return document{status, map[string]string{"Content-Type": "application/json"}, append(body, '\n')}
}

func errorReply(err error) document {
	d := jsonDocument(statusOf(err), api.Error{Message: strings.TrimPrefix(err.Error(), "seawall: ")})
	if d.status == http.StatusUnauthorized {
		d.header["WWW-Authenticate"] = "Bearer"
	}
	return d
}

func send(w http.ResponseWriter, reply any) {
	d, ok := reply.(document)
	if !ok {
		d = jsonDocument(http.StatusOK, reply)
	}
	for name, value := range d.header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(d.status)
	_, _ = w.Write(d.body) // the caller has gone
}

func (r *request) body() ([]byte, error) {
	if r.ContentLength > maxBody {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the body was cut short: %w", err)
	case len(body) > maxBody:
		return nil, errTooLarge
	}
	return body, nil
}

// decode reads a JSON object, whatever the Content-Type, so that curl -d works.
func (r *request) decode(into any, example string) error {
	body, err := r.body()
	if err != nil {
		return err
	}
	if err := decodeObject(bytes.TrimPrefix(body, []byte("\ufeff")), into); err != nil {
		return fmt.Errorf("the body must be a JSON object such as %s, but %w", example, err)
	}
	return nil
}

func decodeObject(body []byte, into any) error {
	if !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 {
		return errors.New("it is not UTF-8")
	}
	d := json.NewDecoder(bytes.NewReader(body))
	d.DisallowUnknownFields()
	err := d.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return errors.New("it is not an object")
		}
		return fmt.Errorf("%q holds a value of the wrong type (%s)", wrong.Field, wrong.Value)
	}
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it is empty")
	case err != nil:
		return fmt.Errorf("it has a mistake: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	case len(bytes.TrimSpace(body[d.InputOffset():])) > 0:
		return errors.New("something follows it")
	}
	return nil
}
