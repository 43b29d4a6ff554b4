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
    - $ git -c core.hooksPath=*|core.hookspath=*
    - $ git config core.hooksPath /dev/null
    - $ pre-commit|lefthook uninstall
  may_skip_hooks: [$ git commit|push, $ env|export]
  destroy_data:
    - $ dropdb
    - $ mysqladmin drop
    - $ redis-cli flushall|flushdb|FLUSHALL|FLUSHDB
    - $ prisma migrate reset
    - $ prisma db push --force-reset|--accept-data-loss
    - $ sqlx|diesel database drop|reset
    - $ manage.py flush
    - $ drizzle-kit push --force
    - $ supabase db reset
    - $ rails|rake db:drop|db:reset
    - $ rails|rake * db:drop|db:reset
    - $ php artisan migrate:fresh|db:wipe
    - $ docker|podman volume rm|prune
    - $ docker|podman system prune --volumes
    - $ docker|podman compose down --volumes
    - $ docker-compose down --volumes
    - $ terraform|tofu destroy
    - $ terraform|tofu apply -destroy
  reach_data: # What these are to run is only text to Assay.
    - $ psql|mysql|mariadb|sqlite3|duckdb|mongosh
    - $ docker|podman|kubectl|docker-compose exec
    - $ docker compose exec|run

tools:
  # Deleting
  $ rm|rmdir|unlink|shred|trash|rimraf:
    arguments:
      paths:
        items:
          under: ["${project}", "${temporary}"]
          except: ["~", "/tmp", "${project}/{[*],.git}", "${project}/.git/{HEAD,index,objects/**,refs/**}"]
          message: Delete only inside the project or a temporary folder, and never the project or its .git
  $ find -delete:
    arguments:
      paths: {items: {under: ["${project}", "${temporary}"], except: ["${project}/.git/"]}}
  $ rsync --del*:
    checks:
      - id: mirror
        assert: >
          args.paths.last() != params.project &&
          (under(args.paths.last(), params.project) || params.temporary.exists(t, under(args.paths.last(), t)))
        message: Mirror only into a folder of the project, or a temporary one

  # Git
  "@discard_work": {deny: "This discards work. Use `git stash`, or ask the user"}
  $ git clean --force:
    checks:
      - id: untracked_files
        assert: '"-n" in args.flags || "--dry-run" in args.flags'
        message: This deletes untracked files for good. Delete your own by name, or ask the user
  $ git restore:
    checks:
      - id: restore_files
        assert: args.flags.exists(f, f in ["--staged", "-S"]) && !args.flags.exists(f, f in ["--worktree", "-W"])
        message: This discards changes. Use `git stash`, or ask the user
  $ git checkout:
    checks:
      - id: checkout_files
        when: '!args.flags.exists(f, f in ["-b", "-B", "--orphan", "--ours", "--theirs"])'
        # A last word such as `.`, `src/`, `Makefile` or `a.py` is taken for files, and any other for a branch.
        assert: >
          !("--" in args.flags) && args.words.size() < 3 && (args.text.contains("$") ||
          !("/" + args.words.last() + "#").glob("**/{[*],{make,docker}file,src,*.[ch],*.[a-z][a-z]{,[a-z],[a-z][a-z]},}#") &&
          !args.words.last().startsWith("."))
        message: This discards changes. Use `git stash`, or `git switch` for a branch
  $ git push --force: {instead: git push --force-with-lease}
  $ git push:
    checks:
      - id: forced_refs
        assert: >
          [" +", " '+", ' "+', "--mirror"].all(s, !args.text.contains(s))
        message: This is a force push. Name the branch, and use `--force-with-lease`
  "@skip_hooks": {deny: "Let the repository's hooks run, and mend what they find"}
  "@may_skip_hooks":
    checks:
      - id: hooks_off
        assert: '["HUSKY=0", "LEFTHOOK=0", " SKIP="].all(s, !(" " + args.text).split(" git ")[0].contains(s))'
        message: Let the repository's hooks run, and mend what they find

  # Secrets
  $read:
    arguments:
      path:
        except:
          - "{.env,*.env}"
          - .env.{*[!et],development,stage,test,e2e,uat,live,secret,private} # but not .example, .template or .dist
          - "*.{pem,key,p12}"
          - "~/.{ssh,aws,gnupg/**}"
          - ".ssh/{id_rsa,id_ed25519,id_*[!b]}" # but not id_rsa.pub
          - "~/.{aws/credentials,netrc,git-credentials,npmrc,pypirc,kube/config,config/gh/hosts.yml}"
          - "~/.{docker/config.json,cargo/credentials.toml,codex/auth.json,claude/.credentials.json}"
        message: This file may hold secrets. Ask the user for what you need

  # Downloads
  $ sh|bash|zsh|dash|fish|source|.|python|python3|node:
    checks:
      - id: downloaded_script
        when: args.words.size() == 0 || args.text.endsWith(" -") || "-s" in args.flags || args.text.contains("<(")
        assert: >
          args.flags.exists(f, f in ["-c", "-e", "-m", "-p"]) ||
          ["curl", "wget"].all(p, !(p in args.piped_from) && !args.text.replace(" ", "").contains("<(" + p))
        message: Save the script to a file, and read it before you run it

  # Data
  "@destroy_data": {deny: This destroys data. Ask the user to run it}
  $ python|python3|pnpm|yarn:
    checks:
      - id: resetting_tool
        assert: '["manage.py flush", "migrate reset", "db reset", "--force-reset"].all(s, !args.text.contains(s))'
        message: This destroys data. Ask the user to run it
  "@reach_data":
    let: {said: '(args.text + (has(args.input) ? args.input : "")).lowerAscii().replace("  ", " ")'}
    checks:
      - id: dropping_data
        assert: >
          ["drop database", "drop schema", "drop table", "dropdatabase(", ".drop()", " dropdb ", "flushall", "manage.py flush"]
          .all(s, !said.contains(s)) && !(said.contains("truncate ") && (said.contains("sql") || said.contains("mariadb")))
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
          - "{.assay/*.yaml,.claude/settings.json,.codex/hooks.json,.gemini/settings.json}" # Also through a link.
          - "${project}/.git/{HEAD,hooks/{pre-commit,pre-push,commit-msg}}"
          - "~/.config/assay/**"
          - "~/.local/state/assay/**"
        message: This may change or remove the guard's own files, or git's. Only the user does that

  # To have the tests pass after the last edit and before each commit, name yours here:
  # $ git commit:
  #   requires_before: [{id: tested, tool: [$ cargo test, $ pytest, $ npm test, $ npm run test], reset_by: $write}]
