# For mcp-server-git. Give your own repository with `--param repository=…`.
params:
  repository: {type: path, default: /workspace}

facts:
  status: {from: git_status, key: repo_path, reset_by: [git_checkout]}

tools:
  "git_*":
    arguments:
      repo_path:
        type: string
        required: true
        under: "${repository}"
        relative_to: "${repository}"
        follow_links: true
        # The server expands variables in the path.
        not: {pattern: '[$]'}

  git_add:
    arguments:
      files:
        type: array
        items:
          except: [".env", ".env.*", "*.pem"]
          # A folder or a pathspec would add files that were not judged. Add your other names that have no extension.
          pattern: '^([^-:*?\[\\][^*?\[\\]*)?(\.\w+|Makefile|Dockerfile|LICENSE)$'
          message: Name each file, and none with secrets

  git_commit:
    checks:
      - id: not_on_main
        assert: '!status(args.repo_path).matches("(?m)^On branch (main|master)$")'
        message: Create a branch and check it out first
