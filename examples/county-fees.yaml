# Keeps one row per county under a schema. Running it again overwrites the rows, and adds none.
#   rowkeep run examples/county-fees.yaml --input '{"counties": [
#     {"fips": "41051", "name": "Multnomah", "fee": 76, "url": "https://example.com/41051"},
#     {"fips": "01001", "name": "Autauga", "fee": 19.99, "url": "https://example.com/01001"}]}'
identifier: county-fees
start_node: set_up
nodes:
  # This step needs the admin scope. Once the store exists, the flow can start at each_county.
  set_up:
    type: operation
    params:
      op: create_store
      slug: county-fees
      if_absent: true
      schema:
        type: object
        required: [fee_cents, source_url]
        properties:
          fee_cents: {type: integer, minimum: 0}
          source_url: {type: string}
    on_complete: each_county
  each_county:
    type: for_each
    params: {items: "{{ counties }}", do: save}
  save:
    type: save_to_store
    params:
      store: county-fees
      key: "{{ payload.fips }}"
      data:
        fee_cents: "@calc({{ payload.fee }} * 100)"
        source_url: "{{ payload.url }}"
        county.name: "{{ payload.name }}"
