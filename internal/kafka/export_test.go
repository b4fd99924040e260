package kafka

import "context"

func (c *Client) PendingBytes() int64 { return c.pendingBytes.Load() }

// Running reports whether p has a goroutine.
func (c *Client) Running(p Partition) bool {
	c.mu.RLock()
	a := c.appenders[p]
	c.mu.RUnlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.running
}

func (c *Client) SetConfig(ctx context.Context, topic, name, value string) error {
	return c.setConfig(ctx, topic, name, value)
}
