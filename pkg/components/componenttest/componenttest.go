// Package componenttest holds a component to the contract of package components.
//
// Call [Service] or [Inbound] from a test, once for each role. Every scenario is
// a subtest with fresh units, and one that needs something which the case does
// not give is skipped under its name.
package componenttest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// ServiceCase is one working use of a component as a service.
type ServiceCase struct {
	// Settings are JSON, with no ${...} references.
	Settings string
	// Request is one that the service answers without a failure, any number of
	// times. Nil means an empty message.
	Request *nmr.Message
	// Check says what is wrong with a reply to Request. It is called concurrently.
	Check func(reply *nmr.Message) error
	// Blocking is a request that the service cannot answer, such as one that its
	// backend sits on, so that only the end of its context releases it.
	Blocking *nmr.Message
	// Peer stands for every service that the unit calls or sends to. Nil answers
	// with empty replies.
	Peer nmr.Handler
}

// InboundCase is one working use of a component as an inbound.
type InboundCase struct {
	// Settings are JSON, with no ${...} references.
	Settings string
	// Trigger does, from outside, what makes a started inbound begin an exchange,
	// and returns an error if it is turned away. It may wait for the answer until
	// ctx ends, and is called concurrently. For an inbound that acts by itself it
	// does nothing.
	Trigger func(ctx context.Context) error
	// Check says what is wrong with a message that Trigger caused.
	Check func(in *nmr.Message) error
}

// Service tests the component's Service role. Its units provide "test/subject".
func Service(t *testing.T, component components.Component, c ServiceCase) {
	t.Helper()
	run(t, subject{component.Name, component.Service, c.Settings, patience}, c.scenarios())
}

// Inbound tests the component's Inbound role. Its units hand their messages to
// "test/peer", which answers with empty replies.
func Inbound(t *testing.T, component components.Component, c InboundCase) {
	t.Helper()
	run(t, subject{component.Name, component.Inbound, c.Settings, patience}, c.scenarios())
}

const (
	// patience is how long something that must happen may take.
	patience = 10 * time.Second
	// quiet is how long something that must not happen is watched for.
	quiet = 100 * time.Millisecond
)

type subject struct {
	name     string
	role     *components.Role
	settings string
	patience time.Duration
}

type scenario struct {
	name string
	// lacks names the field of the case that the scenario needs and does not have.
	lacks string
	play  func(r *rig)
}

func run(t *testing.T, s subject, scenarios []scenario) {
	t.Helper()
	if s.role == nil || s.role.Deploy == nil {
		t.Fatalf("component %q does not have this role", s.name)
	}
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			if sc.lacks != "" {
				t.Skipf("not tested: the case has no %s", sc.lacks)
			}
			if err := s.try(sc); err != nil {
				t.Error(err)
			}
		})
	}
}

// try plays a scenario, takes down what it left, and returns what went wrong.
func (s subject) try(sc scenario) error {
	r := newRig(s)
	defer r.cancel()
	return errors.Join(r.attempt(sc.play), r.attempt((*rig).undeployAll))
}

func unless(given bool, field string) string {
	if given {
		return ""
	}
	return field
}

func patterns() []nmr.Pattern {
	return []nmr.Pattern{nmr.InOut, nmr.InOnly, nmr.RobustInOnly, nmr.InOptionalOut}
}
