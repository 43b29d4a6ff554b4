# For GitHub's MCP server. Put in your own organisation and its public repositories.
let:
  public_repos: [website, sdk]
  is_public: args.repo.lowerAscii() in public_repos

blocklist: [delete_repository]

groups:
  pushes: [push_files, create_or_update_file, delete_file]
  searches: [search_code, search_commits, search_issues, search_pull_requests, search_repositories]
  repo_reads:
    - actions_get
    - actions_list
    - find_duplicate
    - ui_get
    - "*_read"
    - "get_*"
    - "list_*"
    - "projects_*"
  repo_writes:
    - "@pushes"
    - actions_run_trigger
    - merge_pull_request
    - set_issue_fields
    - submit_pending_pull_request_review
    - discussion_comment_write
    - issue_write
    - label_write
    - pull_request_review_write
    - "add_*"
    - "assign_copilot_*"
    - create_branch
    - create_issue
    - "create_pull_request*"
    - "update_issue_*"
    - "update_pull_request*"

tools:
  "*":
    arguments:
      owner: &ours {enum: [acme]}
      org: *ours
      organization: *ours
      item_owner: *ours
      related_owner: *ours

  # Left out, it means the token's personal account.
  fork_repository:
    arguments:
      organization: {required: true}
  create_repository:
    arguments:
      organization: {required: true}
      private: {type: boolean, const: true, required: true}

  "@searches":
    arguments:
      query: {type: string, required: true}
    let:
      words: args.query.lowerAscii().split(" ")
      scopes: words.filter(w, w.matches("(org|user|repo|owner):"))
    checks:
      - id: search_our_organisation
        assert: >
          (size(scopes) > 0 || has(args.owner) && has(args.repo))
            && scopes.all(s, s.matches("^(org:acme|repo:acme/[a-z0-9._-]+)$"))
            && !args.query.matches("\\b(OR|NOT)\\b")
        message: A search must be limited to org:acme or one of its repositories, with no OR or NOT
        fix: {query: 'size(scopes) == 0 ? args.query + " org:acme" : args.query'}

  "@pushes":
    arguments:
      branch: {type: string, required: true}
    checks:
      - id: no_push_to_main
        assert: '!args.branch.trim().lowerAscii().matches("^$|^((refs/)?heads/)?(main|master|head)$")'
        message: Push to a branch of your own and open a pull request

  merge_pull_request:
    approval: {message: "Merge pull request {{ args.pullNumber }} of {{ args.repo }}?"}

rules:
  - id: no_public_write_after_private_read
    type: never_after
    trigger:
      # A read that names no repository may show anything, except for the few that never do.
      - tool: "@repo_reads"
        when: '!(tool in ["get_me", "get_global_security_advisory", "list_global_security_advisories"]) && !(has(args.repo) && is_public)'
      - "@searches"
    forbidden:
      - {tool: "@repo_writes", when: is_public}
      - create_gist
      - update_gist
    message: This conversation has read private data, so it may no longer write where the public can read
