package assembly

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	maxProblems     = 50
	maxMessageBytes = 1000
)

// Position is a place in a file. Lines and columns count from 1.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Problem is one reason to refuse a file.
type Problem struct {
	At      Position
	Message string
}

// Problems are a file's first 50 problems in file order, and then a note if it has more.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = fmt.Sprintf("%s: %s", p.At, p.Message)
	}
	return strings.Join(lines, "\n")
}

func (ps *Problems) add(at Position, format string, args ...any) {
	message := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " ")
	if len(message) > maxMessageBytes {
		message = strings.ToValidUTF8(message[:maxMessageBytes], "") + "…"
	}
	*ps = append(*ps, Problem{at, message})
}

func problem(at Position, format string, args ...any) (ps Problems) {
	ps.add(at, format, args...)
	return ps
}

// tidy sorts and bounds the problems, and drops the repeats that aliases cause.
func (ps Problems) tidy() Problems {
	slices.SortFunc(ps, func(a, b Problem) int {
		return cmp.Or(a.At.Line-b.At.Line, a.At.Column-b.At.Column, strings.Compare(a.Message, b.Message))
	})
	if ps = slices.Compact(ps); len(ps) > maxProblems {
		ps = ps[:maxProblems+1]
		ps[maxProblems].Message = fmt.Sprintf("there are more problems from here on; only the first %d are shown", maxProblems)
	}
	return ps
}
