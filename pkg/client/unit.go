package client

import (
	"context"
	"errors"
	"sync"

	"github.com/esbnode/esbnode/pkg/components"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// pluginUnit is a unit that a node has deployed in this process.
type pluginUnit struct {
	*components.Unit
	// provider leads to Serve, and keeps what a close needs.
	provider *nmr.Channel
	telling  sync.Mutex

	// stepping keeps the steps apart even when the node has given up waiting for one.
	stepping sync.Mutex
	started  bool
}

func (u *pluginUnit) start(ctx context.Context) (err error) {
	u.stepping.Lock()
	defer u.stepping.Unlock()
	if u.Start != nil {
		err = u.Start(ctx)
	}
	u.started = err == nil
	return err
}

func (u *pluginUnit) stop(ctx context.Context) (err error) {
	u.stepping.Lock()
	defer u.stepping.Unlock()
	if u.started && u.Stop != nil {
		err = u.Stop(ctx)
	}
	u.started = false
	return err
}

func (u *pluginUnit) undeploy(ctx context.Context) error {
	err := u.stop(ctx)
	if u.Undeploy != nil {
		err = errors.Join(err, u.Undeploy(ctx))
	}
	return err
}
