package flow

import "context"

func compileSend(s *step, at site) action {
	target := compileTarget(s, at, "/send", *s.Send)
	return func(ctx context.Context, r *run) error {
		message, err := target.message(ctx, r)
		if err != nil {
			return err
		}
		return at.deployment.Channel.Send(ctx, target.address, message)
	}
}
