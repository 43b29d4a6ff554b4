suite: filesystem
tests:
  - id: single_calls
    cases:
      - {tool: read_multiple_files, args: {paths: [/workspace/a.txt, /workspace/.env]}, expect: deny, rules: [read_multiple_files.arguments]}
      - {tool: move_file, args: {source: /workspace/a.txt, destination: /workspace/b.txt}, expect: allow}
      - tool: edit_file
        args: {path: /workspace/a.txt}
        expect: deny
        next_calls: [{tool: read_text_file, args: {path: /workspace/a.txt}}]
  - {id: good_conversations, traces: [traces/good.jsonl]}
  # Each conversation is named after the rule that it breaks.
  - {id: known_mistakes, traces: [traces/bad.jsonl], expect: fail}
