# Enrols a player in a campaign after a deposit of 50 or more, and uses the saved bonus at once.
#   rowkeep run examples/deposit-campaign.yaml --input '{"playerId": "p-17", "amount": 120.5}'
identifier: deposit-campaign
start_node: qualifies
nodes:
  qualifies:
    type: route_flow
    params:
      conditions:
        - ["{{amount}}", ">=", 50]
    on_complete: enrol
    on_false: too_small
  enrol:
    type: save_data
    params:
      group: campaigns
      record: "{{playerId}}"
      ttl: "@24_hours"
      keys:
        campaign: spring-match
        joinedAt: "@NowSecond"
        bonus: "@calc({{amount}} * 0.1)"
    on_complete: congratulate
    on_failure: not_saved
  congratulate:
    type: change_data
    params:
      keys: {enrolled: true, reply: "You have a bonus of {{bonus}}."}
  too_small:
    type: change_data
    params:
      keys: {enrolled: false, reply: "Deposit 50 or more to join."}
  not_saved:
    type: change_data
    params:
      keys: {enrolled: false, reply: "We could not enrol you. Please try again."}
