# A proto service that a flow implements, and an HTTP path in front of a gRPC backend.
#
#   esbnode dev -f examples/grpc-stock/stock.yaml
#   grpcurl -plaintext -d '{"sku": "tea", "count": 3}' localhost:9090 shop.Stock/Reserve
#   curl localhost:8080/reserve -d '{"sku": "tea", "count": 3}'
apiVersion: esbnode.dev/v1
kind: Assembly
metadata:
  name: stock
spec:
  inbounds:
    - grpc:
        service: shop.Stock
        protos:
          shop/stock.proto: |
            syntax = "proto3";
            package shop;

            service Stock {
              rpc Reserve(ReserveRequest) returns (Reservation);
            }
            message ReserveRequest {
              string sku = 1;
              int32 count = 2;
            }
            message Reservation {
              string sku = 1;
              int32 left = 2;
            }
      to: warehouse
    - http: {path: /reserve}
      to: stock
  services:
    - name: warehouse
      flow:
        - transform: {jq: "{sku, left: (42 - .count)}"}
    # The backend is the inbound above, so that nothing else needs to run. Its reflection gives the descriptors.
    - name: stock
      grpc: {target: "127.0.0.1:9090", method: shop.Stock/Reserve}
