# The image that "make image" writes, for those who prefer a container engine: docker build -t localhost/esbnode:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN mkdir -p /out/etc/ssl/certs && go -C deploy/image run . -roots-only -out /out/etc/ssl/certs/ca-certificates.crt
ARG TARGETARCH
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -ldflags='-s -w' -o /out/esbnode ./cmd/esbnode

FROM scratch
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/esbnode"]
