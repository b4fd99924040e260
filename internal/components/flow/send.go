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

func compileTap(s *step, at site) action {
	target := compileTarget(s, at, "/tap", *s.Tap)
	return func(ctx context.Context, r *run) error {
		message, err := target.message(ctx, r)
		if err == nil {
			err = at.deployment.Channel.Send(ctx, target.address, message)
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		at.deployment.Log.Warn("a tap missed a message", "step", at.label, "message", r.in.ID, "error", err)
		return nil
	}
}
