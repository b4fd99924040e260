# A small shop, spread over the three nodes of `esbnode dev`. Try it:
#
#   curl localhost:8080/stock/tea
#   curl localhost:8080/quote  -d '{"sku": "tea", "count": 3}'
#   curl localhost:8080/orders -d '{"sku": "tea", "count": 3}' -i
#
# Requests enter node a. The catalog is on node b and the warehouse on node c,
# so each one crosses the cluster. No flow says where another service runs.
apiVersion: esbnode.dev/v1
kind: Assembly
metadata:
  name: shop
spec:
  inbounds:
    - http: {path: "/stock/{sku}", method: GET}
      to: stock-level
    - http: {path: /quote}
      to: quote
    - http: {path: /orders}
      pattern: in-only # answers 202 once Kafka has the order
      to: orders

  services:
    # Joins the answers of two services.
    - name: stock-level
      placement: {labels: {node: b}}
      flow:
        - transform: {jq: '{sku: $request.params.sku}'}
        - call: warehouse
          into: stock # the reply goes to $vars.stock, and the body stays
        - call: catalog # the reply replaces the body
        - transform: {jq: '. + {inStock: $vars.stock.count}'}

    # With no placement, a service runs on every node.
    - name: quote
      flow:
        - call: catalog
          into: item
        - transform:
            jq: |
              (.count // 1) as $count
              | {sku, count: $count, totalCents: ($count * $vars.item.priceCents)}

    # An order that cannot be priced is kept: see `esbnode get dead-letters`.
    - name: orders
      flow:
        - call: quote
        - transform: {jq: '. + {order: $message.id}'}
        - send: dispatch
          key: {jq: .sku} # orders for one item are handled one at a time

    # The rest stand in for a real shop's systems, which would be http services.
    - name: catalog
      placement: {labels: {node: b}}
      flow:
        - transform:
            jq: |
              {
                tea: {name: "Assam tea", priceCents: 450},
                coffee: {name: "Kenyan coffee", priceCents: 900},
                cocoa: {name: "Dark cocoa", priceCents: 625}
              } as $items
              | {sku} + ($items[.sku | tostring] // error("we sell tea, coffee and cocoa, not \(.sku)"))

    - name: warehouse
      placement: {labels: {node: c}}
      flow:
        - transform: {jq: '{count: ({tea: 42, coffee: 7}[.sku] // 0)}'}

    - name: dispatch
      placement: {labels: {node: c}}
      flow:
        - transform: {jq: '{order, label: "\(.count) x \(.sku)"}'}
