package kube

import (
	"context"
	"log/slog"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// watchThrough watches a namespace in a bubble's time, and returns what the watch says of its health.
func watchThrough(t *testing.T, dial dialer) (*Agent, <-chan bool) {
	a, err := New(Config{}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	if a.client, err = dynamic.NewForConfig(&rest.Config{Host: "http://127.0.0.1", Dial: dial}); err != nil {
		t.Fatal(err)
	}
	working := make(chan bool, 1000)
	a.resources["default"] = a.watch(watcher{resource: Assemblies, namespace: "default", seen: func(*sighting) {}, working: func(works bool) { working <- works }})
	return a, working
}

func TestCloseDoesNotWaitOutAPauseBetweenTries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, working := watchThrough(t, func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
		})
		for range 10 {
			<-working
		}
		synctest.Wait()
		began := time.Now()
		if a.Close(); time.Since(began) > 0 {
			t.Errorf("closing took %v", time.Since(began))
		}
	})
}

func TestAnAPIServerThatFallsSilentCountsAsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listed := make(chan struct{}, 1)
		a, working := watchThrough(t, func(context.Context, string, string) (net.Conn, error) {
			select {
			case listed <- struct{}{}:
				return answerOnce("200 OK", `{"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": "1"}, "items": []}`), nil
			default:
				time.Sleep(30 * time.Second)
				return nil, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}
			}
		})
		began := time.Now()
		if works := <-working; works || time.Since(began) > requestWait {
			t.Errorf("after %v, working is %v", time.Since(began), works)
		}
		a.Close()
		time.Sleep(time.Minute) // for the last dial to end
	})
}

func TestANamespaceThatIsTakenAwayHoldsNoAssembly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listed := make(chan struct{}, 1)
		a, _ := watchThrough(t, func(context.Context, string, string) (net.Conn, error) {
			select {
			case listed <- struct{}{}:
				return answerOnce("200 OK", `{"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": "1"},
					"items": [{"apiVersion": "esbnode.dev/v1", "kind": "Assembly", "metadata": {"namespace": "default", "name": "app"}}]}`), nil
			default:
				return answerOnce("403 Forbidden", ""), nil
			}
		})
		defer a.Close()
		if synctest.Wait(); a.Managed("default/app") == nil {
			t.Fatal("the resource was not seen")
		}
		time.Sleep(time.Minute)
		if err := a.Managed("default/app"); err != nil {
			t.Error(err)
		}
	})
}

func answerOnce(status, body string) net.Conn {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		_, _ = server.Read(make([]byte, 4<<10))
		_, _ = server.Write([]byte("HTTP/1.0 " + status + "\r\nContent-Type: application/json\r\n\r\n" + body))
	}()
	return client
}
