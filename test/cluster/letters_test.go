package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

// reports reads a replay's or a purge's stream to its end.
func reports[T any, P interface {
	*T
	GetProgress() *esbnodev1.Progress
}](stream grpc.ServerStreamingClient[T], err error) (all []string, _ error) {
	for err == nil {
		var report P
		if report, err = stream.Recv(); err == nil {
			all = append(all, fmt.Sprintf("%d done, %d kept", report.GetProgress().Done, report.GetProgress().Kept))
		}
	}
	if errors.Is(err, io.EOF) {
		return all, nil
	}
	return all, err
}

func TestDeadLettersAreListedReplayedAndPurged(t *testing.T) {
	var seen tally
	var mended atomic.Bool
	r := newRig(t, func(ctx context.Context, at place, x *nmr.Exchange) (*nmr.Message, error) {
		if !mended.Load() {
			return nil, nmr.Faultf(strings.TrimRight(x.In.ID, "0123456789"), "not today")
		}
		return seen.record(ctx, at, x)
	})
	r.Start("a", "b").Apply("a", service("timeout: 5s"))
	early, late := numbered("early", 620), numbered("late", 5)
	r.send("a", "s", slices.Concat(early, late)...)
	r.awaitLetters("b", 625)
	r.Stop("a", "b")
	r.Start("c")
	admin := r.admin("c")

	var listed []string
	request := &esbnodev1.ListDeadLettersRequest{Filter: &esbnodev1.DeadLetterFilter{Service: "s", Code: "early"}}
	for pages := 1; ; pages++ {
		page, err := admin.ListDeadLetters(t.Context(), request)
		must(t, err)
		for _, letter := range page.DeadLetters {
			listed = append(listed, letter.MessageId)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			equal(t, "pages", pages, 7)
			break
		}
	}
	equal(t, "the listed", slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(early)))

	mended.Store(true)
	progress, err := reports(admin.Replay(t.Context(), &esbnodev1.ReplayRequest{Filter: request.Filter}))
	must(t, err)
	equal(t, "the replay", progress, []string{"500 done, 0 kept", "620 done, 0 kept"})
	seen.awaitOnceEach(t, early...)

	_, err = admin.Delete(t.Context(), &esbnodev1.DeleteRequest{Name: "app"})
	must(t, err)
	progress, err = reports(admin.Replay(t.Context(), &esbnodev1.ReplayRequest{}))
	must(t, err)
	equal(t, "a replay to a deleted service", progress, []string{"0 done, 5 kept"})

	_, err = reports(admin.Purge(t.Context(), &esbnodev1.PurgeRequest{}))
	failsWith(t, err, nmr.CodeInvalid, "every dead letter")
	progress, err = reports(admin.Purge(t.Context(), &esbnodev1.PurgeRequest{All: true}))
	must(t, err)
	equal(t, "the purge", progress, []string{"5 done, 0 kept"})
	r.awaitLetters("c", 0)
}

func TestTheLargestMessageFitsAmongTheDeadLetters(t *testing.T) {
	r := newRig(t, func(context.Context, place, *nmr.Exchange) (*nmr.Message, error) { return nil, nmr.Faultf("no", "no") })
	r.Start("a").Apply("a", service("timeout: 5s"))
	body := []byte(strings.Repeat("12345678", 1<<20))
	for range 2 {
		must(t, r.Node("a").Channel().Send(t.Context(), address("s"), &nmr.Message{Body: body}))
	}
	await(t, "both letters", func() bool { return r.metric("a", "esbnode_dead_letters_total") == 2 })
	page, err := r.admin("a").ListDeadLetters(t.Context(), &esbnodev1.ListDeadLettersRequest{WithMessages: true})
	must(t, err)
	if len(page.DeadLetters) != 1 || page.NextPageToken == "" || !slices.Equal(page.DeadLetters[0].Message.Body, body) {
		t.Errorf("the page has %d letters and the token %q", len(page.DeadLetters), page.NextPageToken)
	}
	failsWith(t, r.Node("a").Channel().Send(t.Context(), address("s"), &nmr.Message{Body: append(body, '9')}), nmr.CodeTooLarge)
}
