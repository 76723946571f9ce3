# Fills in the rows that still lack a summary, 50 at a time, until none is left.
# Run work-queue-add.yaml first.
#   rowkeep run examples/work-queue-fill.yaml
identifier: work-queue-fill
start_node: next_batch
nodes:
  next_batch:
    type: list_rows
    params: {store: articles, missing: summary, limit: 50}
    on_complete: any_left
  any_left:
    type: route_flow
    params:
      conditions: [["@length({{ payload.rows }})", ">", 0]]
    on_complete: each_row
  each_row:
    type: for_each
    params: {items: "{{ payload.rows }}", do: fill}
    on_complete: next_batch
  fill:
    type: save_to_store
    params:
      store: articles
      mode: merge
      key: "{{ payload.key }}"
      data: {summary: "{{ payload.data.text | slice(0, 10) }}…"}
