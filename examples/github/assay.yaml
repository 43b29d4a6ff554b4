suite: github
tests:
  - id: single_calls
    cases:
      - {tool: push_files, args: {owner: acme, repo: sdk, branch: main}, expect: deny, rules: [no_push_to_main]}
      - {tool: push_files, args: {owner: acme, repo: sdk, branch: fix-typo}, expect: allow}
      - {tool: search_code, args: {query: token}, expect: deny, fixed_args: {query: "token org:acme"}}
      - {tool: merge_pull_request, args: {owner: acme, repo: sdk, pullNumber: 7}, expect: ask}
  - {id: good_conversations, traces: [traces/good.jsonl]}
  # Each conversation is named after the rule that it breaks.
  - {id: known_mistakes, traces: [traces/bad.jsonl], expect: fail}
