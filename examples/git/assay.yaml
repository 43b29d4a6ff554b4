suite: git
tests:
  - id: single_calls
    cases:
      - {tool: git_add, args: {repo_path: /workspace, files: [src/app.py]}, expect: allow}
      - {tool: git_add, args: {repo_path: /workspace, files: [.env]}, expect: deny, rules: [git_add.arguments]}
      - tool: git_commit
        args: {repo_path: /workspace, message: Fix a typo}
        previous_calls: [{tool: git_status, args: {repo_path: /workspace}, result: On branch main}]
        expect: deny
        rules: [not_on_main]
  - {id: good_conversations, traces: [traces/good.jsonl]}
  # Each conversation is named after the rule that it breaks.
  - {id: known_mistakes, traces: [traces/bad.jsonl], expect: fail}
