# Counts each event once, however often its sender repeats it within a day.
#   rowkeep run examples/deduplicate.yaml --input '{"eventId": "evt-9", "amount": 25}'
identifier: deduplicate
start_node: once
nodes:
  once:
    type: operation
    params:
      op: transaction
      operations:
        - {op: put, store: seen-events, key: "{{eventId}}", data: true, ttl: 24h, if_absent: true}
        - {op: increment, store: totals, key: sales, field: amount, by: "{{amount}}"}
    on_complete: counted
    on_false: repeated
  counted:
    type: change_data
    params:
      keys: {duplicate: false, total: "{{ payload.results.1.value }}"}
  repeated:
    type: change_data
    params:
      keys: {duplicate: true}
