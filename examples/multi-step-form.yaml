# Keeps each page of a form as it is submitted, and marks the form complete once it has both.
#   rowkeep run examples/multi-step-form.yaml \
#     --input '{"sessionId": "s-1", "page": "person", "formData": {"name": "Zoë"}}'
#   rowkeep run examples/multi-step-form.yaml \
#     --input '{"sessionId": "s-1", "page": "address", "formData": {"zip": "01001"}}'
identifier: multi-step-form
start_node: save_page
nodes:
  save_page:
    type: save_data
    params:
      group: formSubmissions
      record: "{{sessionId}}"
      ttl: "@forever"
      keys:
        "page_{{page}}": "{{formData}}"
        status: in_progress
    on_complete: has_every_page
  has_every_page:
    type: fetch_data
    params: {group: formSubmissions, record: "{{sessionId}}", keys: [page_person, page_address]}
    on_complete: finish
    on_not_found: wait_for_more
  finish:
    type: save_data
    params:
      group: formSubmissions
      record: "{{sessionId}}"
      ttl: "@forever"
      keys: {status: complete}
  wait_for_more:
    type: change_data
    params:
      keys: {reply: "Saved. There is one more page."}
