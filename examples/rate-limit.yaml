# Allows each user three requests an hour. The count is atomic, so it holds for concurrent runs.
#   rowkeep run examples/rate-limit.yaml --input '{"userId": "u-1"}'
identifier: rate-limit
start_node: count
nodes:
  count:
    type: increment_number
    params: {group: rateLimits, record: "{{userId}}", key: requestCount, max: 3, ttl: "@1_hour"}
    on_complete: is_first
    on_false: refuse
  is_first:
    type: route_flow
    params:
      conditions: [["{{requestCount}}", "=", 1]]
    on_complete: note_first
    on_false: allow
  note_first:
    type: save_data
    params:
      group: rateLimits
      record: "{{userId}}"
      ttl: 60
      keys: {firstRequest: "{{timestamp}}"}
    on_complete: allow
  allow:
    type: change_data
    params:
      keys: {allowed: true}
  refuse:
    type: change_data
    params:
      keys: {allowed: false}
