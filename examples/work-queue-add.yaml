# Queues articles, leaving out the summary that work-queue-fill.yaml adds later.
#   rowkeep run examples/work-queue-add.yaml --input '{"articles": [{"id": "a-1", "text": "Tides turn twice a day."}]}'
identifier: work-queue-add
start_node: set_up
nodes:
  # This step needs the admin scope. Once the store exists, the flow can start at each_article.
  set_up:
    type: operation
    params: {op: create_store, slug: articles, if_absent: true}
    on_complete: each_article
  each_article:
    type: for_each
    params: {items: "{{ articles }}", do: add}
  add:
    type: save_to_store
    params:
      store: articles
      mode: merge
      key: "{{ payload.id }}"
      data: {text: "{{ payload.text }}"}
