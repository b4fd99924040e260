package grpcbinding

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/esbnode/esbnode/internal/components/auth"
	"github.com/esbnode/esbnode/internal/components/clienttls"
	"github.com/esbnode/esbnode/internal/components/pointer"
	"github.com/esbnode/esbnode/pkg/components"
)

type serviceSettings struct {
	Target  string `json:"target" required:"true" refs:"config" doc:"The backend's host:port."`
	Service string `json:"service" doc:"The proto service, such as shop.Stock. Without method, each message's operation names the method."`
	Method  string `json:"method" doc:"The method to call: shop.Stock/Reserve, or just Reserve beside service."`
	descriptorSettings
	Metadata           map[string]string   `json:"metadata" refs:"config,secret" doc:"Metadata to send. Each replaces any header of its name, and an empty one removes it. Write a -bin value in base64."`
	ForwardCredentials bool                `json:"forwardCredentials" doc:"Pass on a caller's authorization, cookies and API key, as a proxy does. Otherwise they are left out."`
	TLS                *clienttls.Settings `json:"tls" doc:"Turns on TLS: {} trusts the system's authorities. Left out, the connection is plain text."`
	OAuth2             *auth.OAuth2        `json:"oauth2" doc:"Send a bearer token, got with OAuth2 client credentials, in place of any caller's."`
}

type inboundSettings struct {
	Service string `json:"service" doc:"The proto service to serve, such as shop.Stock. Without method, all of its methods."`
	Method  string `json:"method" doc:"The one method to serve: shop.Stock/Reserve, or just Reserve beside service. It outranks an inbound of the whole service."`
	descriptorSettings
	Body string         `json:"body" enum:"json,protobuf" doc:"The form of the messages' bodies. Left out, it is protobuf if the target is a grpc service, and otherwise JSON."`
	Auth *auth.Settings `json:"auth" doc:"Admit only callers who prove who they are, in exactly one of these ways. Left out, anyone may call."`
}

const (
	bodyJSON     = "json"
	bodyProtobuf = "protobuf"
)

// mistake is an error in the setting at a path.
type mistake struct {
	error
	path string
}

func mistakef(path, format string, args ...any) error {
	return mistake{fmt.Errorf(format, args...), path}
}

func note(report *components.Report, err error) {
	if err != nil {
		m, _ := errors.AsType[mistake](err)
		report.Problem(m.path, "%v", err)
	}
}

// Check leaves to deployment whatever depends on a reference.
func (s serviceSettings) Check(report *components.Report) {
	if !hasReference(s.Target) {
		note(report, checkTarget(s.Target))
	}
	chosen, err := choose(s.Service, s.Method)
	if err == nil && s.given() && !s.hasReference() {
		_, err = s.load(chosen)
	}
	note(report, err)

	known := maps.Clone(s.Metadata)
	for name, value := range known {
		if hasReference(value) {
			known[name] = ""
		}
	}
	md, err := listedMetadata(known)
	note(report, err)
	s.OAuth2.Check(report)
	if _, listed := md[keyAuthorization]; listed && s.OAuth2 != nil {
		report.Problem("/oauth2", "oauth2 sets authorization, so metadata cannot")
	}
	if s.TLS != nil {
		s.TLS.Check(report)
	}
}

// Check claims the service or the method.
func (s inboundSettings) Check(report *components.Report) {
	chosen, err := s.choice()
	if err == nil && !s.hasReference() {
		_, err = s.load(chosen)
	}
	if note(report, err); err == nil {
		report.Claim(chosen.path, chosen.String())
	}
	s.Auth.Check(report)
}

func (s inboundSettings) choice() (choice, error) {
	chosen, err := choose(s.Service, s.Method)
	switch {
	case err != nil:
	case belongsToNode(chosen.service):
		err = mistakef(chosen.path, "%s belongs to the node: an inbound cannot serve esbnode.*, grpc.health.* or grpc.reflection.*", chosen.service)
	case !s.given():
		err = mistakef("", "an inbound must know its messages: give protos or descriptorSet")
	}
	return chosen, err
}

func belongsToNode(name protoreflect.FullName) bool {
	return slices.ContainsFunc([]string{"esbnode.", "grpc.health.", "grpc.reflection."},
		func(prefix string) bool { return strings.HasPrefix(string(name), prefix) })
}

// choice is a proto service, and perhaps one of its methods.
type choice struct {
	service protoreflect.FullName
	method  protoreflect.Name
	// path is the setting that names the service.
	path string
}

func (c choice) String() string {
	if c.method == "" {
		return string(c.service)
	}
	return string(c.service) + "/" + string(c.method)
}

func choose(service, method string) (choice, error) {
	c := choice{protoreflect.FullName(service), protoreflect.Name(method), "/service"}
	before, after, qualified := strings.Cut(strings.TrimPrefix(method, "/"), "/")
	if qualified {
		c = choice{protoreflect.FullName(before), protoreflect.Name(after), "/method"}
	}
	switch {
	case service == "" && method == "":
		return c, mistakef("", "give a method, such as shop.Stock/Reserve, or a service, such as shop.Stock")
	case service == "" && !qualified, method != "" && !c.method.IsValid():
		return c, mistakef("/method", "%q is not a method: write it as shop.Stock/Reserve, or as Reserve beside service", method)
	case service != "" && service != string(c.service):
		return c, mistakef("/method", "the method %q is not of the service %q: leave out service", method, service)
	case !c.service.IsValid():
		return c, mistakef(c.path, "%q is not a proto service's name, such as shop.Stock", c.service)
	}
	return c, nil
}

func checkTarget(target string) error {
	host, port, err := net.SplitHostPort(target)
	if number, _ := strconv.ParseUint(port, 10, 64); err != nil || number < 1 || number > 65535 || host == "" || strings.ContainsAny(host, "/?#@ ") {
		return mistakef("/target", "the target %q is not a host and a port, such as stock:50051; it takes no scheme, and tls turns on TLS", target)
	}
	return nil
}

// listedMetadata gives a name whose value is empty no values.
func listedMetadata(listed map[string]string) (metadata.MD, error) {
	md := metadata.MD{}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		key, path := strings.ToLower(name), pointer.To("metadata", name)
		if _, seen := md[key]; seen {
			return nil, mistakef(path, "the metadata %s is listed twice, since case does not count", name)
		}
		if !crosses(key) {
			return nil, mistakef(path, "the metadata %q cannot be set: a name has letters, digits, -, _ and ., and is not one of the protocol's own", name)
		}
		md[key] = nil
		if value := strings.TrimSpace(listed[name]); value != "" {
			if md[key] = appendValue(nil, key, value); md[key] == nil {
				return nil, mistakef(path, "the metadata %s must be printable ASCII, and base64 if its name ends in -bin", name)
			}
		}
	}
	return md, nil
}

func hasReference(text string) bool { return strings.Contains(text, "${") }
