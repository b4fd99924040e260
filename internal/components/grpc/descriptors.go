package grpcbinding

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/esbnode/esbnode/internal/assembly"
	"github.com/esbnode/esbnode/internal/components/pointer"
)

type descriptorSettings struct {
	Protos        map[string]string `json:"protos" refs:"config" doc:"The text of .proto files, by the names that they are imported under. Those in google/protobuf are built in."`
	DescriptorSet string            `json:"descriptorSet" refs:"config" doc:"In place of protos, a FileDescriptorSet in base64, as protoc --include_imports -o or buf build -o writes it."`
}

// schema is a proto service, with the files that describe it.
type schema struct {
	service protoreflect.ServiceDescriptor
	files   *protoregistry.Files
	types   types
}

// fileSet holds descriptors by file name.
type fileSet map[string]*descriptorpb.FileDescriptorProto

func (s descriptorSettings) given() bool { return len(s.Protos) > 0 || s.DescriptorSet != "" }

func (s descriptorSettings) hasReference() bool {
	return hasReference(s.DescriptorSet) || slices.ContainsFunc(slices.Collect(maps.Values(s.Protos)), hasReference)
}

// load returns the schema of the chosen service, if that has the chosen method.
func (s descriptorSettings) load(chosen choice) (*schema, error) {
	read, field := s.compile, "protos"
	if s.DescriptorSet != "" {
		read, field = s.decode, "descriptorSet"
	}
	set, err := read()
	if err != nil {
		return nil, err
	}
	files, err := set.link()
	if err != nil {
		return nil, mistakef("/"+field, "%s does not hold together: %v", field, err)
	}
	found, err := newSchema(files, chosen.service)
	if err != nil {
		return nil, mistake{err, chosen.path}
	}
	if chosen.method != "" {
		if _, err := found.method(chosen.method); err != nil {
			return nil, mistake{err, "/method"}
		}
	}
	return found, nil
}

func (s descriptorSettings) compile() (fileSet, error) {
	names := slices.Sorted(maps.Keys(s.Protos))
	compiler := protocompile.Compiler{
		// One at a time, so that the same mistake is always the first.
		MaxParallelism: 1,
		Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
			text, given := s.Protos[name]
			if !given {
				return protocompile.SearchResult{}, fmt.Errorf("the import %q is not in protos: add it under that name", name)
			}
			return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
		})),
	}
	compiled, err := compiler.Compile(context.Background(), names...)
	if err != nil {
		path := "/protos"
		if placed, ok := errors.AsType[reporter.ErrorWithPos](err); ok {
			path = pointer.To("protos", placed.GetPosition().Filename)
		}
		return nil, mistakef(path, "protos do not compile: %v", err)
	}
	set := fileSet{}
	for _, file := range compiled {
		set[file.Path()] = protodesc.ToFileDescriptorProto(file)
	}
	return set, nil
}

func (s descriptorSettings) decode() (fileSet, error) {
	const path, advice = "/descriptorSet", "write one with protoc --include_imports -o or buf build -o, and give it in base64"
	if len(s.Protos) > 0 {
		return nil, mistakef(path, "give protos or descriptorSet, not both")
	}
	data, err := fromBase64(strings.Join(strings.Fields(s.DescriptorSet), ""))
	if err != nil {
		return nil, mistakef(path, "descriptorSet cannot be read (%v): %s", err, advice)
	}
	var decoded descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(data, &decoded); err != nil || len(decoded.File) == 0 {
		return nil, mistakef(path, "descriptorSet is not a FileDescriptorSet: %s", advice)
	}
	set := fileSet{}
	for _, file := range decoded.File {
		set[file.GetName()] = file
	}
	if name := set.lacking(); name != "" {
		return nil, mistakef(path, "descriptorSet lacks the import %q: %s", name, advice)
	}
	return set, nil
}

// lacking returns an import that is not in the set, or "". It adds the well-known files that are imported.
func (set fileSet) lacking() string {
	var imports []string
	for _, name := range slices.Sorted(maps.Keys(set)) {
		imports = append(imports, set[name].GetDependency()...)
	}
	for i := 0; i < len(imports); i++ {
		name := imports[i]
		if set[name] != nil {
			continue
		}
		builtIn, err := protocompile.WithStandardImports(protocompile.CompositeResolver{}).FindFileByPath(name)
		if err != nil {
			return name
		}
		set[name] = protodesc.ToFileDescriptorProto(builtIn.Desc)
		imports = append(imports, set[name].GetDependency()...)
	}
	return ""
}

func (set fileSet) link() (*protoregistry.Files, error) {
	if name := set.lacking(); name != "" {
		return nil, fmt.Errorf("the import %q is missing", name)
	}
	files, err := protodesc.NewFiles(&descriptorpb.FileDescriptorSet{File: slices.Collect(maps.Values(set))})
	if err != nil {
		return nil, errors.New(protoCause(err))
	}
	return files, nil
}

func newSchema(files *protoregistry.Files, name protoreflect.FullName) (*schema, error) {
	found, _ := files.FindDescriptorByName(name)
	if service, ok := found.(protoreflect.ServiceDescriptor); ok {
		return &schema{service, files, types{dynamicpb.NewTypes(files)}}, nil
	}
	var names []string
	for file := range files.RangeFiles {
		for i := range file.Services().Len() {
			names = append(names, string(file.Services().Get(i).FullName()))
		}
	}
	return nil, fmt.Errorf("the descriptors have no service %s%s", name, suggestion(string(name), names))
}

func (s *schema) method(name protoreflect.Name) (protoreflect.MethodDescriptor, error) {
	methods := s.service.Methods()
	if method := methods.ByName(name); method != nil {
		return method, nil
	}
	var names []string
	for i := range methods.Len() {
		names = append(names, string(methods.Get(i).Name()))
	}
	return nil, fmt.Errorf("%s has no method %s%s", s.service.FullName(), name, suggestion(string(name), names))
}

func suggestion(typed string, names []string) string {
	if len(names) == 0 {
		return ", nor any other"
	}
	slices.Sort(names)
	return ": " + assembly.Suggest(typed, names)
}

func isStreaming(method protoreflect.MethodDescriptor) bool {
	return method.IsStreamingClient() || method.IsStreamingServer()
}

// protoCause drops the library's prefix, whose spacing varies on purpose.
func protoCause(err error) string {
	return strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:"))
}
