package node

import (
	"context"
	"net"
	"strings"
)

// advertised returns the address at which peers can reach a listener.
func advertised(ctx context.Context, cfg Config, listener net.Addr) string {
	host, port, _ := net.SplitHostPort(listener.String())
	if _, _, err := net.SplitHostPort(cfg.Advertise); err == nil {
		return cfg.Advertise
	} else if cfg.Advertise != "" {
		host = strings.Trim(cfg.Advertise, "[]")
	} else if net.ParseIP(host).IsUnspecified() {
		host = ownIP(ctx, cfg.Kafka.Brokers).String()
	}
	return net.JoinHostPort(host, port)
}

// ownIP prefers the interface that leads to Kafka, since every peer is on Kafka's network.
func ownIP(ctx context.Context, brokers []string) net.IP {
	for _, broker := range brokers {
		// This only looks up the route: no packet is sent.
		if conn, err := new(net.Dialer).DialContext(ctx, "udp", broker); err == nil {
			ip := conn.LocalAddr().(*net.UDPAddr).IP
			if _ = conn.Close(); ip.IsGlobalUnicast() {
				return ip
			}
		}
	}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP
		}
	}
	return net.IPv4(127, 0, 0, 1)
}
