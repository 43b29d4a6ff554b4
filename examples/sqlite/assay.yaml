suite: sqlite
tests:
  - id: single_calls
    cases:
      - {tool: read_query, args: {query: SELECT * FROM users}, expect: deny, fixed_args: {query: SELECT * FROM users LIMIT 100}}
      - {tool: read_query, args: {query: SELECT * FROM salaries LIMIT 1}, expect: deny, rules: [read_query.arguments], fixed_args: null}
      - {tool: describe_table, args: {table_name: orders}, expect: allow}
  - {id: good_conversations, traces: [traces/good.jsonl]}
  # Each conversation is named after the rule that it breaks.
  - {id: known_mistakes, traces: [traces/bad.jsonl], expect: fail}
