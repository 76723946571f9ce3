# Starts a timer at a phone number's first message, and hands later chats to an agent after 30 minutes.
#   rowkeep run examples/sla-timer.yaml --input '{"chat": {"_id": "c-1", "channelInfo": {"id": "+15035550100"}}}'
identifier: sla-timer
start_node: load_sla
nodes:
  load_sla:
    type: func
    func_type: dataStorage
    func_id: get
    params: {collection: sla_chats, key: "%chat:channelInfo.id%"}
    on_complete: has_timer
  has_timer:
    type: func
    func_type: system
    func_id: matchExpression
    params: {expression: exists(item), item: "%state:node.load_sla%"}
    on_complete: is_overdue
    on_failure: start_timer
  start_timer:
    type: func
    func_type: dataStorage
    func_id: set
    params:
      collection: sla_chats
      key: "%chat:channelInfo.id%"
      data: {timestamp: '%time:now("x")|parseInt%'}
      expiresIn: 1
      expiresInUnit: days
    on_complete: reassure
  is_overdue:
    type: func
    func_type: system
    func_id: matchExpression
    params:
      expression: since <= cutoff
      since: "%state:node.load_sla.data.timestamp%"
      cutoff: '%time:now-30m("x")|parseInt%'
    on_complete: stop_timer
    on_failure: reassure
  reassure:
    type: notify
    messages: ["We will answer within 30 minutes."]
  stop_timer:
    type: func
    func_type: dataStorage
    func_id: delete
    params: {collection: sla_chats, key: "%chat:channelInfo.id%"}
    on_complete: flag_chat
  flag_chat:
    type: func
    func_type: chat
    func_id: updateCrmData
    params:
      data: {slaMissed: true}
    on_complete: apologise
  apologise:
    type: notify
    messages: ["Sorry for the wait. An agent is joining now."]
    on_complete: handoff
