// Package interop tries the gRPC binding with other people's programs, which scripts/tool builds.
// Its tests need the build tag tools.
package interop
