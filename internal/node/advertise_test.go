package node

import (
	"net"
	"testing"
)

func TestAdvertisedAddressCanBeDialled(t *testing.T) {
	for advertise, want := range map[string]string{"": "127.0.0.1:9090", "a": "a:9090", "a:1": "a:1", "::1": "[::1]:9090", "[::1]": "[::1]:9090"} {
		if got := advertised(t.Context(), Config{Advertise: advertise}, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 9090}); got != want {
			t.Errorf("%q gave %q, want %q", advertise, got, want)
		}
	}
	for _, wildcard := range []net.IP{net.IPv4zero, net.IPv6unspecified} {
		host, port, _ := net.SplitHostPort(advertised(t.Context(), Config{}, &net.TCPAddr{IP: wildcard, Port: 9090}))
		if ip := net.ParseIP(host); ip == nil || ip.IsUnspecified() || port != "9090" {
			t.Errorf("%s gave %s and %s", wildcard, host, port)
		}
	}
}
