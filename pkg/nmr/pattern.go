package nmr

import (
	"fmt"
	"slices"
)

// Pattern says which answers an exchange allows.
type Pattern uint8

const (
	// InOut is answered by a reply, a fault or an error.
	InOut Pattern = iota
	// InOnly is a send: it ends in done or an error.
	InOnly
	// RobustInOnly is answered by done, a fault or an error.
	RobustInOnly
	// InOptionalOut is answered by done, a reply, a fault or an error, and the
	// consumer may in turn answer a reply with a fault.
	InOptionalOut
)

// leg is one move of an exchange after its request.
type leg string

const (
	legOut   leg = "a reply"
	legFault leg = "a fault"
	legDone  leg = "done"
	legError leg = "an error"
)

var patterns = [...]struct {
	name    string
	answers []leg
}{
	InOut:         {"in-out", []leg{legOut, legFault, legError}},
	InOnly:        {"in-only", []leg{legDone, legError}},
	RobustInOnly:  {"robust-in-only", []leg{legDone, legFault, legError}},
	InOptionalOut: {"in-optional-out", []leg{legOut, legDone, legFault, legError}},
}

// ParsePattern reads a pattern's name, such as "in-only".
func ParsePattern(name string) (Pattern, error) {
	for p := InOut; p.known(); p++ {
		if p.String() == name {
			return p, nil
		}
	}
	return 0, fmt.Errorf("%q is not a pattern: use in-out, in-only, robust-in-only or in-optional-out", name)
}

func (p Pattern) String() string {
	if !p.known() {
		return fmt.Sprintf("pattern %d", uint8(p))
	}
	return patterns[p].name
}

func (p Pattern) known() bool { return int(p) < len(patterns) }

// allows reports whether the provider may answer the request so.
func (p Pattern) allows(answer leg) bool {
	return p.known() && slices.Contains(patterns[p].answers, answer)
}

// allowsClosing reports whether the consumer may follow the provider's answer so.
func (p Pattern) allowsClosing(answer, closing leg) bool {
	if closing == legFault {
		return p == InOptionalOut && answer == legOut
	}
	return answer.needsClosing()
}

func (l leg) needsClosing() bool { return l == legOut || l == legFault }

func legOf(out *Message, failure *Failure) leg {
	switch {
	case failure == nil && out == nil:
		return legDone
	case failure == nil:
		return legOut
	case failure.Kind == KindFault:
		return legFault
	}
	return legError
}
