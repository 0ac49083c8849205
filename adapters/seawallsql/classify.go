package seawallsql

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"strings"

	"github.com/seawall/seawall"
	"github.com/seawall/seawall/modules"
)

// Classify says what a database's error means. Mistakes in a statement or its
// arguments, and broken constraints, are permanent. Lost connections and a lack
// of resources are failures of the origin. For the rest it returns zero, which
// makes them failures too unless the caller had given up.
//
// It knows errors that have a SQLSTATE (pgx, lib/pq, MySQL) or SQLite's result
// code. [Wrap] uses it by itself. For a loader on a driver's own API, pass it to
// [seawall.WithClassifier].
func Classify(err error) seawall.Outcome {
	switch {
	case err == nil, errors.Is(err, modules.ErrRefused), modules.IsPermanent(err):
		return 0
	case errors.Is(err, sql.ErrNoRows):
		return modules.OutcomeNotFound
	case errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrConnDone):
		return modules.OutcomeFailed
	case errors.Is(err, sql.ErrTxDone):
		return modules.OutcomePermanent
	}
	if state := sqlState(err); state != "" {
		return classifyState(state)
	}
	if e, ok := errors.AsType[sqliteError](err); ok {
		return classifySQLite(e.Code())
	}
	if badArguments.MatchString(err.Error()) {
		return modules.OutcomePermanent
	}
	return 0
}

type (
	stateError interface {
		error
		SQLState() string
	}
	sqliteError interface {
		error
		Code() int
	}
)

var (
	// MySQL's driver shows its SQLSTATE through no method.
	mysqlState = regexp.MustCompile(`\bError \d+ \(([0-9A-Z]{5})\): `)

	// These errors of package sql, pgx and SQLite have no type. As failures, they
	// would let anyone who can supply an argument open the breaker.
	badArguments = regexp.MustCompile(`sql: converting argument|expected \d+ arguments, got|mismatched param and argument count|` +
		`failed to encode args|missing (named )?argument|can't scan into dest|sql: Scan error`)
)

// sqlState returns the five characters of an error's SQLSTATE, or "".
func sqlState(err error) string {
	if e, ok := errors.AsType[stateError](err); ok && len(e.SQLState()) == 5 {
		return e.SQLState()
	}
	if match := mysqlState.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return ""
}

func classifyState(state string) seawall.Outcome {
	switch state {
	case "57014": // cancelled, either by the caller or by statement_timeout
		return 0
	case "25P03", "25P04": // the server ended a transaction that took too long
		return modules.OutcomeFailed
	case "55000", "55P03": // an object in the wrong state; NOWAIT met a lock
		return modules.OutcomePermanent
	}
	switch state[:2] {
	case "0A", // not supported
		"20", "21", "22", "23", "27", "2B", "44", // data and constraints
		"24", "25", "26", "2D", "34", "3B", // cursors, transactions and savepoints misused
		"2F", "45", "P0", // raised by a routine
		"3F", "42", "54": // syntax, names, privileges, a statement too complex
		return modules.OutcomePermanent
	case "08", "28", "3D", // cannot connect or log in
		"40",                   // lost a conflict, so another try may work
		"53", "57", "58", "XX": // out of resources, shutting down, broken
		return modules.OutcomeFailed
	}
	return 0
}

func classifySQLite(code int) seawall.Outcome {
	switch code & 0xff { // an extended code holds its primary code here
	case 1, 18, 19, 20, 23, 25: // ERROR, TOOBIG, CONSTRAINT, MISMATCH, AUTH, RANGE
		return modules.OutcomePermanent
	case 5, 6, 7, 10, 11, 13, 14: // BUSY, LOCKED, NOMEM, IOERR, CORRUPT, FULL, CANTOPEN
		return modules.OutcomeFailed
	}
	return 0
}

// isConflict reports a deadlock or a serialization failure. In a transaction
// that is the work of a healthy database, and the application's to retry.
func isConflict(err error) bool { return err != nil && strings.HasPrefix(sqlState(err), "40") }
