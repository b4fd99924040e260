package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/esbnode/esbnode/test/chaos/check"
	"github.com/esbnode/esbnode/test/rig"
)

const outageLength = 30 * time.Second

// fault is a kind of disturbance. Its do returns once it has undone whatever it is to undo.
type fault struct {
	name string
	do   func(r *run, ctx context.Context, victim *seat, f *check.Fault) error
	// planned faults must fail no request. A slow one is left out of every other round.
	planned, slow, ofKafka bool
}

func faultsNamed(part string) []fault {
	return slices.DeleteFunc([]fault{
		{name: "kill -9, no return", do: (*run).killForGood},
		{name: "kill -9, return at once", do: (*run).killAndRestart},
		{name: "kill -9, late return", do: (*run).killAndReturnLate},
		{name: "SIGSTOP", do: (*run).freeze},
		{name: "cut off both ways", do: cut(rig.BothWays)},
		{name: "cut off from reads", do: cut(rig.ReadsOnly)},
		{name: "restart with fewer nodes", do: (*run).restartWithFewer},
		{name: "one broker killed", do: (*run).killBroker, ofKafka: true},
		{name: "all brokers down", do: (*run).killAllBrokers, ofKafka: true, slow: true},
		{name: "rolling restart", do: (*run).rollingRestart, planned: true},
		{name: "assembly update", do: (*run).update, planned: true},
	}, func(f fault) bool { return !strings.Contains(f.name, part) })
}

// shuffle returns the faults of a round, counted from 0.
func (r *run) shuffle(round int) []fault {
	faults := faultsNamed(r.only)
	if round%2 == 1 && r.only == "" {
		faults = slices.DeleteFunc(faults, func(f fault) bool { return f.slow })
	}
	r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func (r *run) linger(ctx context.Context, least, most time.Duration) error {
	return sleep(ctx, least+time.Duration(r.random.Int64N(int64(most-least))))
}

// outlastTimeout waits until the peers have given the victim up, and then through their takeover or part of it.
func (r *run) outlastTimeout(ctx context.Context, victim *seat, f *check.Fault) (err error) {
	if f.Shunned, err = r.awaitShunned(ctx, victim); err != nil {
		return err
	}
	return r.linger(ctx, 500*time.Millisecond, 8*time.Second)
}

func (r *run) killForGood(ctx context.Context, victim *seat, f *check.Fault) (err error) {
	victim.kill()
	f.Shunned, err = r.awaitShunned(ctx, victim)
	victim.id = ""
	return err
}

func (r *run) killAndRestart(ctx context.Context, victim *seat, _ *check.Fault) error {
	victim.kill()
	return r.fill(ctx, victim)
}

func (r *run) killAndReturnLate(ctx context.Context, victim *seat, f *check.Fault) error {
	victim.kill()
	if err := r.outlastTimeout(ctx, victim, f); err != nil {
		return err
	}
	return r.fill(ctx, victim)
}

func (r *run) freeze(ctx context.Context, victim *seat, f *check.Fault) error {
	if err := victim.node.Freeze(); err != nil {
		return err
	}
	return errors.Join(r.outlastTimeout(ctx, victim, f), victim.node.Thaw())
}

func cut(how rig.Cut) func(*run, context.Context, *seat, *check.Fault) error {
	return func(r *run, ctx context.Context, victim *seat, f *check.Fault) error {
		victim.link.Set(how)
		defer victim.link.Set(rig.Whole)
		return r.outlastTimeout(ctx, victim, f)
	}
}

func (r *run) restartWithFewer(ctx context.Context, victim *seat, _ *check.Fault) error {
	for _, s := range r.seats {
		s.kill()
	}
	victim.id = ""
	return r.fill(ctx, r.seatsBut(victim)...)
}

// killBroker takes the one that every node depends on: the leader of the broadcast topic.
func (r *run) killBroker(ctx context.Context, _ *seat, _ *check.Fault) error {
	broker, err := r.kafka.Leader(ctx, r.cluster.Name+".broadcast")
	if err != nil {
		return err
	}
	if err := r.kafka.Kill(broker); err != nil {
		return err
	}
	if err := r.linger(ctx, 4*time.Second, 6*time.Second); err != nil {
		return err
	}
	return r.kafka.Up(broker)
}

func (r *run) killAllBrokers(ctx context.Context, _ *seat, f *check.Fault) error {
	if err := r.kafka.Kill(1, 2, 3); err != nil {
		return err
	}
	f.DownFrom = r.journal.now()
	if err := sleep(ctx, outageLength); err != nil {
		return err
	}
	f.DownUntil = r.journal.now()
	return r.kafka.Up(1, 2, 3)
}

func (r *run) rollingRestart(ctx context.Context, _ *seat, _ *check.Fault) error {
	for _, i := range r.random.Perm(len(r.seats)) {
		s := r.seats[i]
		if err := s.node.Stop(ctx); err != nil {
			return err
		}
		s.node = nil
		if err := r.fill(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) update(ctx context.Context, through *seat, _ *check.Fault) error {
	return r.deploy(ctx, through.node)
}
