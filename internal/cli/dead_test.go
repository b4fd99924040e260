package cli

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/esbnode/esbnode/internal/api"
	"github.com/esbnode/esbnode/internal/wire"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

const hostile = "a\x1b[2J\r\a\x7f\u009b\u202e\tb\nc"

// stockedAdmin gives out its dead letters two at a time, and can replay none of them.
type stockedAdmin struct {
	esbnodev1.UnimplementedAdminServer
	letters []*esbnodev1.DeadLetter
}

func (a stockedAdmin) ListDeadLetters(_ context.Context, request *esbnodev1.ListDeadLettersRequest) (*esbnodev1.ListDeadLettersResponse, error) {
	from, _ := strconv.Atoi(request.PageToken)
	page := &esbnodev1.ListDeadLettersResponse{DeadLetters: a.letters[from:min(from+2, len(a.letters))]}
	if from+2 < len(a.letters) {
		page.NextPageToken = strconv.Itoa(from + 2)
	}
	return page, nil
}

func (a stockedAdmin) Replay(_ *esbnodev1.ReplayRequest, stream grpc.ServerStreamingServer[esbnodev1.ReplayResponse]) error {
	return stream.Send(&esbnodev1.ReplayResponse{Progress: &esbnodev1.Progress{Kept: int64(len(a.letters)), FirstProblem: hostile}})
}

// stocked serves a dead letter for each body, and returns a way to run commands against them.
func stocked(t *testing.T, bodies ...string) func(args ...string) (output string, err error) {
	var admin stockedAdmin
	for i, body := range bodies {
		message := wire.FromMessage(&nmr.Message{
			ID: hostile, Body: []byte(body), ContentType: hostile, Headers: map[string][]string{hostile: {hostile}},
			Properties:  nmr.Properties{hostile: nmr.Double(math.NaN())},
			Attachments: []nmr.Attachment{{Name: hostile, Data: []byte(hostile)}},
		})
		admin.letters = append(admin.letters, &esbnodev1.DeadLetter{
			Id: "d" + strconv.Itoa(i), Key: hostile, Message: message,
			Cause: &esbnodev1.Failure{Code: hostile, Message: hostile, Detail: hostile, Reply: message},
		})
	}
	listener, err := net.Listen("tcp", freePort)
	if err != nil {
		t.Fatal(err)
	}
	server := api.NewServer(api.Config{Channel: nmr.NewChannel(nil, nmr.Limits{}), Admin: admin})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Shutdown(t.Context()) })
	return func(args ...string) (string, error) {
		var out strings.Builder
		root := newRoot()
		root.SetArgs(append(args, "--server", listener.Addr().String()))
		root.SetOut(&out)
		root.SetErr(&out)
		err := root.Execute()
		if err != nil {
			report(&out, err)
		}
		return out.String(), err
	}
}

func TestMessagesCannotDriveTheTerminal(t *testing.T) {
	run := stocked(t, hostile, "[\"\u009b\x7f\",\r\n1]")
	for _, command := range []string{"get dead-letters", "get dead-letters d0", "get dead-letters -o json", "replay --all"} {
		out, _ := run(strings.Fields(command)...)
		if !strings.Contains(out, "1b[2J") || strings.Contains(out, "\nc") ||
			strings.ContainsFunc(out, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }) {
			t.Errorf("%s printed %q", command, out)
		}
	}
}

func TestJSONHasEveryPageAndReadableBodies(t *testing.T) {
	run := stocked(t, hostile, "\xff\x00", `{"n": 12345678901234567890}`, "", strings.Repeat("[", 5000)+strings.Repeat("]", 5000))
	out, err := run("get", "dead-letters", "-o", "json", "--limit", "0")
	var letters []struct {
		Key     string
		Message struct {
			Body         json.RawMessage
			BodyEncoding string
		}
	}
	if err != nil || json.Unmarshal([]byte(out), &letters) != nil || len(letters) != 5 || letters[0].Key != hostile {
		t.Fatalf("got %.2000s, %v", out, err)
	}
	for i, want := range []string{`text "a\u001b[2J`, `base64 "/wA="`, `json {"n":12345678901234567890}`, `text ""`, "json [[["} {
		if got := letters[i].Message.BodyEncoding + " " + string(letters[i].Message.Body); !strings.HasPrefix(got, want) {
			t.Errorf("got %.80s, want %s", got, want)
		}
	}
	for limit, more := range map[int]bool{2: true, 4: true, 5: false} {
		out, _ := run("get", "dead-letters", "--limit", strconv.Itoa(limit))
		if strings.Count(out, "\nd") != limit || strings.Contains(out, "There are more") != more {
			t.Errorf("with --limit %d: %s", limit, out)
		}
	}
}

func TestKeptLettersFailAReplay(t *testing.T) {
	out, err := stocked(t, "", "")("replay", "--all")
	if err == nil || !strings.HasPrefix(out, "0 dead letters replayed\nesbnode: 2 dead letters kept, the first because: a") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestProgressShowsOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		cmd := &cobra.Command{}
		cmd.SetErr(&out)
		var done int64
		total, err := follow(cmd, func() (*esbnodev1.Progress, error) {
			if done++; done > 25 {
				return nil, io.EOF
			}
			time.Sleep(100 * time.Millisecond)
			return &esbnodev1.Progress{Done: done}, nil
		}, "purged")
		if err != nil || total.Done != 25 || out.String() != "10 purged so far\n20 purged so far\n" {
			t.Errorf("got %v, %v and %q", total, err, out.String())
		}
	})
}
