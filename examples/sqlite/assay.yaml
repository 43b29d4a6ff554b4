suite: sqlite
tests:
  - {id: good_conversations, traces: [traces/good.jsonl]}
  # Each conversation is named after the rule that it breaks.
  - {id: known_mistakes, traces: [traces/bad.jsonl], expect: fail}
