# Starts a day-long session at sign-in, reads it on later requests, and ends it at sign-out.
#   rowkeep run examples/user-session.yaml \
#     --input '{"action": "login", "userId": "u-1", "requestIp": "203.0.113.9", "email": "ana@example.com"}'
#   rowkeep run examples/user-session.yaml --input '{"action": "visit", "userId": "u-1"}'
identifier: user-session
start_node: is_login
nodes:
  is_login:
    type: route_flow
    params:
      conditions: [["{{action}}", "=", login]]
    on_complete: begin
    on_false: is_logout
  is_logout:
    type: route_flow
    params:
      conditions: [["{{action}}", "=", logout]]
    on_complete: end
    on_false: look_up
  begin:
    type: save_data
    params:
      group: cache::userSessions
      record: "{{userId}}"
      ttl: "@24_hours"
      keys:
        loginTime: "{{currentTimestamp}}"
        ipAddress: "{{requestIp}}"
        userEmail: "{{email}}"
  look_up:
    type: fetch_data
    params: {group: "cache::userSessions", record: "{{userId}}"}
  end:
    type: delete_data
    params: {group: userSessions, record: "{{userId}}"}
