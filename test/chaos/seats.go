package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
	"github.com/esbnode/esbnode/test/rig"
)

// seat is a place in the cluster. When its node is gone for good, one with a new id takes it.
type seat struct {
	sides []string
	link  *rig.Link
	// node is nil while the seat is empty, and id is "" if the next node is to be a new one.
	node *rig.Node
	id   string
}

// makeSeats gives each side two seats, so a service that is placed on a side outlives any one node.
func (r *run) makeSeats() (err error) {
	for _, sides := range [][]string{{"left"}, {"left", "right"}, {"right"}} {
		s := &seat{sides: sides}
		if r.faults > 0 {
			if s.link, err = rig.NewLink(r.kafka.Brokers); err != nil {
				return err
			}
		}
		r.seats = append(r.seats, s)
	}
	return nil
}

func (s *seat) kill() {
	s.node.Kill()
	s.node = nil
}

func (r *run) fillSeats(ctx context.Context) error { return r.fill(ctx, r.seats...) }

// fill starts a node in each of the seats that is empty.
func (r *run) fill(ctx context.Context, seats ...*seat) error {
	var starting errgroup.Group
	for _, s := range seats {
		if s.node != nil {
			continue
		}
		if s.id == "" {
			r.named++
			s.id = fmt.Sprint("n", r.named)
		}
		var flags []string
		for _, side := range s.sides {
			flags = append(flags, "--label", side+"=yes")
		}
		if s.link != nil {
			flags = append(flags, "--kafka", s.link.Brokers())
		}
		starting.Go(func() (err error) {
			if s.node, err = r.cluster.Start(ctx, s.id, flags...); err == nil {
				r.balancer.Add(s.node)
			}
			return err
		})
	}
	return starting.Wait()
}

func (r *run) seatsBut(excluded *seat) []*seat {
	return slices.DeleteFunc(slices.Clone(r.seats), func(s *seat) bool { return s == excluded })
}

func (r *run) taken() []*seat {
	return slices.DeleteFunc(slices.Clone(r.seats), func(s *seat) bool { return s.node == nil })
}

func (r *run) allRunning() error {
	for _, s := range r.taken() {
		if s.node.Exited() {
			return fmt.Errorf("node %s has exited by itself", s.id)
		}
	}
	return nil
}

// awaitWhole returns once every node has the right table, and serves each kind of request.
func (r *run) awaitWhole(ctx context.Context) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	return rig.Await(ctx, func() error {
		if err := r.allRunning(); err != nil {
			giveUp(err)
			return err
		}
		for _, s := range r.taken() {
			if err := r.checkTable(ctx, s.node); err != nil {
				return fmt.Errorf("node %s: %w", s.id, err)
			}
		}
		for _, s := range r.taken() {
			if err := r.load.probe(s.node); err != nil {
				return fmt.Errorf("node %s: %w", s.id, err)
			}
		}
		return nil
	})
}

func (r *run) checkTable(ctx context.Context, n *rig.Node) error {
	members, err := membersOf(ctx, n)
	if err != nil {
		return err
	}
	var live, hosts []string
	for _, s := range r.taken() {
		if m := members[s.id]; m.GetState() != "live" || m.QueueReader != s.id {
			return fmt.Errorf("it lists %s as %v", s.id, m)
		}
		delete(members, s.id)
		live = append(live, s.id)
		if slices.Contains(s.sides, r.side()) {
			hosts = append(hosts, s.id)
		}
	}
	for id, m := range members {
		if m.State != "gone" || !slices.Contains(live, m.QueueReader) {
			return fmt.Errorf("it lists %s, which is gone, as %v", id, m)
		}
	}
	routes, err := n.Routes(ctx)
	if err != nil {
		return err
	}
	var routed []string
	for _, route := range routes {
		if route.Service == "remote" {
			routed = append(routed, route.Node)
		}
	}
	slices.Sort(hosts)
	slices.Sort(routed)
	if !slices.Equal(routed, hosts) {
		return fmt.Errorf("it routes to %s instead of %s", strings.Join(routed, ","), strings.Join(hosts, ","))
	}
	return nil
}

// awaitShunned returns when the last peer stopped choosing the victim's node.
func (r *run) awaitShunned(ctx context.Context, victim *seat) (time.Duration, error) {
	for _, peer := range r.seatsBut(victim) {
		err := rig.Await(ctx, func() error {
			members, err := membersOf(ctx, peer.node)
			if err == nil && members[victim.id].GetState() == "live" {
				err = fmt.Errorf("node %s still chooses %s", peer.id, victim.id)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return r.journal.now(), nil
}

func membersOf(ctx context.Context, n *rig.Node) (map[string]*esbnodev1.Node, error) {
	response, err := n.Client.Admin().ListNodes(ctx, &esbnodev1.ListNodesRequest{})
	members := map[string]*esbnodev1.Node{}
	for _, member := range response.GetNodes() {
		members[member.Id] = member
	}
	return members, err
}
