package chart

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/esbnode/esbnode/pkg/client"
	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
	esbnodev1 "github.com/esbnode/esbnode/proto/esbnode/v1"
)

//go:embed probe.yaml
var probeAssembly string

const (
	probeNamespace = "esbnode-helm-test"
	deployAttempts = 20
	deployPause    = 500 * time.Millisecond
	cleanUpWait    = 20 * time.Second
)

// Probe is `helm test`. It deploys an assembly, calls it over HTTP, sends to it over gRPC, and deletes it.
// It receives the send as a plugin, so that no node has to connect to it.
type Probe struct {
	// Bus has the admin role.
	Bus  *client.Client
	HTTP *http.Client
	// URL is that of the HTTP listener, with no path.
	URL string
	// Progress gets a line for each step that has passed.
	Progress io.Writer
}

// Run returns the first step that failed.
func (p Probe) Run(ctx context.Context) (err error) {
	word := rand.Text()
	request, stamped := fmt.Appendf(nil, `{"word":%q}`, word), fmt.Appendf(nil, `{"stamped":%q}`, word)

	// The receiver and the clean-up outlast ctx, so that a test that ran out of time leaves nothing either.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	var receiving sync.WaitGroup
	defer receiving.Wait()
	defer stop()
	ctx, refused := context.WithCancelCause(ctx)
	defer refused(nil)
	arrived := make(chan struct{})
	receiving.Go(func() { refused(p.Bus.Serve(lasting, receiver(stamped, sync.OnceFunc(func() { close(arrived) })))) })

	err = p.step("deploy an assembly", p.deploy(ctx))
	defer func() {
		ctx, cancel := context.WithTimeout(lasting, cleanUpWait)
		defer cancel()
		_, problem := p.Bus.Admin().Delete(ctx, &esbnodev1.DeleteRequest{Namespace: probeNamespace, Name: "helm-test"})
		err = cmp.Or(err, p.step("delete the assembly", problem))
	}()
	if err != nil {
		return err
	}
	if err := p.step("call it over HTTP", p.call(ctx, request, stamped)); err != nil {
		return err
	}
	_, err = p.Bus.Send(ctx, probeNamespace+"/relay", &nmr.Message{ContentType: "application/json", Body: request})
	if err := p.step("send to it over gRPC", err); err != nil {
		return err
	}
	select {
	case <-arrived:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return p.step("receive the send", err)
}

func (p Probe) step(what string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot %s: %w", what, err)
	}
	fmt.Fprintln(p.Progress, "ok:", what)
	return nil
}

func receiver(want []byte, arrived func()) client.Plugin {
	deploy := func(context.Context, components.Deployment, struct{}) (*components.Unit, error) {
		return &components.Unit{Serve: nmr.Simple(func(_ context.Context, in *nmr.Message) (*nmr.Message, error) {
			if bytes.Equal(in.Body, want) {
				arrived()
			}
			return nil, nil
		})}, nil
	}
	return client.Plugin{Component: components.Component{Name: probeNamespace, Service: components.Describe("Receives the send of helm test.", deploy)}}
}

// deploy tries again, since the assembly is refused until the receiver has connected.
func (p Probe) deploy(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		_, err := p.Bus.Admin().Apply(ctx, &esbnodev1.ApplyRequest{Source: []byte(probeAssembly), File: "helm-test.yaml"})
		if err == nil || attempt == deployAttempts {
			return err
		}
		select {
		case <-time.After(deployPause):
		case <-ctx.Done():
			return fmt.Errorf("%w (%w)", err, context.Cause(ctx))
		}
	}
}

func (p Probe) call(ctx context.Context, body, want []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+"/"+probeNamespace, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := p.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	if err == nil && (response.StatusCode != http.StatusOK || !bytes.Equal(got, want)) {
		err = fmt.Errorf("the reply is %s with %q, instead of %s", response.Status, got, want)
	}
	return err
}
