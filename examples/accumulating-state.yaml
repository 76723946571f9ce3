# Adds to a customer's row without disturbing what other workflows put there.
#   rowkeep run examples/accumulating-state.yaml --input '{"customer": "ana@example.com", "channel": "email"}'
#   rowkeep run examples/accumulating-state.yaml --input '{"customer": "ana@example.com", "channel": "chat"}'
identifier: accumulating-state
start_node: set_up
nodes:
  # This step needs the admin scope. Once the store exists, the flow can start at seen.
  set_up:
    type: operation
    params: {op: create_store, slug: customers, if_absent: true}
    on_complete: seen
  seen:
    type: save_to_store
    params:
      store: customers
      mode: merge
      key: "{{ customer }}"
      data:
        last_seen: "@NowIso"
        "channels.{{ channel }}": true
    on_complete: summarise
  summarise:
    type: set_fields
    params:
      fields:
        summary.notes: "{{ payload.data.notes | default('none yet') }}"
        summary.channels: "{{ payload.data.channels | length }}"
