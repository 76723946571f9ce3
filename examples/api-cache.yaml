# Answers from an hour-long cache. On a miss it reports `stale`, and your platform calls the API
# and runs the flow again with the response.
#   rowkeep run examples/api-cache.yaml
#   rowkeep run examples/api-cache.yaml --input '{"apiResponse": {"data": [{"sku": "A1"}]}}'
identifier: api-cache
start_node: has_response
nodes:
  has_response:
    type: route_flow
    params:
      conditions: [["{{ apiResponse | default(null) }}", "<>", null]]
    on_complete: remember
    on_false: recall
  remember:
    type: save_data
    params:
      group: apiCache
      record: productData
      ttl: 60
      keys:
        products: "{{apiResponse.data}}"
        fetchedAt: "{{currentTime}}"
  recall:
    type: fetch_data
    params: {group: apiCache, record: productData, keys: [products, fetchedAt]}
    on_not_found: miss
  miss:
    type: change_data
    params:
      keys: {stale: true}
