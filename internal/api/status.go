package api

import (
	"google.golang.org/grpc/status"

	"github.com/esbnode/esbnode/internal/wire"
	"github.com/esbnode/esbnode/pkg/nmr"
)

// toStatus gives an error that is not a gRPC status a code, and its failure as the detail.
func toStatus(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	failure := nmr.AsFailure(err)
	return wire.Status(wire.StatusCode(failure), failure)
}
