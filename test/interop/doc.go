// Package interop tries the gRPC binding with other people's programs, which scripts/tool installs.
// Its tests need the build tag tools.
package interop
