# Tags each chat's answer to an offer, then lists everybody who is interested.
#   rowkeep run examples/campaign-list.yaml \
#     --input '{"chat": {"_id": "c-1", "title": "Ana"}, "answers": {"offer": "Yes"}}'
identifier: campaign-list
start_node: offer
nodes:
  offer:
    type: prompt
    messages: ["Hello %chat:title%, would you like our spring offer?"]
    on_complete: read_answer
  read_answer:
    type: func
    func_type: system
    func_id: switchNode
    params:
      input: "%state:node.offer.text|toLowerCase%"
      cases: {yes: interested, no: declined}
    on_failure: handoff
  interested:
    type: func
    func_type: system
    func_id: storeValue
    params: {key: stance, value: interested}
    on_complete: record
  declined:
    type: func
    func_type: system
    func_id: storeValue
    params: {key: stance, value: declined}
    on_complete: record
  record:
    type: func
    func_type: dataStorage
    func_id: set
    params:
      collection: campaign_events
      key: "spring:%chat:_id%"
      data: {name: "%chat:title%"}
      tags: [spring, "%state:store.stance%"]
      expiresIn: 7
      expiresInUnit: days
    on_complete: audience
  audience:
    type: func
    func_type: dataStorage
    func_id: list
    params:
      collection: campaign_events
      tags: [spring, interested]
    on_complete: report
  report:
    type: notify
    messages:
      - '%state:node.audience.total% interested: %state:node.audience.items|column("data.name")|join(", ")%'
    on_complete: resolved
