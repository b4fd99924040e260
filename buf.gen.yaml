version: v2
plugins:
  - local: [scripts/tool, protoc-gen-go]
    out: proto
    opt: paths=source_relative
  - local: [scripts/tool, protoc-gen-go-grpc]
    out: proto
    opt: paths=source_relative
