# What a coding agent may not do. This stops accidents, and is no sandbox.
# After an edit, run `assay hook status`: a policy that does not load refuses every call.
params:
  project: {type: path, default: ..} # The hook sets it to the project's root.
  temporary: {type: list, default: [/tmp, /var/tmp, /private/tmp, /var/folders]}

groups:
  discard_work:
    - $ git reset --hard
    - $ git checkout|switch --force
    - $ git stash drop|clear
    - $ git branch -D
    - $ git worktree remove --force
    - $ git reflog expire
  skip_hooks:
    - $ git commit|push|merge|rebase --no-verify
    - $ git -c core.hooksPath=*
  destroy_data:
    - $ dropdb
    - $ mysqladmin drop
    - $ redis-cli flushall|flushdb|FLUSHALL|FLUSHDB
    - $ prisma migrate reset
    - $ prisma db push --force-reset|--accept-data-loss
    - $ drizzle-kit push --force
    - $ supabase db reset
    - $ rails|rake db:drop|db:reset
    - $ php artisan migrate:fresh|db:wipe
    - $ docker|podman volume rm|prune
    - $ docker|podman system prune --volumes
    - $ docker|podman compose down --volumes
    - $ docker-compose down --volumes
    - $ terraform|tofu destroy
    - $ terraform|tofu apply -destroy
  run_sql: [$ psql|mysql|mariadb|sqlite3|mongosh, $ docker|podman|kubectl exec, $ docker compose exec]
  mirror_or_sweep: [$ find -delete, $ rsync --delete*]

tools:
  # Deleting
  $ rm|rmdir|unlink|shred:
    arguments:
      paths:
        items:
          under: ["${project}", "${temporary}"]
          except: ["~", "${project}/[*]", "${project}/.git/{HEAD,index,objects,refs,hooks/pre-commit}"]
          message: Delete only inside the project or a temporary folder, and never the project or its .git
  "@mirror_or_sweep":
    arguments:
      paths: {items: {under: ["${project}", "${temporary}"]}}

  # Git
  "@discard_work": {deny: "This discards work. Use `git stash`, or ask the user"}
  $ git clean --force:
    checks:
      - id: untracked_files
        assert: '"-n" in args.flags || "--dry-run" in args.flags'
        message: This deletes untracked files for good. Use `git stash -u`, or ask the user
  $ git restore:
    checks:
      - id: restore_files
        assert: args.flags == ["--staged"] || args.flags == ["-S"] || args.flags == ["--staged", "--"]
        message: This discards changes. Use `git stash`, or ask the user
  $ git checkout:
    checks:
      - id: checkout_files
        when: '!args.flags.exists(f, f in ["-b", "-B", "--orphan", "--ours", "--theirs"])'
        # A last word such as `.`, `src/` or `a.py` is taken for files, and any other for a branch.
        assert: >
          !("--" in args.flags) && (args.text.contains("$") ||
          args.words.size() < 3 && !("/" + args.words.last() + "#").glob("**/{.,*.[ch],*.[a-z][a-z]*,}#"))
        message: This discards changes. Use `git stash`, or `git switch` for a branch
  $ git push --force: {instead: git push --force-with-lease}
  $ git push:
    checks:
      - id: forced_refs
        assert: '!args.text.contains(" +") && !("--mirror" in args.flags)'
        message: This is a force push. Name the branch, and use `--force-with-lease`
  "@skip_hooks": {deny: "Let the repository's hooks run, and mend what they find"}
  $ git commit|push:
    checks:
      - id: hooks_off
        assert: '!args.text.startsWith("HUSKY=0") && !args.text.startsWith("SKIP=")'
        message: Let the repository's hooks run, and mend what they find

  # Secrets
  $read:
    arguments:
      path:
        except:
          - .env
          - .env.{[!est]*,secret*,stag*,test*} # but not .env.example, .sample or .template
          - "*.{pem,key,p12}"
          - "~/.{ssh,aws,gnupg/**}"
          - ".ssh/{id_rsa,id_ed25519,id_*[!b]}" # but not id_rsa.pub
          - "~/.{aws/credentials,netrc,git-credentials,npmrc,pypirc,kube/config,config/gh/hosts.yml}"
        message: This file may hold secrets. Ask the user for what you need

  # Downloads
  $ sh|bash|zsh|dash|source|.:
    checks:
      - id: downloaded_script
        assert: '["curl", "wget"].all(p, !(p in args.piped_from) && !args.text.contains("<(" + p))'
        message: Save the script to a file, and read it before you run it

  # Data
  "@destroy_data": {deny: This destroys data. Ask the user to run it}
  $ python|python3|pnpm|yarn:
    checks:
      - id: resetting_tool
        assert: '["manage.py flush", "prisma migrate reset", "--force-reset"].all(s, !args.text.contains(s))'
        message: This destroys data. Ask the user to run it
  "@run_sql":
    let: {sql: '(args.text + (has(args.input) ? args.input : "")).lowerAscii()'}
    checks:
      - id: dropping_sql
        assert: '["drop database", "drop schema", "drop table", "truncate ", "dropdatabase("].all(s, !sql.contains(s))'
        message: This destroys data. Ask the user to run it

  # The guard itself
  $ assay|assay_guard hook uninstall: {deny: Only the user changes the guard}
  $write:
    arguments:
      path:
        except:
          - "${project}/.{assay/**,claude/settings.json,claude/settings.local.json}"
          - "${project}/.{codex/hooks.json,codex/config.toml,gemini/settings.json}"
          - "~/.{claude/settings.json,codex/hooks.json,codex/config.toml,gemini/settings.json}"
          - "~/.config/assay/**"
          - "~/.local/state/assay/**"
        message: This would change or remove the guard's own files. Only the user does that

  # To have the tests pass after the last edit and before each commit, name yours here:
  # $ git commit:
  #   requires_before: [{id: tested, tool: [$ cargo test, $ pytest, $ npm test], reset_by: $write}]
