package load

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const requestWait = 20 * time.Second

// client never repeats a request, and trusts a connection until a response says that it closes.
// An http.Transport would mostly notice a silent close in time, and so turn that bug into a rare failure.
type client struct {
	target    string
	keepAlive bool
	conn      net.Conn
}

func (c *client) post(path string, body any, wantStatus int, reply any) error {
	content, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPost, "http://"+c.target+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Close = !c.keepAlive
	status, content, err := c.exchange(request)
	if err != nil {
		c.hangUp()
		return err
	}
	if status != wantStatus {
		return fmt.Errorf("status %d: %.500s", status, bytes.TrimSpace(content))
	}
	return json.Unmarshal(content, reply)
}

func (c *client) exchange(request *http.Request) (status int, body []byte, err error) {
	if c.conn == nil {
		if c.conn, err = net.DialTimeout("tcp", c.target, requestWait); err != nil {
			return 0, nil, err
		}
	}
	_ = c.conn.SetDeadline(time.Now().Add(requestWait))
	if err := request.Write(c.conn); err != nil {
		return 0, nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(c.conn), request)
	if err != nil {
		return 0, nil, fmt.Errorf("no response: %w", err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if response.Close || request.Close {
		c.hangUp()
	}
	return response.StatusCode, body, err
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
