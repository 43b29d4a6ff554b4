suite: airline
tests:
  - id: single_calls
    cases:
      - {tool: cancel_reservation, args: {reservation_id: R1}, expect: deny, next_calls: [{tool: get_reservation_details, args: {reservation_id: R1}}]}
      - {tool: get_reservation_details, args: {reservation_id: R1}, expect: allow}
  - {id: good_conversations, traces: [traces/good.jsonl]}
  # Each conversation is named after the rule that it breaks.
  - {id: known_mistakes, traces: [traces/bad.jsonl], expect: fail}
