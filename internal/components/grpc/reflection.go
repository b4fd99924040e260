package grpcbinding

import (
	"maps"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// RegisterReflection gives a server reflection that describes the inbounds beside its own services.
func (b *Binding) RegisterReflection(server *grpc.Server) {
	c := catalog{server, &b.mounts}
	options := reflection.ServerOptions{Services: c, DescriptorResolver: c}
	grpc_reflection_v1.RegisterServerReflectionServer(server, reflection.NewServerV1(options))
	grpc_reflection_v1alpha.RegisterServerReflectionServer(server, reflection.NewServer(options))
}

type catalog struct {
	server *grpc.Server
	mounts *mounts
}

// schemas returns the newest schema of each service that has an inbound.
func (c catalog) schemas() map[protoreflect.FullName]*schema {
	c.mounts.mu.RLock()
	defer c.mounts.mu.RUnlock()
	schemas := map[protoreflect.FullName]*schema{}
	for service, started := range c.mounts.started {
		schemas[service] = started[0].schema
	}
	return schemas
}

// registries returns every place to look, in an order that does not vary.
func (c catalog) registries() (all []*protoregistry.Files) {
	schemas := c.schemas()
	for _, service := range slices.Sorted(maps.Keys(schemas)) {
		all = append(all, schemas[service].files)
	}
	return append(all, protoregistry.GlobalFiles)
}

func (c catalog) GetServiceInfo() map[string]grpc.ServiceInfo {
	services := c.server.GetServiceInfo()
	for service := range c.schemas() {
		services[string(service)] = grpc.ServiceInfo{}
	}
	return services
}

func (c catalog) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	registries, schemas := c.registries(), c.schemas()
	// Other inbounds' files may describe the same service, in another version.
	for _, service := range []protoreflect.FullName{name.Parent(), name} {
		if own := schemas[service]; own != nil {
			registries = slices.Insert(registries, 0, own.files)
		}
	}
	if belongsToNode(name) {
		registries = slices.Insert(registries, 0, protoregistry.GlobalFiles)
	}
	for _, files := range registries {
		if found, err := files.FindDescriptorByName(name); err == nil {
			return found, nil
		}
	}
	return nil, protoregistry.NotFound
}

func (c catalog) FindFileByPath(path string) (protoreflect.FileDescriptor, error) {
	for _, files := range c.registries() {
		if found, err := files.FindFileByPath(path); err == nil {
			return found, nil
		}
	}
	return nil, protoregistry.NotFound
}
