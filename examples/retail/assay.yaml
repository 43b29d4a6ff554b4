suite: retail
tests:
  - id: single_calls
    cases:
      - {tool: get_user_details, args: {user_id: ann_1}, expect: deny, rules: [identify_first], next_calls: [find_user_id_by_email]}
      - tool: get_user_details
        args: {user_id: bob_2}
        previous_calls: &identified [{tool: find_user_id_by_email, args: {email: ann@example.com}, result: ann_1}]
        expect: deny
        rules: ["get_user_details.checks[0]"]
      - {tool: get_user_details, args: {user_id: ann_1}, previous_calls: *identified, expect: allow}
  - {id: good_conversations, traces: [traces/good.jsonl]}
  # Each conversation is named after the rule that it breaks.
  - {id: known_mistakes, traces: [traces/bad.jsonl], expect: fail}
